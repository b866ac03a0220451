import * as z from "zod";
import { messageOf } from "../base/errors.ts";
import { pathWithin } from "../base/files.ts";
import { oneLine, plural } from "../base/text.ts";
import { validate } from "../base/validate.ts";
import type { RunServices } from "../children/child.ts";
import type { EarlierChildren } from "../children/earlier-children.ts";
import { mergePatches } from "../children/merge.ts";
import type { MergeCall } from "../engine/protocol.ts";
import { isApplied } from "../git/merge.ts";
import { textOf } from "../ports.ts";
import type { MergeConflict, MergeResult } from "../snippet-api/types.ts";
import { appendToJournal, journalPath } from "../store/journal.ts";
import { runIdOf } from "../store/read-records.ts";
import type { ChildRecord } from "../store/records.ts";
import { denialOf } from "../tools/tool-calls.ts";
import type { SnippetCalls } from "./snippet-calls.ts";

const mergeOptions = z.strictObject({ check: z.string().trim().min(1).optional() });

/** Answers `merge(results, options)`, with the tree locked. It never rejects, and the closing lines tell of what went wrong. */
export async function answerMerge(
  call: MergeCall,
  services: RunServices,
  earlier: EarlierChildren,
  tools: SnippetCalls,
  signal: AbortSignal,
): Promise<MergeResult> {
  const { state, calls, history } = services;
  let merged: MergeResult;
  try {
    const { check } = validate(mergeOptions, call.options, "Bad merge options");
    const children: ChildRecord[] = [];
    const failed: MergeConflict[] = [];
    for (const { runId, error } of call.results) {
      const child = runId === undefined ? undefined : earlier.record(runId);
      const { label: agent = "", patchPath, changedFiles: files = [] } = child ?? {};
      // A failed child's patch may be half done, so it is merged only if the snippet passes its bare runId.
      if (error !== undefined)
        failed.push({ runId: runId ?? "", agent, files, patchPath, cause: `The child failed: ${error}` });
      else if (child?.changedFiles) children.push(child);
      else
        throw new Error(
          `Child ${runId} has no patch to merge, since it did not work in a worktree. Pass worktree: true.`,
        );
    }
    const result = await mergePatches(children, {
      grant: calls.grant,
      caller: calls.caller(signal),
      changesOf: () => history.changes,
      // On a resume the tree already holds the patch that took this one's place, and would give another answer.
      settledConflict: ({ origin }) => history.values(`redone ${origin}`)[0]?.value as MergeConflict | undefined,
      check: check === undefined ? undefined : () => tools.check(check, signal),
      onDenied(path, reason) {
        calls.refuse("write", { path }, reason);
        state.deny(denialOf("write", { path: pathWithin(state.run.cwd, path) ?? path }, reason));
      },
    });
    const { ok, conflicts } = result;
    merged = { ...result, ok: ok && failed.length === 0, conflicts: [...conflicts, ...failed] };
    for (const conflict of conflicts) history.keepValue(`conflict ${conflict.patchPath}`, conflict);
    const inTree = children.filter(({ runId }) => !conflicts.some((each) => each.runId === runId));
    settle(inTree, services, earlier);
  } catch (error) {
    merged = { ok: false, applied: [], conflicts: [], error: messageOf(error) };
  }
  const problem = merged.error ?? (merged.checkOutput && "its check fails");
  const [first] = merged.conflicts;
  const left =
    first &&
    `${plural(merged.conflicts.length, "patch was", "patches were")} left out. ${JSON.stringify(first.agent)}: ${oneLine(first.cause, 200)}`;
  // Only the last merge says how things stand, since a snippet may try a conflicting child again.
  if (problem || left) state.notes.set("merge", `merge did not succeed: ${problem || left}`);
  else state.notes.delete("merge");
  return merged;
}

/** Notes that these children's work is in the tree. */
function settle(children: ChildRecord[], { state, history, places }: RunServices, earlier: EarlierChildren): void {
  const promptOf = ({ runId, origin = runId }: ChildRecord): string => {
    const { messages = [], askedAt = 0 } = earlier.conversation(origin) ?? {};
    return textOf(messages[askedAt]?.content.slice(-1) ?? []);
  };
  // A later child redoes a patch that was left out if it has the same label, and its prompt begins with the first one's.
  const redoes = (later: ChildRecord, first: ChildRecord): boolean =>
    later !== first &&
    later.label === first.label &&
    (first.endedAt ?? Number.POSITIVE_INFINITY) <= later.startedAt &&
    promptOf(later).startsWith(promptOf(first) || "\0");
  for (const each of state.children.filter(({ patchPath }) => patchPath && !isApplied(patchPath))) {
    const wasRedone = children.some((child) => redoes(child, each));
    const [conflict] = history.values(`conflict ${each.patchPath}`);
    if (!wasRedone || !conflict) continue;
    state.updateChild(each, { superseded: true });
    history.keepValue(`redone ${each.origin ?? each.runId}`, conflict.value);
  }
  // The run that made a patch has to know these writes for its own, should it be resumed.
  for (const { runId, origin = runId } of children.filter((child) => runIdOf(child.runId) !== state.run.id))
    appendToJournal(
      journalPath(places, runIdOf(runId)),
      history.changes.writes().filter(({ by }) => by === `merge ${origin}`),
    );
}
