import { execFile } from "node:child_process";
import { copyFile, mkdtemp, rm, stat, utimes } from "node:fs/promises";
import { devNull, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { hasCode, unlessMissing } from "../api/errors.ts";

/** The user's diff settings must not change a patch, and no diff program of theirs should run. */
export const PLAIN_DIFF = [
  "diff",
  "--no-color",
  "--no-ext-diff",
  "--no-textconv",
  "--no-relative",
  "--ignore-submodules=dirty",
  "--src-prefix=a/",
  "--dst-prefix=b/",
  "-U3",
];

/** Hooks and monitors are programs, which a model with no shell must not be able to start. */
const QUIET = [
  "-c",
  `core.hooksPath=${devNull}`,
  "-c",
  "core.fsmonitor=false",
  "-c",
  "core.splitIndex=false",
  "-c",
  "core.quotePath=false",
];

/** Set when Pi runs inside a git hook; they would aim every command at the user's index. */
const INHERITED = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };

interface GitOptions {
  env?: Record<string, string>;
  /** Output past this is dropped instead of being an error. */
  maxBytes?: number;
}

export function git(cwd: string, args: string[], { env, maxBytes }: GitOptions = {}): Promise<string> {
  const options = {
    cwd,
    env: { ...process.env, ...INHERITED, LC_ALL: "C", ...env },
    maxBuffer: maxBytes ?? 2 ** 28,
    windowsHide: true,
  };
  return new Promise((done, fail) => {
    execFile("git", [...QUIET, ...args], options, (error, stdout, stderr) => {
      if (!error || (maxBytes && hasCode(error, "ERR_CHILD_PROCESS_STDIO_MAXBUFFER"))) done(stdout);
      else fail(new Error(`git ${args[0]} failed: ${stderr.trim() || error.message}`));
    });
  });
}

/**
 * Settings that switch off the repository's filters, which are programs too. Git LFS as it installs itself stays.
 * They go in the environment, since `-c` cannot carry every name.
 */
export async function withoutFilters(cwd: string): Promise<Record<string, string>> {
  const names = splitNames(await git(cwd, ["config", "--list", "-z"])).flatMap((setting) => {
    const [, name, command = ""] = /^filter\.(.+)\.(?:clean|smudge|process)\n([\s\S]*)$/.exec(setting) ?? [];
    return name === undefined || /^git-lfs [\w-]+( --skip)?( -- %f)?$/.test(command) ? [] : [name];
  });
  const keys = names.flatMap((name) =>
    ["clean", "smudge", "process", "required"].map((key) => `filter.${name}.${key}`),
  );
  const given = Number(process.env.GIT_CONFIG_COUNT ?? 0);
  const settings = keys.flatMap((key, index) => [
    [`GIT_CONFIG_KEY_${given + index}`, key],
    [`GIT_CONFIG_VALUE_${given + index}`, ""],
  ]);
  return { ...Object.fromEntries(settings), GIT_CONFIG_COUNT: `${given + keys.length}` };
}

export interface Repository {
  root: string;
  /** From the root to the directory that was asked about. */
  prefix: string;
  index: string;
  /** Absent before the first commit. */
  head?: string;
}

/** Undefined outside a repository. */
export async function findRepository(cwd: string): Promise<Repository | undefined> {
  try {
    const answer = await git(cwd, [
      "rev-parse",
      "--show-toplevel",
      "--show-prefix",
      "--git-path",
      "index",
      "--revs-only",
      "HEAD",
    ]);
    const [root = "", prefix = "", index = "", head] = answer.split("\n");
    return { root: resolve(root), prefix, index: resolve(cwd, index), head: head || undefined };
  } catch (error) {
    if ((error as Error).message.includes("not a git repository")) return undefined;
    throw error;
  }
}

type Git = (args: string[], maxBytes?: number) => Promise<string>;

/** Runs git commands against a copy of the index, so that the user's stays as it was. */
export async function withScratchIndex<T>(repository: Repository, work: (run: Git) => Promise<T>): Promise<T> {
  const unfiltered = await withoutFilters(repository.root);
  const folder = await mkdtemp(join(tmpdir(), "pi-codemode-index-"));
  const env = { ...unfiltered, GIT_INDEX_FILE: join(folder, "index") };
  try {
    const original = await stat(repository.index).catch(unlessMissing);
    if (original) {
      await copyFile(repository.index, env.GIT_INDEX_FILE);
      // Git rereads files as new as the index. With a fresh date it would miss an edit made just after `git add`.
      await utimes(env.GIT_INDEX_FILE, original.atime, new Date(original.mtimeMs - 1000));
    }
    return await work((args, maxBytes) => git(repository.root, args, { env, maxBytes }));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

export function splitNames(output: string): string[] {
  return output.split("\0").filter((name) => name !== "");
}

/** Untracked folders that are repositories of their own. Git would add a pointer to each, or fail. */
export async function nestedRepositories(run: Git): Promise<string[]> {
  return splitNames(await run(["ls-files", "-z", "--others", "--exclude-standard"])).filter((name) =>
    name.endsWith("/"),
  );
}

export async function addAll(run: Git, ...options: string[]): Promise<void> {
  const left = (await nestedRepositories(run)).map((folder) => `:(exclude,literal)${folder}`);
  await run(["add", "--all", ...options, "--", ...left]);
}
