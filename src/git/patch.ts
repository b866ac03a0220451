// A patch is a file that `git apply` accepts. Beside it, each changed file is stored whole, as it was on disk before
// and after, which is what a three-way merge needs.
import { existsSync, readFileSync } from "node:fs";
import { chmod, rename } from "node:fs/promises";
import { join } from "node:path";
import { makeFolder, readJson, sha256, writeWhole } from "../base/files.ts";
import { readVersion, removeAll, type Version } from "./disk.ts";
import { findRepository, type Git, joinNames, line, listRepository, type Repository } from "./git.ts";
import { type MayRunPrograms, programSettings, trustPrograms } from "./programs.ts";
import {
  checkOut,
  type Entry,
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

/** Writes how the index differs from `base`. */
export async function writeDiff(run: Git, base: string, patchPath: string): Promise<void> {
  const draft = patchPath + DRAFT;
  writeWhole(draft, "");
  await run(["diff-index", "--cached", "--patch", "--binary", "--full-index", `--output=${draft}`, base, "--"]);
  await chmod(draft, 0o600);
  await rename(draft, patchPath);
}

/** `git apply` runs a file's filters around the change, so the patch has to hold what those filters store. */
async function asGitStores(origin: Repository, trusted: boolean, gitDir: string, entries: Entry[], folder: string) {
  const input = joinNames(entries.filter(({ mode }) => mode !== "120000").map(({ path }) => path));
  const answer = await origin.run(["check-attr", "-z", "--stdin", "filter", "ident", "working-tree-encoding"], {
    input,
  });
  // Git LFS would store the content in the user's repository, and leave only a pointer for the patch.
  const converted = new Set(
    [...answer.toString().matchAll(/([^\0]*)\0[^\0]*\0([^\0]*)\0/g)]
      .filter(([, , value = ""]) => !["unspecified", "unset", "lfs"].includes(value))
      .map(([, path]) => path),
  );
  if (converted.size === 0) return entries;
  const env = { ...(await programSettings(origin, trusted)), GIT_OBJECT_DIRECTORY: join(gitDir, "objects") };
  const stored: Entry[] = [];
  for (const entry of entries) {
    const args = ["hash-object", "-w", `--path=${entry.path}`, "--", join(folder, entry.path)];
    // What a filter turns down stays as it is. Merging does not depend on it.
    const id = converted.has(entry.path) ? await origin.run(args, { env }).then(line, () => entry.id) : entry.id;
    stored.push({ ...entry, id });
  }
  return stored;
}

/** Saves `pairs`, whose objects are in the raw repository `gitDir`, as a patch for the repository at `root`. */
export async function savePatch(patchPath: string, gitDir: string, pairs: Pair[], root: string, trusted: boolean) {
  const versions = patchPath + VERSIONS;
  const origin = await findRepository(root);
  await removeAll(versions);
  makeFolder(versions);
  const saveSide = async (run: Git, side: keyof Pair): Promise<void> => {
    const entries = sideOf(pairs, side);
    await stageEntries(run, entries);
    await checkOut(run, entries, join(versions, side));
    const stored = origin ? await asGitStores(origin, trusted, gitDir, entries, join(versions, side)) : entries;
    if (stored !== entries) await stageEntries(run, stored);
  };
  const base = await withIndex(gitDir, versions, (run) => saveSide(run, "before").then(() => writeTree(run)));
  await withIndex(gitDir, versions, (run) => saveSide(run, "after").then(() => writeDiff(run, base, patchPath)));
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
  const trusted = await trustPrograms(repository, mayRun);
  return withScratchIndex(repository, await listRepository(repository), trusted, async (today, folder) => {
    const apply = ["apply", "--cached", "--whitespace=nowarn", "--no-ignore-whitespace"];
    const env = { GIT_INDEX_FILE: join(folder, "ancestor") };
    const ancestor: Git = (args, options) => today(args, { ...options, env });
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
