// What the bundled snippets share. /cx does not look into folders, so this is not a snippet itself.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, matchesGlob, normalize } from "node:path";

const INLINE_BYTES = 40_000;

export const EDITING_TOOLS: string[] = ["read", "grep", "find", "ls", "edit", "write"];

/** Fails with one plain line. An error without a stack shows no excerpt. */
export function refuse(message: string): never {
  throw Object.assign(new Error(message), { stack: "" });
}

export function git(...words: string[]): string {
  const { status, stdout, stderr, error } = spawnSync("git", words, { encoding: "utf8", maxBuffer: 2 ** 28 });
  return status === 0 ? stdout : refuse(`git: ${error?.message ?? stderr.trim()}`);
}

export function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}

function walk(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !name.startsWith(".") && name !== "node_modules")
    .flatMap((entry) => (entry.isDirectory() ? walk(join(folder, entry.name)) : [join(folder, entry.name)]));
}

/** The files under a folder, without those that git ignores. */
function filesUnder(folder: string): string[] {
  const listed = spawnSync("git", ["ls-files", "-zco", "--exclude-standard"], {
    cwd: folder,
    encoding: "utf8",
    maxBuffer: 2 ** 28,
  });
  const files = listed.status === 0 ? listed.stdout.split("\0").map((file) => join(folder, file)) : walk(folder);
  return [...new Set(files)].filter(isFile).sort();
}

/** The files that a file, a folder or a glob stands for. Pi's file picker puts `@` in front. */
export function filesFor(typed: string): string[] {
  const path = normalize(existsSync(typed) ? typed : typed.replace(/^@/, "").replace(/^~(?=\/|$)/, homedir));
  if (isFile(path)) return [path];
  if (existsSync(path)) return filesUnder(path);
  const folder = dirname(path.replace(/[*?[{].*/, "x"));
  const files = existsSync(folder) ? filesUnder(folder).filter((file) => matchesGlob(file, path)) : [];
  return files.length > 0 ? files : refuse(`No file matches ${typed}.`);
}

/** Puts a small text file into the prompt, which saves the child a turn. */
export function showFile(path: string): string {
  const content = statSync(path).size <= INLINE_BYTES ? readFileSync(path, "utf8") : "\0";
  return content.includes("\0") ? `Read the file ${path}.` : `The file ${path}:\n\n${content}`;
}

/** Runs a shell command, and keeps the end of what it printed. */
export function check(command: string): { passed: boolean; unknown: boolean; output: string } {
  const { status, stdout, stderr, error } = spawnSync(command, { shell: true, encoding: "utf8", maxBuffer: 2 ** 28 });
  if (error) throw error;
  return { passed: status === 0, unknown: status === 127, output: (stdout.slice(-6000) + stderr.slice(-6000)).trim() };
}
