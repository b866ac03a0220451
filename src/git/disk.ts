// Reads trees without following symbolic links. Paths are from a root, with forward slashes, as git writes them.
import { lstatSync, readdirSync, readFileSync, readlinkSync, type Stats } from "node:fs";
import { chmod, mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { isAbsolute, join, relative, sep } from "node:path";
import { hasCode, unlessMissing } from "../base/errors.ts";
import { inSlices } from "../base/files.ts";

export function statOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    return unlessMissing(error);
  }
}

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** The folders that lead to `path`, outermost first. */
export function foldersAbove(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

/** The first thing on the way to `path` that is not a real folder. */
export function obstacleTo(root: string, path: string): string | undefined {
  return foldersAbove(path).find((folder) => statOf(join(root, folder))?.isDirectory() === false);
}

/** Those of `paths` that are files or links, and are not behind a link. */
export async function filesOnDisk(root: string, paths: string[]): Promise<string[]> {
  const reachable = new Map<string, boolean>();
  const found: string[] = [];
  await inSlices(paths, (path) => {
    const folder = path.slice(0, path.lastIndexOf("/") + 1);
    if (!reachable.has(folder)) reachable.set(folder, !obstacleTo(root, path));
    const stat = reachable.get(folder) ? statOf(join(root, path)) : undefined;
    if (stat?.isFile() || stat?.isSymbolicLink()) found.push(path);
  });
  return found;
}

/** The files and links under `root`, apart from git's own. */
export async function walk(root: string): Promise<string[]> {
  const files: string[] = [];
  const folders = [""];
  await inSlices(folders, (folder) => {
    for (const entry of readdirSync(join(root, folder), { withFileTypes: true })) {
      if (entry.name === ".git") continue;
      if (entry.isDirectory()) folders.push(`${folder}${entry.name}/`);
      else if (entry.isFile() || entry.isSymbolicLink()) files.push(folder + entry.name);
    }
  });
  return files;
}

/** Differs after any change to a file, since no program can set the change time. */
export function stampOf(stat: Stats | undefined): string {
  return stat ? `${stat.ino} ${stat.size} ${stat.mtimeMs} ${stat.ctimeMs}` : "";
}

/** What is at a path. A link's content is its target. */
export interface Version {
  isLink: boolean;
  permissions: number;
  content: Buffer;
}

/** Undefined if there is nothing, a folder, or a link on the way. */
export function readVersion(root: string, path: string): Version | undefined {
  const place = join(root, path);
  const stat = obstacleTo(root, path) ? undefined : statOf(place);
  if (!stat || stat.isDirectory()) return undefined;
  if (stat.isSymbolicLink()) return { isLink: true, permissions: 0, content: readlinkSync(place, "buffer") };
  if (!stat.isFile()) throw new Error(`${path} is not an ordinary file.`);
  return { isLink: false, permissions: stat.mode & 0o777, content: readFileSync(place) };
}

export function isExecutable({ permissions }: Version): boolean {
  return (permissions & 0o100) !== 0;
}

export function isSame(a: Version | undefined, b: Version | undefined): boolean {
  if (!a || !b) return a === b;
  return a.isLink === b.isLink && isExecutable(a) === isExecutable(b) && a.content.equals(b.content);
}

/** Git's own test. */
export function isBinary(content: Buffer): boolean {
  return content.subarray(0, 8000).includes(0);
}

/** The removal that failed may still be at work, so things can vanish. */
async function unlock(folder: string): Promise<void> {
  await chmod(folder, 0o700).catch(unlessMissing);
  for (const entry of (await readdir(folder, { withFileTypes: true }).catch(unlessMissing)) ?? [])
    if (entry.isDirectory()) await unlock(join(folder, entry.name));
}

/** Also removes read-only folders, which some package managers make. */
export async function removeAll(path: string): Promise<void> {
  const remove = (): Promise<void> => rm(path, { recursive: true, force: true, maxRetries: 3 });
  await remove().catch(async (error) => {
    if (!hasCode(error, "EACCES", "EPERM") || !statOf(path)?.isDirectory()) throw error;
    await unlock(path);
    await remove();
  });
}

/** Lends a private, empty folder. */
export async function withFolder<T>(work: (folder: string) => Promise<T>, parent = tmpdir()): Promise<T> {
  const folder = await mkdtemp(join(parent, "pi-codemode-git-"));
  try {
    return await work(folder);
  } finally {
    await removeAll(folder);
  }
}
