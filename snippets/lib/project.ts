// What the bundled snippets share. /cx does not look into folders, so this is not a snippet itself.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { normalize, sep } from "node:path";
import { screenFiles } from "../../src/git/secrets.ts";

const ATTACHED_BYTES = 40_000;
const OUTPUT_PART_CHARS = 6000;

/** Without `edit` and `write` a builder cannot work, so those are asked for even where the session lacks them. */
export const EDITING_TOOLS: string[] = [
  ...["read", "grep", "find", "ls"].filter((name) => name in tools),
  "edit",
  "write",
];

/** Fails with one plain line. An error without a stack shows no excerpt. */
export function refuse(message: string): never {
  throw Object.assign(new Error(message), { stack: "" });
}

/** What git prints, or undefined if it fails. */
export function askGit(...words: string[]): string | undefined {
  const { status, stdout } = spawnSync("git", words, { encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}

export function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}

/** As much of a pattern as exists is a path, so that the brackets of `app/[id]/*.ts` mean themselves. */
function patternFor(path: string): string {
  const parts = path.split(sep);
  const literal = parts.findLastIndex((_, index) => existsSync(parts.slice(0, index + 1).join(sep) || sep)) + 1;
  const escaped = parts.map((part, index) => (index < literal ? part.replace(/[*?[\]{}!\\]/g, "\\$&") : part));
  return [...escaped, ...(literal === parts.length ? ["**"] : [])]
    .filter((part, index) => part !== "." && (part !== "" || index === 0))
    .join("/");
}

/** The files that a file, a folder or a glob stands for. Only a file that is named itself may be a secret. */
export async function filesFor(typed: string): Promise<{ files: string[]; leftOut: string[] }> {
  // Pi's file picker puts `@` in front.
  const path = normalize(existsSync(typed) ? typed : typed.replace(/^@/, "").replace(/^~(?=\/|$)/, homedir));
  if (isFile(path)) return { files: [path], leftOut: [] };
  const { kept, leftOut } = await screenFiles(process.cwd(), (await glob(patternFor(path))).filter(isFile));
  const named = leftOut.map(({ path, why }) => `${path} (${why})`);
  if (kept.length > 0) return { files: kept, leftOut: named };
  if (named.length > 0) refuse(`Every file of ${typed} is left out unless you name it: ${named.join(", ")}.`);
  return refuse(`No file matches ${typed}. Files that git ignores count only if you name each one.`);
}

/** A small file goes into the first message, which saves the child a turn. It reads a large one itself. */
export function attached(path: string): string[] {
  if (/\.(png|jpe?g|gif|webp)$/i.test(path)) return [path];
  return statSync(path).size <= ATTACHED_BYTES && !readFileSync(path).includes(0) ? [path] : [];
}

/** Of long output: its start, its end, and the lines between them that tell of a failure. */
function shorten(output: string): string {
  if (output.length <= 3 * OUTPUT_PART_CHARS) return output;
  const middle = output.slice(OUTPUT_PART_CHARS, -OUTPUT_PART_CHARS).split("\n");
  const failures = middle
    .filter((line) => /\b(error|fail(ed|ure|s)?|not ok|exception|panic(ked)?)\b|Error\b|[✗✖×]/i.test(line))
    .join("\n");
  const cut = `[… ${middle.length} lines are cut here${failures && ", apart from these"} …]`;
  const kept = failures && `${failures.slice(0, OUTPUT_PART_CHARS)}\n[…]\n`;
  return `${output.slice(0, OUTPUT_PART_CHARS)}\n${cut}\n${kept}${output.slice(-OUTPUT_PART_CHARS)}`;
}

/** Runs a command through the session's shell, so that its guards see it and its redactors the output. */
export async function check(command: string): Promise<{ passed: boolean; unknown: boolean; output: string }> {
  let status: number | null;
  let output: string;
  if ("bash" in tools) {
    // An extension's shell gives plain text, and rejects when the command fails.
    const result = await tools.bash({ command }).catch((error: Error) => {
      const code = /Command exited with code (\d+)\s*$/.exec(error.message)?.[1];
      return code
        ? { output: error.message, exit_code: Number(code) }
        : refuse(`The check could not be run: ${error.message}`);
    });
    [status, output] = typeof result === "string" ? [0, result] : [result.exit_code, result.output];
  } else {
    const run = spawnSync(command, { shell: true, encoding: "utf8", maxBuffer: 2 ** 28 });
    if (run.error) throw run.error;
    [status, output] = [run.status, run.stdout + run.stderr];
  }
  return { passed: status === 0, unknown: status === 127, output: shorten(output.trim()) };
}
