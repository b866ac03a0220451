import { spawn } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { devNull } from "node:os";
import { dirname, join, resolve } from "node:path";
import { hasCode } from "../base/errors.ts";
import { filesOnDisk } from "./disk.ts";

/** The oldest that the tests have passed with. Before 2.32 the environment cannot shut out the user's settings. */
const OLDEST_GIT = "2.33";

/** These aim git at one repository from any folder. Git sets some of them for its hooks, and Pi may run in one. */
export const REPOSITORY_VARIABLES: string[] = [
  "GIT_DIR",
  "GIT_WORK_TREE",
  "GIT_IMPLICIT_WORK_TREE",
  "GIT_COMMON_DIR",
  "GIT_INDEX_FILE",
  "GIT_OBJECT_DIRECTORY",
  "GIT_ALTERNATE_OBJECT_DIRECTORIES",
  "GIT_QUARANTINE_PATH",
  "GIT_CONFIG",
  "GIT_CONFIG_PARAMETERS",
  "GIT_GRAFT_FILE",
  "GIT_SHALLOW_FILE",
  "GIT_NAMESPACE",
  "GIT_PREFIX",
  "GIT_REPLACE_REF_BASE",
  "GIT_ATTR_SOURCE",
];

/** Of git's variables, our commands inherit only those that say where git, its settings and its search end are. */
const INHERITED = /^(?!GIT_)|^GIT_(EXEC_PATH|CEILING_|DISCOVERY_|SSH|CONFIG_(?!PARAMETERS))/;

const SETTINGS = [
  // Hooks and monitors are programs, which a model with no shell must not be able to start.
  `core.hooksPath=${devNull}`,
  "core.fsmonitor=",
  "core.splitIndex=false",
  "core.quotePath=false",
  "core.safecrlf=false",
  "core.bigFileThreshold=16m",
].flatMap((setting) => ["-c", setting]);

export interface GitOptions {
  env?: Record<string, string>;
  input?: string | Buffer;
  /** Tells which exit codes besides 0 are answers. */
  accepts?(code: number): boolean;
  /** Takes the output as it comes, so that none of it is held. Must not throw. */
  take?(chunk: Buffer): void;
}

/** Git, aimed at one repository. */
export type Git = (args: string[], options?: GitOptions) => Promise<Buffer>;

export function git(cwd: string, args: string[], { env, input, accepts, take }: GitOptions = {}): Promise<Buffer> {
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)));
  return new Promise((done, fail) => {
    const child = spawn("git", [...SETTINGS, ...args], {
      cwd,
      env: { ...inherited, LC_ALL: "C", GIT_OPTIONAL_LOCKS: "0", ...env },
      windowsHide: true,
    });
    const chunks: Buffer[] = [];
    let complaint = "";
    child.on("error", fail);
    child.stdout.on("data", take ?? ((chunk) => chunks.push(chunk)));
    child.stderr.on("data", (chunk) => {
      complaint = (complaint + chunk).slice(-4000);
    });
    // A git that stops reading has ended, and its exit code says why.
    child.stdin.on("error", () => {}).end(input);
    child.on("close", (code, signal) => {
      if (code === 0 || (code !== null && accepts?.(code))) done(Buffer.concat(chunks));
      else fail(new Error(`git ${args[0]} failed: ${complaint.trim() || `it ended with ${code ?? signal}`}`));
    });
  });
}

export function withEnv(run: Git, env: Record<string, string>): Git {
  return (args, options) => run(args, { ...options, env: { ...env, ...options?.env } });
}

export function gitWith(cwd: string, env: Record<string, string>): Git {
  return withEnv((args, options) => git(cwd, args, options), env);
}

/** For commands whose exit code 1 means "no" or "none". */
export const MAY_SAY_NO: GitOptions = { accepts: (code) => code === 1 };

export function line(output: Buffer): string {
  return output.toString().replace(/\n$/, "");
}

export function splitNames(output: Buffer): string[] {
  return output
    .toString()
    .split("\0")
    .filter((name) => name !== "");
}

export function joinNames(names: string[]): string {
  return names.map((name) => `${name}\0`).join("");
}

export interface Repository {
  root: string;
  /** From the root to the directory that was asked about. */
  prefix: string;
  gitDir: string;
  /** Holds the objects, refs and settings. It differs from `gitDir` in a linked worktree. */
  commonDir: string;
  objectFormat: string;
  /** Absent before the first commit. */
  head?: string;
  run: Git;
}

function hasGitFolder(folder: string): boolean {
  return existsSync(join(folder, ".git")) || (dirname(folder) !== folder && hasGitFolder(dirname(folder)));
}

let checkedPath: string | undefined;

async function checkVersion(cwd: string): Promise<void> {
  if (checkedPath === (process.env.PATH ?? "")) return;
  const version = /\d+\.\d+/.exec(line(await git(cwd, ["version"])))?.[0] ?? "0";
  if (version.localeCompare(OLDEST_GIT, "en", { numeric: true }) < 0)
    throw new Error(`This needs git ${OLDEST_GIT} or later, and the one on PATH is ${version}. Install a newer git.`);
  checkedPath = process.env.PATH ?? "";
}

/** Undefined outside a repository. */
export async function findRepository(cwd: string): Promise<Repository | undefined> {
  if (!existsSync(cwd) || !hasGitFolder(realpathSync(cwd))) return undefined;
  const questions = ["--show-toplevel", "--show-prefix", "--absolute-git-dir", "--git-common-dir"];
  const args = ["rev-parse", "--path-format=absolute", ...questions, "--show-object-format", "--revs-only", "HEAD"];
  const answer = await git(cwd, args).catch((error: Error) => {
    if (error.message.includes("not a git repository")) return undefined;
    if (!hasCode(error, "ENOENT")) throw error;
    throw new Error(`There is no git on PATH. Install git ${OLDEST_GIT} or later.`);
  });
  if (!answer) return undefined;
  await checkVersion(cwd);
  const [top = "", prefix = "", gitDir = "", commonDir = "", objectFormat = "", head] = line(answer).split("\n");
  const root = resolve(top);
  // With core.worktree set, git may not find the repository again from its own root.
  const run = gitWith(root, { GIT_DIR: gitDir, GIT_WORK_TREE: root });
  return { root, prefix, gitDir, commonDir, objectFormat, head, run };
}

export interface Listing {
  tracked: string[];
  untracked: string[];
  /** Tracked files that are allowed to be missing, as in a sparse checkout. */
  skipped: Set<string>;
  /** The commit of each submodule. */
  submodules: Map<string, string>;
  /** Untracked folders that are repositories of their own. */
  nested: string[];
}

/** Reads names only, so no filter runs. */
export async function listRepository({ run }: Repository): Promise<Listing> {
  const listing: Listing = { tracked: [], untracked: [], skipped: new Set(), submodules: new Map(), nested: [] };
  for (const entry of splitNames(await run(["ls-files", "-zt", "--stage", "--others", "--exclude-standard"]))) {
    const [, tag, mode, id = "", path = ""] = /^(\S) (?:(?<!\? )(\d+) (\w+) \d\t)?(.*)$/s.exec(entry) ?? [];
    if (tag === "?") listing[path.endsWith("/") ? "nested" : "untracked"].push(path);
    else if (mode === "160000") listing.submodules.set(path, id);
    // A file with a merge conflict has several entries.
    else if (listing.tracked.at(-1) !== path) listing.tracked.push(path);
    if (tag === "S") listing.skipped.add(path);
  }
  return listing;
}

/** The repository, or one of its submodules. */
export interface Part {
  /** From the outermost root: empty, or with a slash at its end. */
  at: string;
  repository: Repository;
  listing: Listing;
  /** The files and links that are on disk and not ignored, from the outermost root. */
  files: string[];
}

/** The repository and its checked-out submodules, each before those inside it. */
export async function listParts(repository: Repository, at = ""): Promise<[Part, ...Part[]]> {
  const listing = await listRepository(repository);
  const files = await filesOnDisk(repository.root, [...listing.tracked, ...listing.untracked]);
  const parts: [Part, ...Part[]] = [{ at, repository, listing, files: files.map((path) => at + path) }];
  for (const path of listing.submodules.keys()) {
    const root = join(repository.root, path);
    const inner = existsSync(join(root, ".git")) ? await findRepository(root) : undefined;
    if (inner?.root === root) parts.push(...(await listParts(inner, `${at}${path}/`)));
  }
  return parts;
}

/** The innermost part that holds `path`. */
export function partOf<T extends { at: string }>(parts: T[], path: string): T | undefined {
  return parts.findLast(({ at }) => path.startsWith(at));
}

/** Every file of the repository and its submodules that is not ignored, as absolute paths. Undefined outside one. */
export async function listFiles(cwd: string): Promise<string[] | undefined> {
  const repository = await findRepository(cwd);
  if (!repository) return undefined;
  return (await listParts(repository)).flatMap(({ files }) => files.map((path) => join(repository.root, path))).sort();
}
