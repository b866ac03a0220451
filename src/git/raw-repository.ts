// Repositories of our own. They borrow the user's objects, and record files byte for byte as they are on disk.
import { createHash, randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { devNull } from "node:os";
import { join } from "node:path";
import { makeFolder, writeWhole } from "../base/files.ts";
import { type Git, gitWith, joinNames, line, type Part, type Repository, splitNames } from "./git.ts";

/** Shuts out every setting of the user's. */
const NO_SETTINGS = {
  GIT_CONFIG_GLOBAL: devNull,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_CONFIG_COUNT: "0",
  GIT_ATTR_NOSYSTEM: "1",
};

export interface Entry {
  path: string;
  mode: string;
  id: string;
}

export function objectsOf({ commonDir }: Repository): string {
  return join(commonDir, "objects");
}

/** The object folders of `parts` that one repository can borrow from. */
export function lendersOf(parts: Part[], objectFormat: string): string[] {
  return parts.flatMap(({ repository }) => (repository.objectFormat === objectFormat ? objectsOf(repository) : []));
}

/** A string as git reads it in a settings file or a list of object folders. */
export function quoted(text: string): string {
  return `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}

/** Lets the object folder `objects` read from `lenders`. Git never writes or deletes there. */
export function borrow(objects: string, lenders: string[]): void {
  writeWhole(join(objects, "info/alternates"), lenders.map((path) => `${quoted(path)}\n`).join(""));
}

/** Written by hand, since `git init` would copy the user's hooks from their template. */
export function makeRepository(gitDir: string, objectFormat: string, lenders: string[], moreSettings = ""): void {
  const isSha1 = objectFormat === "sha1";
  const settings = [
    "[core]",
    `repositoryFormatVersion = ${isSha1 ? 0 : 1}`,
    `fileMode = ${process.platform !== "win32"}`,
    ...["bare", "autocrlf", "sparseCheckout", "ignoreStat", "ignoreCase"].map((name) => `${name} = false`),
    "symlinks = true",
    "fsmonitor =",
    "compression = 1",
    "[gc]\nauto = 0\n[maintenance]\nauto = false",
    isSha1 ? "" : `[extensions]\nobjectFormat = ${objectFormat}`,
    moreSettings,
  ];
  makeFolder(join(gitDir, "refs"));
  writeWhole(join(gitDir, "config"), `${settings.join("\n")}\n`);
  writeWhole(join(gitDir, "HEAD"), "ref: refs/heads/main\n");
  writeWhole(join(gitDir, "info/attributes"), "* -text -filter -ident !eol !working-tree-encoding !diff\n");
  borrow(join(gitDir, "objects"), lenders);
}

export function rawGit(gitDir: string, root: string, index = join(gitDir, "index")): Git {
  return gitWith(root, { ...NO_SETTINGS, GIT_DIR: gitDir, GIT_WORK_TREE: root, GIT_INDEX_FILE: index });
}

/** For commands that compare plain files in `folder`. */
export function gitWithoutRepository(folder: string): Git {
  return gitWith(folder, { ...NO_SETTINGS, GIT_DIR: join(folder, "none") });
}

/** Lends an empty index. */
export async function withIndex<T>(
  gitDir: string,
  root: string,
  work: (run: Git, index: string) => Promise<T>,
): Promise<T> {
  const index = join(gitDir, `index-${randomUUID()}`);
  try {
    return await work(rawGit(gitDir, root, index), index);
  } finally {
    await rm(index, { force: true });
  }
}

/** Runs a command that reads `names` from its input, unless there are none. */
async function feed(run: Git, args: string[], names: string[]): Promise<void> {
  if (names.length > 0) await run(args, { input: joinNames(names) });
}

/** Takes `gone` out of the index, and puts `files` in as they are on disk. */
export async function stage(run: Git, files: string[], gone: string[] = []): Promise<void> {
  const update = ["update-index", "-z", "--ignore-skip-worktree-entries"];
  await feed(run, [...update, "--force-remove", "--stdin"], gone);
  await feed(run, [...update, "--add", "--remove", "--replace", "--stdin"], files);
}

export function stageEntries(run: Git, entries: Entry[]): Promise<void> {
  const lines = entries.map(({ mode, id, path }) => `${mode} ${id}\t${path}`);
  return feed(run, ["update-index", "-z", "--index-info"], lines);
}

export async function listIndex(run: Git): Promise<Entry[]> {
  return splitNames(await run(["ls-files", "-z", "--stage"])).map((entry) => {
    const [mode = "", id = ""] = entry.split(" ", 2);
    return { mode, id, path: entry.slice(entry.indexOf("\t") + 1) };
  });
}

/** Stores `files` as they are on disk. */
export function record(gitDir: string, root: string, files: string[]): Promise<Entry[]> {
  return withIndex(gitDir, root, async (run) => {
    await stage(run, files);
    return listIndex(run);
  });
}

export async function writeTree(run: Git): Promise<string> {
  return line(await run(["write-tree"]));
}

/** Every repository knows this tree without storing it. */
export function emptyTree(objectFormat: string): string {
  return createHash(objectFormat).update("tree 0\0").digest("hex");
}

export interface Pair {
  before?: Entry;
  after?: Entry;
}

/** How the index differs from the tree `base`, in the order of git's diff. */
export async function listPairs(run: Git, base: string, options: string[]): Promise<Pair[]> {
  const output = await run(["diff-index", "--cached", "--raw", "-z", "--no-abbrev", ...options, base, "--"]);
  const words = splitNames(output).reverse();
  const entry = (mode = "", id = "", path = ""): Entry | undefined => (Number(mode) ? { mode, id, path } : undefined);
  const pairs: Pair[] = [];
  for (let word = words.pop(); word; word = words.pop()) {
    const [oldMode, newMode, oldId, newId, status] = word.slice(1).split(" ");
    const from = words.pop();
    const to = status?.startsWith("R") ? words.pop() : from;
    pairs.push({ before: entry(oldMode, oldId, from), after: entry(newMode, newId, to) });
  }
  return pairs;
}

export function pathOf({ before, after }: Pair): string {
  return (after ?? before)?.path ?? "";
}

/** Writes files of the index into `folder`. */
export function checkOut(run: Git, entries: Entry[], folder: string): Promise<void> {
  const paths = entries.map(({ path }) => path);
  return feed(run, ["checkout-index", "--force", `--prefix=${folder}/`, "-z", "--stdin"], paths);
}
