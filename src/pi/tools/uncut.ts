// Pi's file tools stop at 50 KB, and have no option to go on. These give the same lines in the same form, but all of them.

import { spawn } from "node:child_process";
import { createReadStream, existsSync, readFileSync, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, delimiter, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import type { AgentTool, AgentToolResult } from "@mariozechner/pi-agent-core";
import * as agent from "@mariozechner/pi-coding-agent";
import { release } from "../release/chosen.ts";
import { tooLarge, WHOLE_BYTES } from "./notices.ts";
import { type Args, targetOf } from "./paths.ts";

type Lister = (target: string, args: Args, signal: AbortSignal) => Promise<string[]>;

/** Collects the lines of one result, and throws once they are too many. */
class Lines {
  readonly all: string[] = [];
  #bytes = 0;

  add(line: string): void {
    this.#bytes += Buffer.byteLength(line) + 1;
    if (this.#bytes > WHOLE_BYTES) throw tooLarge("Narrow the search, or give it a limit.");
    this.all.push(line);
  }
}

function limitOf({ limit }: Args): number {
  return typeof limit === "number" ? Math.max(1, Math.floor(limit)) : Number.POSITIVE_INFINITY;
}

/** Runs a program from where Pi looks for it. Leaving the loop ends the program. */
async function* outputOf(
  names: [string, ...string[]],
  args: string[],
  options: { cwd?: string; signal: AbortSignal },
): AsyncGenerator<string> {
  const folders = [join(agent.getAgentDir(), "bin"), ...(process.env.PATH ?? "").split(delimiter)];
  const files = folders.flatMap((folder) => names.map((name) => join(folder, sep === "/" ? name : `${name}.exe`)));
  const program = files.find((file) => isAbsolute(file) && existsSync(file));
  if (!program) throw new Error(`${names[0]} is not installed.`);
  const child = spawn(program, args, { ...options, stdio: ["ignore", "pipe", "pipe"], windowsHide: true });
  let complaint = "";
  child.stderr.on("data", (chunk) => {
    complaint = (complaint + chunk).slice(0, 2000);
  });
  const ended = new Promise<Error | number | null>((done) => child.on("error", done).on("close", done));
  try {
    // `readline` would also end a line at U+2028, which may be in the middle of a hit.
    let partial = "";
    for await (const chunk of child.stdout.setEncoding("utf8") as AsyncIterable<string>) {
      const lines = chunk.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() as string;
      yield* lines;
    }
    const end = await ended;
    if (end instanceof Error) throw end;
    // To ripgrep, 1 means that nothing matched.
    if (end !== 0 && !(end === 1 && names[0] === "rg"))
      throw new Error(complaint.trim() || `${names[0]} ended with ${end}`);
  } finally {
    child.kill();
  }
}

function ripgrepText(field: { text?: string; bytes?: string }): string {
  return field.text ?? Buffer.from(field.bytes ?? "", "base64").toString();
}

const grep: Lister = async (target, args, signal) => {
  const isFolder = statSync(target).isDirectory();
  const context = Math.max(0, Math.floor(Number(args.context ?? 0)));
  const cwd = isFolder && release.anchorsPatterns ? target : undefined;
  const flags = ["--no-config", "--json", "--hidden", "--sort=path", `--context=${context}`];
  if (args.ignoreCase) flags.push("--ignore-case");
  if (args.literal) flags.push("--fixed-strings");
  if (args.glob) flags.push(`--glob=${String(args.glob).replace(/^(!?)(\.\/)+/, "$1")}`);
  const lines = new Lines();
  let left = limitOf(args);
  let lastHit = 0;
  for await (const json of outputOf(["rg"], [...flags, "--", String(args.pattern), cwd ? "." : target], {
    cwd,
    signal,
  })) {
    const { type, data } = JSON.parse(json);
    const isLine = type === "match" || type === "context";
    // After the last hit that was asked for, only its own context follows.
    if (left === 0 && (!isLine || data.line_number > lastHit + context)) break;
    if (!isLine) continue;
    const isHit = type === "match" && left > 0;
    if (isHit) [left, lastHit] = [left - 1, data.line_number];
    const file = isFolder ? relative(target, resolve(target, ripgrepText(data.path))) : basename(target);
    const mark = isHit ? ":" : "-";
    const text = ripgrepText(data.lines).replace(/\r?\n?$/, "");
    lines.add(`${file.replaceAll(sep, "/")}${mark}${data.line_number}${mark} ${text}`);
  }
  return lines.all;
};

function isInRepository(folder: string): boolean {
  return existsSync(join(folder, ".git")) || (dirname(folder) !== folder && isInRepository(dirname(folder)));
}

const find: Lister = async (target, args, signal) => {
  let pattern = String(args.pattern).replace(/^(\.\/)+/, "");
  const flags = ["--glob", "--hidden", "--color=never"];
  if (!isInRepository(target)) flags.push("--no-require-git");
  if (pattern.includes("/")) flags.push("--full-path");
  if (pattern.includes("/") && !isAbsolute(pattern)) {
    // fd ignores case if the pattern has no capitals, and those of the folder must not count.
    if (pattern === pattern.toLowerCase()) flags.push("--ignore-case");
    const root = target.replaceAll(sep, "/").replace(/\/$/, "");
    pattern = `${release.anchorsPatterns ? root.replace(/[\\*?[\]{}]/g, "\\$&") : "**"}/${pattern}`;
  }
  const lines = new Lines();
  for await (const path of outputOf(["fd", "fdfind"], [...flags, "--", pattern, target], { signal }))
    lines.add(relative(target, path).replaceAll(sep, "/") + (/[\\/]$/.test(path) ? "/" : ""));
  return lines.all.sort().slice(0, limitOf(args));
};

const ls: Lister = async (target, args) => {
  const entries = await readdir(target, { withFileTypes: true });
  entries.sort((a, b) => a.name.toLowerCase().localeCompare(b.name.toLowerCase()));
  const names = entries.flatMap((entry) => {
    const path = join(target, entry.name);
    if (entry.isSymbolicLink() && !existsSync(path)) return [];
    return entry.name + ((entry.isSymbolicLink() ? statSync(path) : entry).isDirectory() ? "/" : "");
  });
  return names.slice(0, limitOf(args));
};

/** Streams the file, so that a part of one that is too large can still be read. */
async function read(target: string, args: Args, signal: AbortSignal): Promise<string> {
  const first = Math.max(1, Math.floor(Number(args.offset ?? 1)));
  const last = first + limitOf(args) - 1;
  const kept: Buffer[] = [];
  let [line, bytes] = [1, 0];
  for await (const chunk of createReadStream(target, { signal }) as AsyncIterable<Buffer>) {
    let [from, to] = [line < first ? chunk.length : 0, chunk.length];
    for (let at = chunk.indexOf(10); at >= 0 && line <= last; at = chunk.indexOf(10, at + 1)) {
      if (++line === first) from = at + 1;
      if (line > last) to = at;
    }
    if (to > from) kept.push(chunk.subarray(from, to));
    bytes += to - from;
    if (bytes > WHOLE_BYTES) throw tooLarge("Read it in parts, with offset and limit.");
    if (line > last) break;
  }
  return Buffer.concat(kept).toString();
}

const LISTERS: Record<string, Lister> = { grep, find, ls };

/** Whether Pi's own tool may give less for this call than was asked for, or give it in no fixed order. */
export function mayBeCut(name: string, args: Args, cwd: string): boolean {
  if (name !== "read") return Object.hasOwn(LISTERS, name);
  const path = targetOf(name, args, cwd) as string;
  try {
    const stats = statSync(path);
    if (!stats.isFile() || stats.size < agent.DEFAULT_MAX_LINES) return false;
    return (
      stats.size > agent.DEFAULT_MAX_BYTES || readFileSync(path, "latin1").split("\n").length > agent.DEFAULT_MAX_LINES
    );
  } catch {
    // Pi's tool says what is wrong with the path.
    return false;
  }
}

/** Pi's `read`, `grep`, `find` or `ls`, with all of its output. */
export function uncut(tool: AgentTool, cwd: string): AgentTool {
  const execute: AgentTool["execute"] = async (...call) => {
    const args = call[1] as Args;
    const signal = call[2] as AbortSignal;
    const target = targetOf(tool.name, args, cwd) as string;
    const result = (text: string): AgentToolResult<unknown> => ({
      content: [{ type: "text", text }],
      details: undefined,
    });
    const list = LISTERS[tool.name];
    if (!list) {
      // Pi's tool knows which files are images.
      const own = await tool.execute(...call);
      const isImage = own.content.some((block) => block.type === "image" || block.text.startsWith("Read image file "));
      return isImage && !own.details?.truncation ? own : result(await read(target, args, signal));
    }
    const lines = await list(target, args, signal).catch(async (error) => {
      // Pi's tool either fails in its own words, or fetches the program that was missing.
      await tool.execute(...call);
      if (!String(error).endsWith("is not installed.")) throw error;
      return list(target, args, signal);
    });
    return result(lines.join("\n"));
  };
  return { ...tool, execute };
}
