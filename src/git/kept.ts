import { constants } from "node:fs";
import { copyFile, readlink, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { makeFolder } from "../base/files.ts";
import { removeAll, statOf } from "./disk.ts";
import { KEPT } from "./patch.ts";

/** How much is kept of what a child made in ignored paths. */
export const KEPT_LIMITS = { bytes: 50 * 1024 * 1024, files: 2000 } as const;
const MOST_NAMES = 100;

export interface Kept {
  /** The folder beside the patch that holds `kept`. */
  keptPath?: string;
  /** What the child made and no patch can hold. A long list names folders, with a slash at their end. */
  kept: string[];
  /** The same, but past the limits, and so deleted. */
  notKept: string[];
}

function summarize(paths: string[]): string[] {
  let names = paths;
  for (let depth = 4; depth > 0 && names.length > MOST_NAMES; depth--) {
    const folder = new RegExp(`^(?:[^/]+/){${depth}}`);
    names = [...new Set(names.map((path) => folder.exec(path)?.[0] ?? path))];
  }
  return names.toSorted();
}

/** Copies `paths` beside the patch, in their order, as far as the limits allow. */
export async function keepFiles(root: string, paths: string[], patchPath: string): Promise<Kept> {
  const keptPath = patchPath + KEPT;
  const kept: string[] = [];
  const notKept: string[] = [];
  let room: number = KEPT_LIMITS.bytes;
  await removeAll(keptPath);
  for (const path of paths) {
    const [from, to] = [join(root, path), join(keptPath, path)];
    const stat = kept.length < KEPT_LIMITS.files ? statOf(from) : undefined;
    if (!stat || stat.size > room) {
      notKept.push(path);
      continue;
    }
    makeFolder(dirname(to));
    if (stat.isSymbolicLink()) await symlink(await readlink(from), to);
    else await copyFile(from, to, constants.COPYFILE_FICLONE);
    room -= stat.size;
    kept.push(path);
  }
  return { ...(kept.length > 0 && { keptPath }), kept: summarize(kept), notKept: summarize(notKept) };
}
