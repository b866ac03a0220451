import { LEAST_UPPER_BOUND, originalPositionFor, TraceMap } from "@jridgewell/trace-mapping";
import { clip } from "../base/text.ts";
import { LIMITS } from "../config/limits.ts";
import { PROGRAM_FILE, type Thrown } from "../engine/protocol.ts";
import type { Compiled } from "./compiled.ts";
import { nameCallee } from "./name-callee.ts";

export interface Explained {
  message: string;
  line?: number;
  /** The lines around `line`, numbered. */
  excerpt?: string;
  stack?: string;
}

interface Position {
  line: number;
  column: number;
}

export function explainLine(message: string, line: number | undefined, source: string): Explained {
  const lines = source.split(/\r?\n/);
  if (line === undefined) return { message };
  const at = Math.min(line, lines.length);
  const first = Math.max(1, at - 1);
  const shown = lines.slice(first - 1, at + 1).map((text, offset) => {
    const number = first + offset;
    return `${number === at ? ">" : " "} ${String(number).padStart(String(at + 1).length)} | ${clip(text, 200)}`;
  });
  return { message, line: at, excerpt: shown.join("\n") };
}

/** Returns a function that finds where a position in the program was before `carryScope` edited it. */
function positionsBeforeEdits({ edited }: Compiled): (position: Position) => Position {
  if (!edited) return (position) => position;
  const map = new TraceMap(edited.generateMap({ hires: "boundary" }).toString());
  const lines = edited.toString().split("\n");
  return ({ line, column: bytes }) => {
    // QuickJS counts columns in bytes.
    const column = Buffer.from(lines[line - 1] ?? "").toString("utf8", 0, bytes).length;
    return { line, column: originalPositionFor(map, { line, column }).column ?? 0 };
  };
}

/** Adds to QuickJS's bare "not a function" what it was that the snippet called. */
function completeMessage({ message, stack }: Thrown, script: string, { line, column }: Position): string {
  if (!message.endsWith(": not a function")) return message;
  const [top = ""] = stack.split("\n");
  const builtIn = /^\s+at (\S+) \(native\)/.exec(top)?.[1];
  const offset = script.split("\n", line - 1).reduce((sum, text) => sum + text.length + 1, column);
  const callee = top.includes(PROGRAM_FILE) ? nameCallee(script, offset) : builtIn && `the callback of ${builtIn}`;
  return callee ? `${message.slice(0, -"not a function".length)}${callee} is not a function` : message;
}

/** Describes an error by the snippet's own lines, and leaves out the stack frames of the guest and of Node. */
export function explainThrown(thrown: Thrown, compiled: Compiled, source: string, name: string): Explained {
  const map = compiled.sourceMap ? new TraceMap(compiled.sourceMap) : undefined;
  const undoEdits = positionsBeforeEdits(compiled);
  const frames: string[] = [];
  let own: number | undefined;
  let message = String(thrown.message);
  for (const frame of String(thrown.stack).split("\n")) {
    const place = /^\s+at (?:async )?(?:(\S+) .*?\()?(.*?):(\d+):(\d+)\)?$/.exec(frame.slice(0, 1000));
    if (!place?.[2]?.endsWith(compiled.fileName)) continue;
    const generated = undoEdits({ line: Number(place[3]), column: Math.max(0, Number(place[4]) - 1) });
    let original = map ? originalPositionFor(map, generated) : { source: PROGRAM_FILE, line: generated.line };
    if (map && original.line === null) original = originalPositionFor(map, { ...generated, bias: LEAST_UPPER_BOUND });
    if (original.line === null) continue;
    const isOwn = original.source?.includes(PROGRAM_FILE);
    if (own === undefined && compiled.edited) {
      message = completeMessage({ message, stack: String(thrown.stack) }, compiled.edited.original, generated);
    }
    if (isOwn) own ??= original.line;
    const where = `${isOwn ? name : original.source}:${original.line}`;
    frames.push(
      place[1] && !/anonymous|_default$|^default$/.test(place[1]) ? `at ${place[1]} (${where})` : `at ${where}`,
    );
  }
  const stack = frames.length > 1 || own === undefined ? clip(frames.join("\n"), LIMITS.stackBytes) : "";
  return { ...explainLine(message, own, source), ...(stack ? { stack } : {}) };
}
