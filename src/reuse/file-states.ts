// A file's state is a digest of its content, and a tree's state is made of its files' states.
import { lstatSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { hasCode } from "../base/errors.ts";
import { sha256 } from "../base/files.ts";
import { listFiles } from "../git/git.ts";

export const ABSENT = "";
/** Larger files are told apart by their size and time, since reading them would stall Pi. */
const HASHED_BYTES = 8 << 20;
/** A file that is written twice within its clock's resolution keeps its time, so a fresh file is read again. */
const SETTLED_MS = 50;
/** Outside a repository nothing says which folders are the project's, and a home directory has no end. */
const MAX_LOOSE_FILES = 50_000;

/** Remembers digests, so that only files that have been touched are read again. */
export class FileStates {
  readonly #known = new Map<string, { stamp: string; state: string }>();

  of(path: string): string {
    try {
      const stats = lstatSync(path, { throwIfNoEntry: false });
      if (stats?.isSymbolicLink()) return `link ${readlinkSync(path)}`;
      if (!stats?.isFile()) return stats ? "no file" : ABSENT;
      const { size, mtimeMs, ctimeMs, ino } = stats;
      if (size > HASHED_BYTES) return `${size}@${mtimeMs}`;
      const stamp = `${size} ${mtimeMs} ${ctimeMs} ${ino}`;
      const known = this.#known.get(path);
      if (known?.stamp === stamp) return known.state;
      const state = sha256(readFileSync(path)).slice(0, 24);
      if (Date.now() - ctimeMs > SETTLED_MS) this.#known.set(path, { stamp, state });
      return state;
    } catch (error) {
      // A file that cannot be read is in a state of its own, which ends when it can be.
      return hasCode(error, "ENOENT", "ENOTDIR") ? ABSENT : `unreadable ${(error as NodeJS.ErrnoException).code}`;
    }
  }
}

/** The one name under which a file's state is kept, whichever links lead to it. It need not exist. */
export function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    // Whatever keeps the file from being reached shows in its state.
    return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path));
  }
}

/** A file's part in a tree's state. Parts are combined with exclusive or, so that one can be swapped without the others. */
export function partOfTree(path: string, state: string): bigint {
  return state === ABSENT ? 0n : BigInt(`0x${sha256(`${path}\0${state}`).slice(0, 24)}`);
}

/** The files of the project around `cwd`, without ignored ones. Undefined if there are too many to tell. */
export async function listProject(cwd: string): Promise<string[] | undefined> {
  // Git may refuse a repository, such as one of another owner. Walking the folder then only counts more files.
  const listed = await listFiles(cwd).catch((): undefined => undefined);
  if (listed) return listed;
  const files: string[] = [];
  const folders = [realPath(cwd)];
  for (const folder of folders) {
    const entries = await readdir(folder, { withFileTypes: true }).catch((error) => {
      if (!hasCode(error, "ENOENT", "EACCES", "EPERM")) throw error;
      return [];
    });
    for (const entry of entries)
      if (!/^(\.git|node_modules)$/.test(entry.name))
        (entry.isDirectory() ? folders : files).push(join(folder, entry.name));
    if (files.length + folders.length > MAX_LOOSE_FILES) return undefined;
  }
  return files;
}
