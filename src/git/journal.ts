// Changes many files as one step. Before the first is touched, both versions of each are in a folder beside the patch,
// so the step can be undone after a failed write, a failed check or a killed process.
import fs from "node:fs";
import { dirname, join } from "node:path";
import { hasCode } from "../base/errors.ts";
import { makeFolder, readJson, writeWhole } from "../base/files.ts";
import { isAlive, type Owner, SELF } from "../store/owner.ts";
import { claim } from "./claim.ts";
import { foldersAbove, isInside, isSame, obstacleTo, readVersion, removeAll, statOf, type Version } from "./disk.ts";
import { APPLIED_MARK, type FileChange, MERGING, ORIGINALS } from "./patch.ts";
import { mergeFile } from "./three-way.ts";

const RECORD = "journal.json";
/** The record's name after a failed undo. Any process may try again, and a rename needs no room on the disk. */
const ABANDONED = "abandoned.json";

interface Journal extends Owner {
  version: 1;
  root: string;
  /** In the order of writing. The versions of the nth are the files `n.before` and `n.after`. */
  files: string[];
  /** The permissions of each folder on the way to them, or null if there was no such folder. */
  folders: [string, number | null][];
  /** The name under which a file is written before it takes its place. */
  draft: string;
}

function create(path: string, { isLink, content, permissions }: Version): void {
  if (isLink) fs.symlinkSync(content, path);
  else fs.writeFileSync(path, content, { mode: permissions, flag: "wx" });
}

/** For steps that are only an improvement, where these errors say that the system does not allow them. */
function attempt(step: () => void, ...codes: string[]): boolean {
  try {
    step();
    return true;
  } catch (error) {
    if (!hasCode(error, ...codes)) throw error;
    return false;
  }
}

function removeIfEmpty(root: string, folder: string): void {
  const path = join(root, folder);
  if (obstacleTo(root, folder) || !statOf(path)?.isDirectory() || isInside(path, process.cwd())) return;
  attempt(() => fs.rmdirSync(path), "ENOTEMPTY", "EEXIST", "EBUSY", "EACCES", "EPERM");
}

function makeWay(root: string, path: string): void {
  const obstacle = obstacleTo(root, path);
  if (obstacle) throw new Error(`${path} cannot be written, since ${obstacle} is not a folder.`);
  fs.mkdirSync(dirname(join(root, path)), { recursive: true });
  removeIfEmpty(root, path);
}

/** Replaces the file in one step, so that a reader never sees half of it. */
function put({ root, draft }: Journal, path: string, version: Version | undefined, isExact = false): void {
  const place = join(root, path);
  if (!version) {
    fs.unlinkSync(place);
    for (const folder of foldersAbove(path).reverse()) removeIfEmpty(root, folder);
    return;
  }
  makeWay(root, path);
  const old = statOf(place);
  const draftPath = join(dirname(place), draft);
  create(draftPath, version);
  if (!version.isLink && (isExact || old?.isFile())) fs.chmodSync(draftPath, version.permissions);
  if (old) attempt(() => fs.lchownSync(draftPath, old.uid, old.gid), "EPERM", "EINVAL", "ENOSYS", "ENOTSUP");
  fs.renameSync(draftPath, place);
}

/** Writes `changes` into `root`. Whether or not it throws, `finishMerge` or `undoMerge` has to follow. */
export function beginMerge(patchPath: string, root: string, changes: FileChange[]): void {
  const folder = patchPath + MERGING;
  // Deletions come first, since they make way where a file becomes a folder or a folder a file.
  const ordered = changes.toSorted((a, b) => Number(Boolean(a.after)) - Number(Boolean(b.after)));
  const files = ordered.map(({ path }) => path);
  const folders = [...new Set(files.flatMap((path) => foldersAbove(`${path}/`)))].sort();
  const journal: Journal = {
    version: 1,
    ...SELF,
    root,
    files,
    folders: folders.map((path) => {
      const stat = obstacleTo(root, path) ? undefined : statOf(join(root, path));
      return [path, stat?.isDirectory() ? stat.mode & 0o7777 : null];
    }),
    draft: `.pi-codemode-${process.pid}.tmp`,
  };
  fs.rmSync(folder, { recursive: true, force: true });
  makeFolder(folder);
  for (const [index, change] of ordered.entries()) {
    for (const side of ["before", "after"] as const) {
      const [version, path] = [change[side], join(folder, `${index}.${side}`)];
      if (version) create(path, version);
      if (version && !version.isLink) fs.chmodSync(path, version.permissions);
    }
  }
  const expectUnchanged = ({ path, before }: FileChange): void => {
    if (!isSame(readVersion(root, path), before)) throw new Error(`${path} changed during the merge. Merge again.`);
  };
  for (const change of ordered) if (change.before) expectUnchanged(change);
  writeWhole(join(folder, RECORD), JSON.stringify(journal));
  for (const change of ordered) {
    expectUnchanged(change);
    put(journal, change.path, change.after);
  }
}

export async function finishMerge(patchPath: string): Promise<void> {
  for (const name of [RECORD, ABANDONED]) fs.rmSync(join(patchPath + MERGING, name), { force: true });
  await removeAll(patchPath + MERGING);
}

/** Puts a saved file back, also on a full disk. */
function restore(journal: Journal, path: string, saved: string, version: Version): void {
  if (attempt(() => put(journal, path, version, true), "ENOSPC", "EDQUOT", "EFBIG")) return;
  const place = join(journal.root, path);
  fs.rmSync(join(dirname(place), journal.draft), { force: true });
  // A second name for the saved file takes no room. On another disk, the room of the patched file has to do.
  fs.rmSync(place, { force: true });
  if (!attempt(() => fs.linkSync(saved, place), "EXDEV", "EPERM", "ENOTSUP")) put(journal, path, version, true);
}

/** Resolves to the files that were edited in the patch's lines, and are left alone. */
async function undo(patchPath: string, journal: Journal, isRetry: boolean): Promise<string[]> {
  const { root } = journal;
  const folder = patchPath + MERGING;
  const left: string[] = [];
  const madeFolders = journal.folders.flatMap(([path, mode]) => (mode === null ? path : [])).reverse();
  for (const [index, path] of [...journal.files.entries()].reverse()) {
    if (!obstacleTo(root, path)) fs.rmSync(join(root, dirname(path), journal.draft), { force: true });
    const [before, after] = [readVersion(folder, `${index}.before`), readVersion(folder, `${index}.after`)];
    const now = readVersion(root, path);
    // A file that has gone was deleted by the user, unless an earlier undo stopped while it was replacing it.
    if (isSame(now, before) || (!now && after && !isRetry)) continue;
    const isUnedited = !now || isSame(now, after);
    const merged = isUnedited ? { version: before } : await mergeFile(now, { path, before: after, after: before });
    if (!now && before)
      for (const made of madeFolders) if (`${made}/`.startsWith(`${path}/`)) removeIfEmpty(root, made);
    const isBlocked = obstacleTo(root, path) || statOf(join(root, path))?.isDirectory();
    if (merged.conflict !== undefined || isBlocked || !isSame(readVersion(root, path), now)) {
      left.push(path);
      if (before) writeWhole(join(patchPath + ORIGINALS, path), before.content);
    } else if (isUnedited && before) restore(journal, path, join(folder, `${index}.before`), before);
    else if (!isSame(now, merged.version)) put(journal, path, merged.version);
  }
  for (const made of madeFolders) removeIfEmpty(root, made);
  for (const [path, mode] of journal.folders) {
    if (mode === null || obstacleTo(root, `${path}/`)) continue;
    fs.mkdirSync(join(root, path), { recursive: true });
    if (((statOf(join(root, path))?.mode ?? 0) & 0o7777) !== mode) fs.chmodSync(join(root, path), mode);
  }
  return left;
}

/** Takes out what `beginMerge` wrote, and keeps every edit made since. Throws if any of the patch stays in the tree. */
export async function undoMerge(patchPath: string, isRetry = false): Promise<void> {
  const record = join(patchPath + MERGING, RECORD);
  const journal = readJson(record) as Journal | undefined;
  let left: string[] = [];
  try {
    if (journal && statOf(journal.root)) left = await undo(patchPath, journal, isRetry);
    if (journal) fs.rmSync(patchPath + APPLIED_MARK, { force: true });
  } catch (error) {
    fs.renameSync(record, join(patchPath + MERGING, ABANDONED));
    const advice = `The next merge will try again. The files as they were are in ${patchPath + MERGING}.`;
    throw new Error(`The patch could not be taken out again (${(error as Error).message}). ${advice}`);
  }
  await finishMerge(patchPath);
  if (left.length === 0) return;
  const originals = statOf(patchPath + ORIGINALS) ? ` The earlier versions are in ${patchPath + ORIGINALS}.` : "";
  throw new Error(`The patch is still in ${left.join(", ")}, where its lines were edited meanwhile.${originals}`);
}

/** Undoes the merge of this patch if no living process is at work on it. `root` limits that to one repository. */
export async function recoverMerge(patchPath: string, root?: string): Promise<void> {
  const [record, abandoned] = [join(patchPath + MERGING, RECORD), join(patchPath + MERGING, ABANDONED)];
  const isKnown = (found?: Journal): boolean => found?.version === 1 && (root === undefined || found.root === root);
  const wasAbandoned =
    isKnown(readJson(abandoned) as Journal | undefined) && attempt(() => fs.renameSync(abandoned, record), "ENOENT");
  if (wasAbandoned || (await claim<Journal>(record, (found) => isKnown(found) && !isAlive(found))))
    await undoMerge(patchPath, true);
}

export function isMerging(patchPath: string): boolean {
  return [RECORD, ABANDONED].some((name) => statOf(join(patchPath + MERGING, name)));
}
