import { execFile } from "node:child_process";
import { devNull } from "node:os";
import { resolve } from "node:path";
import { hasCode } from "../base/errors.ts";

/** The user's diff settings must not change a patch, and no diff program of theirs should run. */
export const PLAIN_DIFF = [
  "diff",
  "--no-color",
  "--no-ext-diff",
  "--no-textconv",
  "--no-relative",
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

export function splitNames(output: string): string[] {
  return output.split("\0").filter((name) => name !== "");
}
