import type { Ending } from "../agent/ending.ts";
import { messageOf } from "../base/errors.ts";
import { openWorktree, REPOSITORY_VARIABLES } from "../git/worktree.ts";
import type { Child, RunServices } from "./child.ts";
import type { Plan } from "./plan.ts";
import type { Workplace } from "./talk.ts";

const NAMED = 8;

/** Runs `work` in a copy of the project, and saves its changes as a patch however it ends. `startFrom` is a patch to begin with. */
export async function inWorktree<T extends { ending: Ending }>(
  { record, controller: { signal } }: Child,
  { setup, tools }: Plan,
  { places, config, calls, state, history }: RunServices,
  startFrom: string | undefined,
  work: (place: Workplace) => Promise<T>,
): Promise<T> {
  const runsCommands = tools.some(({ kind }) => kind === "shell");
  const tree = runsCommands ? await history.changes.scan(setup.cwd) : undefined;
  const copied = { at: history.changes.now(), tree };
  const worktree = await openWorktree(places, {
    childId: record.runId,
    cwd: setup.cwd,
    signal,
    startFrom,
    mayRunPrograms: () => calls.grant.mayRunPrograms(calls.caller(signal, record)),
    dependencies: runsCommands ? { folders: config.worktreeDependencies, setup: config.worktreeSetup } : undefined,
  });
  const copy = { path: worktree.root, of: worktree.repository, hiddenVariables: REPOSITORY_VARIABLES };
  calls.copies.add(copy);
  const worked = await work({ cwd: worktree.cwd, copy, copied });
  try {
    const { patchPath, changedFiles, keptPath, kept, notKept } = await worktree.close();
    calls.copies.delete(copy);
    state.updateChild(record, { patchPath, changedFiles, keptPath, repository: worktree.repository });
    if (kept.length > 0)
      state.note(
        "kept",
        `Files that git ignores are in no patch, and are kept in ${keptPath}: ${kept.slice(0, NAMED).join(", ")}`,
      );
    if (notKept.length > 0)
      state.note(
        "notKept",
        `Ignored files that were too large to keep went with their worktree: ${notKept.slice(0, NAMED).join(", ")}`,
      );
    return worked;
  } catch (error) {
    return { ...worked, ending: { kind: "crashed", error: messageOf(error), final: true, text: worked.ending.text } };
  }
}
