import { constants, copyFileSync, readlinkSync, type Stats, symlinkSync, utimesSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import { isInside } from "./disk.ts";

/** Smaller files are copied faster than a call to another thread returns. */
const SMALL_BYTES = 256 * 1024;
const NEW_CLONE = constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE;

/** A folder of the user's, and its counterpart in the child's tree. */
export interface Mirror {
  from: string;
  to: string;
}

/** Where the copy `to` of the link `from` has to point: at the child's own copy of the target, if there is one. */
export function linkTarget(from: string, to: string, mirrors: Mirror[]): string {
  const written = readlinkSync(from);
  const target = resolve(dirname(from), written);
  const mirror = mirrors.find((each) => isInside(each.from, target));
  if (!mirror) return target;
  const wanted = join(mirror.to, relative(mirror.from, target));
  return !isAbsolute(written) && resolve(dirname(to), written) === wanted
    ? written
    : relative(dirname(to), wanted) || ".";
}

/** Copies a file or a link to a free path. A file is cloned where the file system can, and is never hard-linked. */
export async function copyEntry(from: string, to: string, stat: Stats, mirrors: Mirror[]): Promise<void> {
  if (stat.isSymbolicLink()) return symlinkSync(linkTarget(from, to, mirrors), to);
  if (stat.size < SMALL_BYTES) copyFileSync(from, to, NEW_CLONE);
  else await copyFile(from, to, NEW_CLONE);
  // Build tools compare dates.
  utimesSync(to, stat.atimeMs / 1000, stat.mtimeMs / 1000);
}
