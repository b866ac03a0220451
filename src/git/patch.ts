// A patch is a file that `git apply` accepts. Beside it, each changed file is stored whole, as it was on disk before
// and after, which is what a three-way merge needs.
import { existsSync, readFileSync } from "node:fs";
import { chmod, rename } from "node:fs/promises";
import { join } from "node:path";
import { makeFolder, readJson, sha256, writeWhole } from "../base/files.ts";
import { readVersion, removeAll, type Version } from "./disk.ts";
import { findRepository, type Git, joinNames, line, listRepository, type Repository, withEnv } from "./git.ts";
import { type MayRunPrograms, programSettings, readSettings, trustPrograms } from "./programs.ts";
import {
  checkOut,
  type Entry,
  emptyTree,
  listPairs,
  type Pair,
  pathOf,
  stageEntries,
  withIndex,
  writeTree,
} from "./raw-repository.ts";
import { withScratchIndex } from "./scratch-index.ts";

/** Beside a patch that was applied. Only such a patch is ever deleted. */
export const APPLIED_MARK = ".applied";
/** What the child made in ignored paths. It can be there without a patch. */
export const KEPT = ".kept";
/** A merge that is under way. */
export const MERGING = ".merging";
/** The earlier versions of files from which a patch could not be taken out again. */
export const ORIGINALS = ".originals";
const VERSIONS = ".versions";
const DRAFT = ".draft";
const SIDES = ["before", "after"] as const;

export interface FileChange {
  path: string;
  before?: Version;
  after?: Version;
}

interface VersionsList {
  version: 2;
  /** Tells whether someone has edited the patch since. */
  patchSha256: string;
  files: string[];
}

export function isApplied(patchPath: string): boolean {
  return existsSync(patchPath + APPLIED_MARK);
}

/** Every file and folder that can belong to a patch, with the mark last. */
export function patchFiles(patchPath: string): string[] {
  return ["", DRAFT, VERSIONS, KEPT, MERGING, ORIGINALS, APPLIED_MARK].map((ending) => patchPath + ending);
}

function sideOf(pairs: Pair[], side: keyof Pair): Entry[] {
  return pairs.flatMap((pair) => pair[side] ?? []);
}

/** Writes the output of the diff command `args` as a patch. */
export async function writeDiff(run: Git, args: string[], patchPath: string): Promise<void> {
  const draft = patchPath + DRAFT;
  writeWhole(draft, "");
  await run([...args, "--patch", "--binary", "--full-index", `--output=${draft}`, "--"]);
  await chmod(draft, 0o600);
  await rename(draft, patchPath);
}

/** An entry of the index that holds both sides of a patch, each in a folder. `name` is its path in the project. */
type SideEntry = Entry & { name: string };

/**
 * `git apply` runs a file's filters around the change, so the patch has to hold what those filters store.
 * Resolves to the entries that have filters, with their new ids.
 */
async function asGitStores(origin: Repository, trusted: boolean, gitDir: string, entries: SideEntry[], folder: string) {
  const input = joinNames([...new Set(entries.map(({ name }) => name))]);
  const attributes = ["filter", "ident", "working-tree-encoding"];
  const answer = await origin.run(["check-attr", "-z", "--stdin", ...attributes], { input });
  // Git LFS would store the content in the user's repository, and leave only a pointer for the patch.
  const converted = new Set(
    [...answer.toString().matchAll(/([^\0]*)\0[^\0]*\0([^\0]*)\0/g)]
      .filter(([, , value = ""]) => !["unspecified", "unset", "lfs"].includes(value))
      .map(([, path]) => path),
  );
  const filtered = entries.filter(({ name, mode }) => converted.has(name) && mode !== "120000");
  if (filtered.length === 0) return [];
  const settings = await readSettings(origin);
  const env = { ...programSettings({ trusted, settings }), GIT_OBJECT_DIRECTORY: join(gitDir, "objects") };
  const stored: Entry[] = [];
  for (const entry of filtered) {
    const args = ["hash-object", "-w", `--path=${entry.name}`, "--", join(folder, entry.path)];
    // What a filter turns down stays as it is. Merging does not depend on it.
    stored.push({ ...entry, id: await origin.run(args, { env }).then(line, () => entry.id) });
  }
  return stored;
}

/** Saves `pairs`, whose objects are in the raw repository `gitDir`, as a patch for the repository at `root`. */
export async function savePatch(
  patchPath: string,
  gitDir: string,
  objectFormat: string,
  pairs: Pair[],
  root: string,
  trusted: boolean,
) {
  const versions = patchPath + VERSIONS;
  const origin = await findRepository(root);
  await removeAll(versions);
  makeFolder(versions);
  const entries = SIDES.flatMap((side) =>
    sideOf(pairs, side).map((entry) => ({ ...entry, name: entry.path, path: `${side}/${entry.path}` })),
  );
  await withIndex(gitDir, versions, async (run) => {
    await stageEntries(run, entries);
    await checkOut(run, entries, versions);
    if (origin) await stageEntries(run, await asGitStores(origin, trusted, gitDir, entries, versions));
    const both = await writeTree(run);
    const trees = SIDES.map((side) => (pairs.some((pair) => pair[side]) ? `${both}:${side}` : emptyTree(objectFormat)));
    await writeDiff(run, ["diff-tree", ...trees], patchPath);
  });
  const list: VersionsList = { version: 2, patchSha256: sha256(readFileSync(patchPath)), files: pairs.map(pathOf) };
  writeWhole(join(versions, "files.json"), JSON.stringify(list));
}

function readSides(folder: string, files: string[]): FileChange[] {
  return files.map((path) => {
    // Other spellings of .git work on Windows and macOS.
    const names = path.replace(/\p{Cf}/gu, "").split(/[\\/]/);
    if (names.some((name) => /^(\.{0,2}|(\.git|git~1)[. ]*(:.*)?)$/is.test(name)))
      throw new Error(`The patch names ${path}, which is outside the project or belongs to git.`);
    const [before, after] = SIDES.map((side) => readVersion(join(folder, side), path));
    if (!before && !after) throw new Error(`The patch has no content for ${path}. Try it with git apply.`);
    return { path, before, after };
  });
}

/** Undefined for a patch that has no stored versions, or was edited after they were stored. */
export function readStoredChanges(patchPath: string): FileChange[] | undefined {
  const list = readJson(join(patchPath + VERSIONS, "files.json")) as VersionsList | undefined;
  if (list?.version !== 2 || list.patchSha256 !== sha256(readFileSync(patchPath))) return undefined;
  return readSides(patchPath + VERSIONS, list.files);
}

/** Works the versions out from the patch's text: on the files that it names if git still has them, or on today's. */
async function deriveChanges(patchPath: string, root: string, mayRun: MayRunPrograms): Promise<FileChange[]> {
  const repository = await findRepository(root);
  if (!repository) throw new Error(`${root} is no longer a git repository.`);
  const listing = await listRepository(repository);
  return withScratchIndex(repository, listing, await trustPrograms(repository, mayRun), async (today, folder) => {
    const apply = ["apply", "--cached", "--whitespace=nowarn", "--no-ignore-whitespace"];
    const env = { GIT_INDEX_FILE: join(folder, "ancestor") };
    const ancestor = withEnv(today, env);
    const works = (attempt: Promise<unknown>): Promise<boolean> => attempt.then(Boolean, () => false);
    const fits = (run: Git, ...options: string[]) => works(run([...apply, "--check", ...options, patchPath]));
    const hasAncestor =
      (await works(today(["apply", `--build-fake-ancestor=${env.GIT_INDEX_FILE}`, patchPath]))) &&
      (await fits(ancestor));
    const run = hasAncestor ? ancestor : today;
    if (!hasAncestor && !(await fits(today)) && (await fits(today, "--reverse")))
      await run([...apply, "--reverse", patchPath]);
    const base = await writeTree(run);
    await run([...apply, patchPath]);
    const pairs = await listPairs(run, base, []);
    await checkOut(run, sideOf(pairs, "after"), join(folder, "after"));
    await run(["read-tree", base]);
    await checkOut(run, sideOf(pairs, "before"), join(folder, "before"));
    return readSides(folder, pairs.map(pathOf));
  });
}

/** `root` is the user's repository. */
export async function readChanges(patchPath: string, root: string, mayRun: MayRunPrograms): Promise<FileChange[]> {
  if (!existsSync(patchPath)) throw new Error(`The patch ${patchPath} is gone. Run its child again.`);
  return readStoredChanges(patchPath) ?? deriveChanges(patchPath, root, mayRun);
}
