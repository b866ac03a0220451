// A child gets its own copy of each dependency folder. When it ends, the copy is put aside for the next child,
// for whom only the files that changed since, on either side, are copied again.
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, realpathSync, renameSync, statSync } from "node:fs";
import { rename, rmdir } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { sleep } from "../base/abort.ts";
import { unlessMissing } from "../base/errors.ts";
import { inSlices, listFolder, makeFolder, parseLine, readUtf8, sha256, writeWhole } from "../base/files.ts";
import type { Places } from "../store/paths.ts";
import { copyEntry, linkTarget, type Mirror } from "./copy.ts";
import { foldersAbove, isInside, obstacleTo, removeAll, stampOf, statOf } from "./disk.ts";

/** Two changes to a file within this time can get the same date. */
const CLOCK_TICK_MS = 20;

/** For each file of a copy, the stamps of the original and of the copy when it was made. */
type Stamps = Map<string, string>;

function idleCopies(places: Places): string {
  return join(dirname(places.worktrees), "dependencies");
}

/** The paths under `root` that have one of the names `wanted`, at any depth, and that `files` does not cover. */
export function findDependencies(root: string, wanted: string[], files: string[], ignored: string[]): string[] {
  const names = wanted.map((name) => {
    const path = posix.join(".", name).replace(/\/$/, "");
    if (posix.isAbsolute(name) || path === "." || !isInside(root, join(root, path)) || path.split("/").includes(".git"))
      throw new Error(`The dependency folder "${name}" must be a path inside the project, such as node_modules.`);
    return path;
  });
  const folders = new Set(files.flatMap(foldersAbove));
  const listed = new Set(files);
  const whole = [".", ...folders].flatMap((folder) => names.map((name) => posix.join(folder, name)));
  // Of a folder that is partly tracked, the rest is wanted.
  const rest = ignored.filter((path) => names.some((name) => `/${path}`.includes(`/${name}/`)));
  const found = new Set(
    [...whole, ...rest].filter((path) => {
      const place = join(root, path);
      if (folders.has(path) || !existsSync(place) || obstacleTo(root, path)) return false;
      // A listed folder is a link to one, through which the child would reach the user's copy.
      return !listed.has(path) || statSync(place).isDirectory();
    }),
  );
  return [...found].filter((path) => !foldersAbove(path).some((folder) => found.has(folder)));
}

/** Makes `to` equal to `from`, trusting a file only if both sides still have their `known` stamps. */
async function refresh(folder: Mirror, mirrors: Mirror[], known: Stamps, signal?: AbortSignal): Promise<Stamps> {
  const stamps: Stamps = new Map();
  const paths = [""];
  await inSlices(paths, async (path) => {
    signal?.throwIfAborted();
    const [from, to] = [folder.from + path, folder.to + path];
    const [original, copy] = [statOf(from), statOf(to)];
    if (original?.isDirectory()) {
      const mode = (original.mode & 0o755) | 0o700;
      const names = new Set(readdirSync(from));
      if (copy?.isDirectory() && (copy.mode & 0o777) === mode) {
        for (const name of readdirSync(to)) if (!names.has(name)) await removeAll(join(to, name));
      } else {
        if (copy) await removeAll(to);
        mkdirSync(to, { mode });
      }
      for (const name of names) paths.push(`${path}/${name}`);
      return;
    }
    const source = original?.isSymbolicLink() ? linkTarget(from, to, mirrors) : stampOf(original);
    const stamp = `${source}\n${stampOf(copy)}`;
    if (known.get(path) === stamp) return void stamps.set(path, stamp);
    if (copy) await removeAll(to);
    if (!original?.isFile() && !original?.isSymbolicLink()) return;
    const isSettled = Date.now() - original.ctimeMs > CLOCK_TICK_MS;
    await copyEntry(from, to, original, mirrors).catch(unlessMissing);
    const made = statOf(to);
    // Dates in whole seconds come from a file system whose clock is too coarse to show every change.
    if (isSettled && made && made.ctimeMs % 1000 !== 0 && original.ctimeMs % 1000 !== 0)
      stamps.set(path, `${source}\n${stampOf(made)}`);
  });
  return stamps;
}

/** Moves an idle copy to `to`, if there is one. Only one process can win the rename. */
async function takeIdleCopy(shelf: string, to: string): Promise<Stamps> {
  for (const name of await listFolder(shelf)) {
    if (!(await rename(join(shelf, name, "copy"), to).then(() => true, unlessMissing))) continue;
    const saved = parseLine<{ version: number; stamps: [] }>(readUtf8(join(shelf, name, "stamps.json")) ?? "");
    await removeAll(join(shelf, name));
    return new Map(saved?.version === 1 ? saved.stamps : []);
  }
  return new Map();
}

/** Copies `paths` into the child's tree. Resolves to the function that puts the copies aside once the child is done. */
export async function lendDependencies(
  places: Places,
  tree: Mirror,
  paths: string[],
  mirrors: Mirror[],
  signal?: AbortSignal,
): Promise<() => void> {
  const shelfOf = (path: string): string => join(idleCopies(places), sha256(join(tree.from, path)).slice(0, 16));
  const folders = paths.map((path) => ({ path, from: realpathSync(join(tree.from, path)), to: join(tree.to, path) }));
  const lent = new Map<string, Stamps>();
  for (const folder of folders) {
    mkdirSync(dirname(folder.to), { recursive: true });
    const known = await takeIdleCopy(shelfOf(folder.path), folder.to);
    lent.set(folder.path, await refresh(folder, [...folders, ...mirrors], known, signal));
  }
  if (lent.size > 0) await sleep(CLOCK_TICK_MS);
  return () => {
    for (const [path, stamps] of lent) {
      if (obstacleTo(tree.to, path) || !statOf(join(tree.to, path))?.isDirectory()) continue;
      const place = join(shelfOf(path), randomUUID());
      makeFolder(place);
      writeWhole(join(place, "stamps.json"), JSON.stringify({ version: 1, stamps: [...stamps] }));
      renameSync(join(tree.to, path), join(place, "copy"));
    }
  };
}

/** Removes the copies that no child has used since the time `cutoffMs`. */
export async function removeIdleCopies(places: Places, cutoffMs: number): Promise<void> {
  for (const key of await listFolder(idleCopies(places))) {
    const shelf = join(idleCopies(places), key);
    const isOld = (path: string): boolean => (statOf(path)?.mtimeMs ?? cutoffMs) < cutoffMs;
    const wasUnused = isOld(shelf);
    for (const name of await listFolder(shelf)) {
      const place = join(shelf, name);
      if (!isOld(place)) continue;
      // No child may take a copy that is being deleted.
      await rename(join(place, "copy"), join(place, "expired")).catch(unlessMissing);
      await removeAll(place);
    }
    if (wasUnused && (await listFolder(shelf)).length === 0) await rmdir(shelf).catch(unlessMissing);
  }
}
