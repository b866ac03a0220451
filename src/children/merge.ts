import { join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { clipMiddle } from "../base/text.ts";
import { applyPatch } from "../git/merge.ts";
import type { Caller } from "../ports.ts";
import type { OwnChanges } from "../reuse/own-changes.ts";
import type { MergeConflict, MergeResult } from "../snippet-api/types.ts";
import type { ChildRecord } from "../store/records.ts";
import type { Grant } from "../tools/grant.ts";

const CHECK_OUTPUT_BYTES = 4000;

export interface MergeSetup {
  grant: Grant;
  caller: Caller;
  /** Where the writes of a child's patch are remembered, so that a resume knows them for the run's own. */
  changesOf(child: ChildRecord): OwnChanges;
  /** For a patch that must not be tried again, the conflict that it had the first time. */
  settledConflict?(child: ChildRecord): MergeConflict | undefined;
  onDenied?(path: string, reason: string): void;
  /** Runs the check. Resolves to its output if it fails, and throws if it cannot be run. */
  check?(): Promise<string | undefined>;
}

/** Applies children's patches to the user's tree, in order. The caller holds the lock on the tree. Throws if the check cannot be run at all. */
export async function mergePatches(children: ChildRecord[], setup: MergeSetup): Promise<MergeResult> {
  const { grant, caller } = setup;
  const merged: MergeResult = { ok: true, applied: [], conflicts: [] };
  const check = async (): Promise<string | undefined> => {
    const output = await setup.check?.();
    return output && clipMiddle(output, CHECK_OUTPUT_BYTES);
  };
  const approve = async (writes: { path: string; content: Buffer | undefined }[]): Promise<void> => {
    for (const { path, content } of writes) {
      const refusal = await grant.whyNoWrite(path, content?.toString() ?? "", caller);
      if (refusal === undefined) continue;
      setup.onDenied?.(path, refusal);
      throw new Error(`Writing ${path} was denied: ${refusal}`);
    }
  };
  // No patch can be blamed for a check that fails without it. Such a check is run once more, when all are in.
  const failsAlready = (await check()) !== undefined;

  for (const child of children) {
    const { runId, label, patchPath, repository, changedFiles = [] } = child;
    const settled = setup.settledConflict?.(child);
    if (settled) merged.conflicts.push({ ...settled, runId });
    if (!patchPath || !repository || settled) continue;
    const changes = setup.changesOf(child);
    const by = `merge ${child.origin ?? runId}`;
    const options = {
      approve,
      check: setup.check && !failsAlready ? check : undefined,
      signal: caller.signal,
      mayRunPrograms: () => grant.mayRunPrograms(caller),
    };
    const paths = changedFiles.map((file) => join(repository, file));
    const { value: result } = await changes.watch({ by, since: changes.now() }, paths, () =>
      applyPatch({ repository, patchPath }, options),
    );
    changes.report(by);
    const about = { runId, agent: label, files: result.files, patchPath };
    if (result.ok) merged.applied.push(about);
    else merged.conflicts.push({ ...about, cause: result.cause });
    caller.signal.throwIfAborted();
  }
  try {
    const checkOutput = failsAlready ? await check() : undefined;
    return { ...merged, ok: merged.conflicts.length === 0 && checkOutput === undefined, checkOutput };
  } catch (error) {
    // The patches are in by now, and the caller has to hear of that.
    return { ...merged, ok: false, error: messageOf(error) };
  }
}
