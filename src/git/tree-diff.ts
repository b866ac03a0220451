import { existsSync } from "node:fs";
import { realpath, rename } from "node:fs/promises";
import { join, resolve } from "node:path";
import { makeFolder, writeWhole } from "../base/files.ts";
import { blobReader, readDiffs } from "./diff-output.ts";
import { isBinary, isInside, withFolder } from "./disk.ts";
import {
  findRepository,
  type Git,
  line,
  listParts,
  MAY_SAY_NO,
  type Part,
  type Repository,
  splitNames,
} from "./git.ts";
import { type MayRunPrograms, type Settings, trustPrograms } from "./programs.ts";
import {
  type Entry,
  emptyTree,
  gitWithoutRepository,
  lendersOf,
  listIndex,
  listPairs,
  makeRepository,
  type Pair,
  pathOf,
  stage,
  withIndex,
  writeTree,
} from "./raw-repository.ts";
import type { FileDiff, TreeDiff } from "./render-diff.ts";
import { copyIndex, withScratchIndex } from "./scratch-index.ts";
import { LOOKS_SECRET, screenOf, startsLikeKey } from "./secrets.ts";

export { renderDiff, type TreeDiff } from "./render-diff.ts";

/** `versions` is `[old, new]`, with "" for a side that does not exist. It is empty where no content will be shown. */
export type View = (path: string, versions: string[]) => Promise<{ versions: string[] } | { withheld: string }>;

export interface DiffOptions {
  base: { commit: string } | { snapshot: string; folder: string };
  only?(absolutePath: string): boolean;
  view?: View;
  mayRunPrograms: MayRunPrograms;
}

/** A changed file, with git's diff of it. */
interface Change extends Pair {
  diff: string;
}

const SUBMODULE = "160000";

/** Lends an index of the tree as it is on disk, submodules included, whose objects are in `folder`. */
async function withSnapshot<T>(
  repository: Repository,
  folder: string,
  work: (run: Git, parts: Part[]) => Promise<T>,
): Promise<T> {
  const { root, objectFormat } = repository;
  const parts = await listParts(repository);
  makeFolder(folder);
  const gitDir = await realpath(folder);
  makeRepository(gitDir, objectFormat, lendersOf(parts, objectFormat));
  const files = new Set(parts.flatMap((part) => part.files).filter((path) => !isInside(gitDir, join(root, path))));
  return withIndex(gitDir, root, async (run, index) => {
    // The last index tells git which files it need not read again.
    await copyIndex(join(gitDir, "index"), index);
    const last = existsSync(index) ? await listIndex(run) : [];
    const gone = last.map(({ path }) => path).filter((path) => !files.has(path));
    await stage(run, [...files], gone);
    await copyIndex(index, `${index}.last`);
    if (existsSync(`${index}.last`)) await rename(`${index}.last`, join(gitDir, "index"));
    return work(run, parts);
  });
}

/**
 * Records the tree as it is now in the private `folder`, which can hold many snapshots. Undefined outside a repository.
 * Files are recorded as they are on disk, so no program runs and nobody has to be asked.
 */
export async function snapshotTree(cwd: string, folder: string): Promise<string | undefined> {
  const repository = await findRepository(cwd);
  return repository && withSnapshot(repository, folder, writeTree);
}

async function findTree(run: Git, name: string, missing: string): Promise<string> {
  const find = async (text: string): Promise<string> =>
    line(await run(["rev-parse", "--verify", "--quiet", "--end-of-options", text], MAY_SAY_NO));
  // Anything but a plain word takes two steps, since a name such as ":/fix" would take the suffix as part of itself.
  const id = /^\w+$/.test(name) || name.includes("\0") ? name : await find(name);
  const tree = /^\w+$/.test(id) && (await find(`${id}^{tree}`));
  if (!tree) throw new Error(missing);
  return tree;
}

async function listChanges(run: Git, base: string): Promise<Change[]> {
  const options = ["--find-renames", "--ignore-submodules=dirty"];
  const pairs = await listPairs(run, base, options);
  if (pairs.length === 0) return [];
  const diffs = await readDiffs(run, ["diff-index", "--cached", "--patch", ...options, base, "--"]);
  if (diffs.length !== pairs.length) throw new Error(`git listed ${pairs.length} files, and printed ${diffs.length}.`);
  return pairs.map((pair, index) => ({ ...pair, diff: diffs[index] ?? "" }));
}

/** Puts in the submodules that have uncommitted edits, which git marks as "-dirty". */
async function addEditedSubmodules(run: Git, base: string, paths: string[], changes: Change[]): Promise<Change[]> {
  if (paths.length === 0) return changes;
  const args = ["--ignore-submodules=none", base, "--", ...paths.map((path) => `:(literal)${path}`)];
  const names = splitNames(await run(["diff-index", "--name-only", "-z", ...args]));
  const diffs = await readDiffs(run, ["diff-index", "--patch", ...args]);
  const byPath = new Map(changes.map((change) => [pathOf(change), change]));
  for (const [index, path] of names.entries()) {
    const entry: Entry = { path, mode: SUBMODULE, id: "" };
    const known = byPath.get(path) ?? { before: entry, after: entry };
    // Anything else at that path is a file, whose text has to come from the index like any other's.
    const isPlain = [known.before, known.after].every((side) => !side || side.mode === SUBMODULE);
    if (isPlain && names.length === diffs.length) byPath.set(path, { ...known, diff: diffs[index] ?? "" });
  }
  return [...byPath.values()].sort((a, b) => Buffer.compare(Buffer.from(pathOf(a)), Buffer.from(pathOf(b))));
}

/** The lines before the content. The line of hashes is dropped, since a short secret can be guessed from its hash. */
function headerOf(diff: string): string {
  return (diff.split(/^(?:@@ |Binary files )/m, 1)[0] ?? "").replace(/^index .*\n/m, "");
}

/** Replaces each file's diff with that of the two texts given for it. */
function diffTexts(redacted: Map<FileDiff, string[]>): Promise<void> {
  return withFolder(async (folder) => {
    const files = [...redacted.keys()];
    for (const [index, file] of files.entries()) {
      for (const side of [0, 1]) writeWhole(join(folder, `${side}/${index}`), redacted.get(file)?.[side] ?? "");
    }
    const run = gitWithoutRepository(folder);
    const diffs = await readDiffs(run, ["diff", "--no-index", "--text", "--no-renames", "0", "1"]);
    const hunks = new Map(diffs.map((diff) => [Number(/\d+(?=\n)/.exec(diff)), diff.slice(diff.indexOf("\n@@") + 1)]));
    for (const [index, file] of files.entries())
      file.diff = headerOf(file.diff) + (hunks.get(index) ?? "[only redacted text changed]\n");
  });
}

/** Lets the screen for secrets and `view` have their say about each change. */
async function present(run: Git, root: string, parts: Part[], all: Change[], options: DiffOptions): Promise<TreeDiff> {
  const pathsOf = ({ before, after }: Pair): string[] => [
    ...new Set([before, after].flatMap((side) => (side ? join(root, side.path) : []))),
  ];
  const changes = all.filter((change) => pathsOf(change).some((path) => options.only?.(path) ?? true));
  const result: TreeDiff = { root, files: [], leftOut: [] };
  if (changes.length === 0) return result;
  const whyNot = screenOf(root, parts);
  const secrets = new Map<Change, string | undefined>();
  for (const change of changes) secrets.set(change, (await Promise.all(pathsOf(change).map(whyNot))).find(Boolean));
  const blobOf = (side?: Entry): string | undefined => (side?.mode === SUBMODULE ? undefined : side?.id);
  const ids = changes.flatMap(({ before, after }) => [blobOf(before) ?? [], blobOf(after) ?? []].flat());
  const read = await blobReader(run, ids);
  const redacted = new Map<FileDiff, string[]>();

  for (const change of changes) {
    const { before, after, diff } = change;
    const contents: (Buffer | undefined)[] = [];
    for (const id of [blobOf(before), blobOf(after)]) contents.push(id ? await read(id) : Buffer.alloc(0));
    const isHuge = contents.includes(undefined);
    const hasHunks = diff.includes("\n@@ ");
    const binary = !hasHunks && (diff.includes("\nBinary files ") || contents.some((each) => each && isBinary(each)));
    const isText = !binary && !isHuge && (blobOf(before) ?? blobOf(after)) !== undefined;
    const texts = isText ? contents.map(String) : [];

    let why = secrets.get(change);
    // A snapshot has untracked files in it, so a key can be in the old version alone.
    if ("snapshot" in options.base && hasHunks && startsLikeKey(texts[0] ?? "")) why ??= LOOKS_SECRET;
    let versions = texts;
    for (const path of pathsOf(change)) {
      if (why !== undefined || !options.view) break;
      const seen = await options.view(path, [...versions]);
      if ("withheld" in seen) why = seen.withheld;
      else versions = seen.versions;
    }
    if (why !== undefined) {
      result.leftOut.push({ path: pathOf(change), why });
      continue;
    }
    const file: FileDiff = { path: pathOf(change), status: before ? "deleted" : "added", binary, diff };
    if (before && after)
      Object.assign(
        file,
        before.path === after.path ? { status: "modified" } : { status: "renamed", from: before.path },
      );
    if (isHuge) file.diff = `${headerOf(diff)}[too large to show]\n`;
    else if (hasHunks && texts.some((text, index) => text !== versions[index])) redacted.set(file, versions);
    result.files.push(file);
  }
  if (redacted.size > 0) await diffTexts(redacted);
  return result;
}

/** How the tree differs from a commit or a snapshot, new files included. Undefined outside a repository. */
export async function diffTree(cwd: string, options: DiffOptions): Promise<TreeDiff | undefined> {
  const repository = await findRepository(cwd);
  if (!repository) return undefined;
  const { root } = repository;
  const { base } = options;
  if ("snapshot" in base) {
    return withSnapshot(repository, resolve(base.folder), async (run, parts) => {
      const tree = await findTree(run, base.snapshot, `The earlier state of the tree is no longer in ${base.folder}.`);
      return present(run, root, parts, await listChanges(run, tree), options);
    });
  }
  const parts = await listParts(repository);
  const [{ listing }] = parts;
  const isWanted = (path: string): boolean => options.only?.(join(root, path)) ?? true;
  // Git looks into a submodule with that submodule's filters, and a partial clone downloads what it lacks.
  const submodules = [...listing.submodules.keys()].filter((path) => existsSync(join(root, path, ".git")));
  const hasOthers = (settings: Settings): boolean =>
    submodules.length > 0 || [...settings.keys()].some((key) => /\.(promisor|partialclone)$/.test(key));
  const programs = await trustPrograms(repository, options.mayRunPrograms, hasOthers);
  const wanted = { ...listing, untracked: listing.untracked.filter(isWanted) };
  return withScratchIndex(repository, wanted, programs, async (run) => {
    const tree =
      base.commit === "HEAD"
        ? (repository.head ?? emptyTree(repository.objectFormat))
        : await findTree(run, base.commit, `${JSON.stringify(base.commit)} is not a commit, branch or tag in ${root}.`);
    const edited = programs.trusted ? submodules : [];
    const changes = await addEditedSubmodules(run, tree, edited, await listChanges(run, tree));
    return present(run, root, parts, changes, options);
  });
}
