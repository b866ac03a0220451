// Finds a child's work by comparing its files with a record made before it began. The child's own repository plays no
// part, so no git command or setting of the child's can hide a change, or make us run a program.
import { join } from "node:path";
import { inSlices, readJson, writeWhole } from "../base/files.ts";
import { foldersAbove, stampOf, statOf, walk } from "./disk.ts";
import type { Part } from "./git.ts";
import { findIgnored, type Rules } from "./ignore-rules.ts";
import { type Kept, keepFiles } from "./kept.ts";
import { savePatch } from "./patch.ts";
import { type Entry, lendersOf, makeRepository, type Pair, pathOf, record } from "./raw-repository.ts";

export interface Changes extends Kept {
  patchPath?: string;
  changedFiles: string[];
}

/** A worktree's folder holds the child's `tree`, and beside it what we know of its start. */
export const LAYOUT = { tree: "tree", objects: "start.git", start: "start.json", rules: "rules" } as const;

/** Almost every test run writes these, and nobody misses them. */
const TOOL_CACHE = /(^|\/)node_modules\/\.(cache|tmp|vite[^/]*)\//;

interface Start {
  version: 1;
  objectFormat: string;
  lenders: string[];
  files: Entry[];
  /** The stamps of the other files that the child was given: dependencies, and what the set-up made. */
  given: [string, string][];
  /** Folders that no patch may touch: dependencies, and submodules that are not checked out. */
  closed: string[];
  rules: Rules[];
}

export async function recordStart(
  folder: string,
  parts: Part[],
  rules: Rules[],
  files: string[],
  dependencies: string[],
): Promise<void> {
  const [root, gitDir] = [join(folder, LAYOUT.tree), join(folder, LAYOUT.objects)];
  const objectFormat = parts[0]?.repository.objectFormat ?? "sha1";
  const lenders = lendersOf(parts, objectFormat);
  makeRepository(gitDir, objectFormat, lenders);
  const entries = await record(gitDir, root, files);
  const recorded = new Set(entries.map(({ path }) => path));
  const given: Start["given"] = [];
  await inSlices(
    await walk(root),
    (path) => recorded.has(path) || given.push([path, stampOf(statOf(join(root, path)))]),
  );
  const empty = parts
    .flatMap(({ at, listing }) => [...listing.submodules.keys()].map((path) => at + path))
    .filter((path) => !parts.some(({ at }) => at === `${path}/`));
  const closed = [...dependencies, ...empty];
  const start: Start = { version: 1, objectFormat, lenders, files: entries, given, closed, rules };
  writeWhole(join(folder, LAYOUT.start), JSON.stringify(start));
}

export async function saveChanges(
  folder: string,
  repository: string,
  trusted: boolean,
  patchPath: string,
): Promise<Changes> {
  const [root, gitDir] = [join(folder, LAYOUT.tree), join(folder, LAYOUT.objects)];
  const start = readJson(join(folder, LAYOUT.start)) as Start | undefined;
  if (!start || !statOf(root)?.isDirectory()) throw new Error("the copy, or the record of its start, was deleted");
  // This writes the settings anew, since the child could reach them.
  makeRepository(gitDir, start.objectFormat, start.lenders);
  const before = new Map(start.files.map((entry) => [entry.path, entry]));
  const given = new Map(start.given);
  const closed = new Set(start.closed);
  const old: string[] = [];
  const fresh: string[] = [];
  const inClosed: string[] = [];
  await inSlices(await walk(root), (path) => {
    if (before.has(path)) old.push(path);
    else if (TOOL_CACHE.test(path) || given.get(path) === stampOf(statOf(join(root, path)))) return;
    else (foldersAbove(`${path}/`).some((above) => closed.has(above)) ? inClosed : fresh).push(path);
  });
  const ignored = await findIgnored(gitDir, root, start.rules, fresh);
  const entries = await record(gitDir, root, [...old, ...fresh.filter((path) => !ignored.has(path))]);
  const after = new Map(entries.map((entry) => [entry.path, entry]));
  const pairs = [...new Set([...before.keys(), ...after.keys()])]
    .sort()
    .map((path): Pair => ({ before: before.get(path), after: after.get(path) }))
    .filter((pair) => pair.before?.id !== pair.after?.id || pair.before?.mode !== pair.after?.mode);
  if (pairs.length > 0) await savePatch(patchPath, gitDir, start.objectFormat, pairs, repository, trusted);
  // Besides the ignored files, these are the ones whose names git does not accept.
  const kept = await keepFiles(root, [...fresh.filter((path) => !after.has(path)), ...inClosed], patchPath);
  return { ...(pairs.length > 0 && { patchPath }), changedFiles: pairs.map(pathOf), ...kept };
}
