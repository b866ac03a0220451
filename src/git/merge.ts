import { realpath } from "node:fs/promises";
import { dirname, join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { listFolder } from "../base/files.ts";
import type { Places } from "../store/paths.ts";
import { isInside } from "./disk.ts";
import { findRepository, listRepository } from "./git.ts";
import { beginMerge, finishMerge, isMerging, recoverMerge, undoMerge } from "./journal.ts";
import { describeConflicts, markApplied, planMerge } from "./merge-plan.ts";
import { type FileChange, isApplied, MERGING, readChanges } from "./patch.ts";
import type { MayRunPrograms } from "./programs.ts";

export { APPLIED_MARK, isApplied, patchFiles } from "./patch.ts";

export interface Patch {
  /** The root of the user's repository. */
  repository: string;
  patchPath: string;
}

export interface MergeOptions {
  /** Sees every write before the first is made, and throws to refuse. A link's content is its target. */
  approve(changes: { path: string; content: Buffer | undefined }[]): Promise<void>;
  /** Runs with the patch in the tree. Resolves to the output of a failure, and may throw. */
  check?(): Promise<string | undefined>;
  mayRunPrograms: MayRunPrograms;
  signal?: AbortSignal;
}

/** `files` are from the root: those that conflict if any do, and otherwise all of the patch's. */
export type MergeResult =
  { ok: true; files: string[]; alreadyApplied?: true } | { ok: false; files: string[]; cause: string };

async function unfinishedMerges(folder: string): Promise<string[]> {
  const names = (await listFolder(folder)).filter((name) => name.endsWith(MERGING));
  return names.map((name) => join(folder, name.slice(0, -MERGING.length)));
}

function refuseIfMerging(patchPath: string): void {
  if (isMerging(patchPath)) throw new Error("The patch is being merged already. Wait for that to end.");
}

/** Plans the merge and, if the patch fits, hands the writes to `write`. */
async function merge(
  { repository, patchPath }: Patch,
  mayRunPrograms: MayRunPrograms,
  write?: (root: string, writes: FileChange[], files: string[]) => Promise<void>,
): Promise<MergeResult> {
  let files: string[] = [];
  try {
    const root = await realpath(repository);
    if (write) for (const other of await unfinishedMerges(dirname(patchPath))) await recoverMerge(other, root);
    refuseIfMerging(patchPath);
    const changes = await readChanges(patchPath, root, mayRunPrograms);
    files = changes.map(({ path }) => path);
    const found = await findRepository(root);
    // Git's own folder can be in the tree under any name.
    const inGit = files.find((path) => found && isInside(found.commonDir, join(root, path)));
    if (inGit) throw new Error(`The patch names ${inGit}, which belongs to git.`);
    const plan = await planMerge(root, patchPath, changes);
    const created = plan.writes.filter(({ before }) => !before);
    // The child never saw such a file, and its own would take that one's place in the next commit.
    const hidden = found?.root === root && created.length > 0 ? (await listRepository(found)).skipped : undefined;
    for (const { path } of created)
      if (hidden?.has(path)) plan.conflicts.push({ path, why: "exists, but the sparse checkout leaves it out" });
    if (plan.conflicts.length > 0) {
      const history = isApplied(patchPath) ? " It was merged once, and the files were edited since." : "";
      return { ok: false, files: plan.conflicts.map(({ path }) => path), cause: describeConflicts(plan) + history };
    }
    await write?.(root, plan.writes, files);
    return plan.writes.length > 0 ? { ok: true, files } : { ok: true, files, alreadyApplied: true };
  } catch (error) {
    return { ok: false, files, cause: messageOf(error) };
  }
}

/** What `applyPatch` would answer if nothing refused or failed. It changes nothing, and never rejects. */
export function checkPatch(patch: Patch, options: Pick<MergeOptions, "mayRunPrograms">): Promise<MergeResult> {
  return merge(patch, options.mayRunPrograms);
}

/**
 * Merges a patch into the tree as it is now, whole or not at all, and marks it as applied. It never rejects.
 * A patch that is in the tree already is neither approved nor checked. The caller holds the lock on the tree.
 */
export function applyPatch(patch: Patch, options: MergeOptions): Promise<MergeResult> {
  const { patchPath } = patch;
  const { signal } = options;
  return merge(patch, options.mayRunPrograms, async (root, writes, files) => {
    signal?.throwIfAborted();
    if (writes.length === 0) {
      if (!isApplied(patchPath)) markApplied(patchPath, root, files);
      return;
    }
    await options.approve(writes.map(({ path, after }) => ({ path: join(root, path), content: after?.content })));
    signal?.throwIfAborted();
    refuseIfMerging(patchPath);
    try {
      beginMerge(patchPath, root, writes);
      const failure = await options.check?.();
      if (failure !== undefined) throw new Error(`The check failed with this patch.\n${failure}`.trim());
      markApplied(patchPath, root, files);
      await finishMerge(patchPath);
    } catch (error) {
      await undoMerge(patchPath).catch((stuck) => {
        throw new Error(`${messageOf(stuck)}\n${messageOf(error)}`);
      });
      throw error;
    }
  });
}

/** Takes out the patches that dead processes were merging. They count as waiting again. */
export async function recoverMerges(places: Places, failed: (error: unknown) => void): Promise<void> {
  for (const patchPath of await unfinishedMerges(places.patches)) await recoverMerge(patchPath).catch(failed);
}
