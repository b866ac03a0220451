import { dirname, join } from "node:path";
import { inSlices, listFolder, parseLine, readUtf8, writeWhole } from "../base/files.ts";
import { isSame, obstacleTo, readVersion, statOf, type Version, walk } from "./disk.ts";
import { APPLIED_MARK, type FileChange, readStoredChanges } from "./patch.ts";
import { mergeFile } from "./three-way.ts";

/** The content of a patch's mark. Marks of version 1 are empty. */
interface Mark {
  version: 2;
  repository: string;
  appliedAt: number;
  files: string[];
}

export interface Plan {
  /** From what is in the tree now to what should be there. */
  writes: FileChange[];
  conflicts: { path: string; why: string }[];
}

export function markApplied(patchPath: string, repository: string, files: string[]): void {
  const mark: Mark = { version: 2, repository, appliedAt: Date.now(), files };
  writeWhole(patchPath + APPLIED_MARK, JSON.stringify(mark));
}

function readMark(patchPath: string): Mark | undefined {
  return parseLine<Mark>(readUtf8(patchPath + APPLIED_MARK) ?? "");
}

/** What the patches that were merged after this one did to its files, latest first. */
async function laterChanges(patchPath: string): Promise<FileChange[]> {
  const own = readMark(patchPath);
  if (!own) return [];
  const files = new Set(own.files);
  const later: { appliedAt: number; changes: FileChange[] }[] = [];
  await inSlices(await listFolder(dirname(patchPath)), (name) => {
    const other = join(dirname(patchPath), name);
    const mark = readMark(other);
    if (mark?.repository !== own.repository || mark.appliedAt <= own.appliedAt) return;
    if (!mark.files.some((path) => files.has(path))) return;
    later.push({ ...mark, changes: (readStoredChanges(other) ?? []).filter(({ path }) => files.has(path)) });
  });
  return later.sort((a, b) => b.appliedAt - a.appliedAt).flatMap(({ changes }) => changes);
}

/** Whether `change` shows in the file once the `later` changes are taken out of it. */
async function isBeneath(now: Version | undefined, change: FileChange, later: FileChange[]): Promise<boolean> {
  let version = now;
  for (const { path, before, after } of later) {
    if (path !== change.path) continue;
    const undone = await mergeFile(version, { path, before: after, after: before });
    if (undone.conflict === undefined) version = undone.version;
  }
  if (version === now) return false;
  const again = await mergeFile(version, change);
  return again.conflict === undefined && isSame(again.version, version);
}

/** Works out what merging `changes` into `root` would write. It changes nothing. */
export async function planMerge(root: string, patchPath: string, changes: FileChange[]): Promise<Plan> {
  const plan: Plan = { writes: [], conflicts: [] };
  const deleted = new Set(changes.filter(({ after }) => !after).map(({ path }) => path));
  const deletedByCase = new Map([...deleted].map((path) => [path.toLowerCase(), path]));
  let later: FileChange[] | undefined;
  await inSlices(changes, async (change) => {
    const { path } = change;
    // Where case does not matter, a file that is renamed to another case seems to be there already.
    const twin = change.before ? undefined : deletedByCase.get(path.toLowerCase());
    const isTwin = twin && statOf(join(root, twin))?.ino === statOf(join(root, path))?.ino;
    const now = isTwin ? undefined : readVersion(root, path);
    const merged = await mergeFile(now, change);
    if (merged.conflict === undefined && isSame(merged.version, now)) return;
    later ??= await laterChanges(patchPath);
    if (await isBeneath(now, change, later)) return;
    if (merged.conflict !== undefined) return plan.conflicts.push({ path, why: merged.conflict });

    const obstacle = obstacleTo(root, path);
    if (obstacle && !deleted.has(obstacle))
      return plan.conflicts.push({ path, why: `is behind ${obstacle}, which is a link or a file` });
    const inside = !obstacle && statOf(join(root, path))?.isDirectory() ? await walk(join(root, path)) : [];
    if (inside.some((name) => !deleted.has(`${path}/${name}`)))
      return plan.conflicts.push({ path, why: "is a folder with other files in it" });
    return plan.writes.push({ path, before: now, after: merged.version });
  });
  return plan;
}

export function describeConflicts({ conflicts }: Plan): string {
  const shown = conflicts.slice(0, 10).map(({ path, why }) => `${path} ${why}`);
  const more = conflicts.length > shown.length ? `; and ${conflicts.length - shown.length} more` : "";
  return `The patch does not fit the tree as it is now: ${shown.join("; ")}${more}.`;
}
