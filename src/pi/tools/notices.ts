// Pi's tools write for a model's eyes: they cut their output and add a notice. Code must get neither.
import { failedCall, type ToolOutcome, textOf } from "../../ports.ts";
import type { Args } from "./paths.ts";

/** The most that one call gives a snippet. */
export const WHOLE_BYTES = 32 * 2 ** 20;

const NOTHING_FOUND = ["No matches found", "No files found matching pattern", "(empty directory)"];
const SEARCH_NOTICE = /\n\n\[((?:[\d.]+\w*(?: \w+)? limit reached|Some lines truncated)[^\n]*)\]$/;
const READ_NOTICE =
  /\n\n\[(?:Showing lines \d+-(\d+) of [^\n]*|\d+ more lines in file)\. Use offset=\d+ to continue\.\]$/;
const LONG_LINE_NOTICE = /^\[Line \d+ is [\d.]+\w+, exceeds [^\n]*\]$/;
export const SHELL_NOTICE =
  /\n\n\[Showing (?:last|lines) [^\n]*[Ff]ull output: [^\n]*\](?=(?:\n\nCommand exited with code \d+)?$)/;

export function tooLarge(remedy: string): Error {
  return new Error(`The result is over the ${WHOLE_BYTES / 2 ** 20} MiB that one call may give. ${remedy}`);
}

export function hitsOf(output: string): { lines: string[]; cut: boolean } {
  const notice = SEARCH_NOTICE.exec(output);
  const lines = NOTHING_FOUND.includes(output) ? [] : output.slice(0, notice?.index).split("\n").filter(Boolean);
  return { lines, cut: notice?.[1]?.includes("limit reached") === true };
}

function withText(outcome: ToolOutcome, text: string): ToolOutcome {
  return { ...outcome, content: [{ type: "text", text }], structured: undefined };
}

/** Orders files by name, and leaves each file's lines as they are. */
function byFile(lines: string[]): string[] {
  const keyed = lines.map((line) => ({ line, file: /^(.*?)([:-])\d+\2 /.exec(line)?.[1] ?? line }));
  return keyed.sort((a, b) => Number(a.file > b.file) - Number(a.file < b.file)).map(({ line }) => line);
}

/** An extension's search cannot be made to give more than it does. If it is built on Pi's, its notices are known. */
export async function searchAsData(
  name: string,
  args: Args,
  call: (args: Args) => Promise<ToolOutcome>,
): Promise<ToolOutcome> {
  const isCutByCount = (text: string): boolean => /^\d+ \w+ limit reached/.test(SEARCH_NOTICE.exec(text)?.[1] ?? "");
  let outcome = await call(args);
  if (!args.limit && isCutByCount(textOf(outcome.content))) outcome = await call({ ...args, limit: 1_000_000 });
  if (outcome.isError || outcome.denied || outcome.structured !== undefined) return outcome;
  const text = textOf(outcome.content);
  const notice = SEARCH_NOTICE.exec(text)?.[1] ?? "";
  if (/B limit reached|truncated/.test(notice) || (!args.limit && isCutByCount(text)))
    return failedCall(`An extension provides ${name} here, and it cut the result (${notice}). Search less at a time.`);
  const { lines } = hitsOf(text);
  const hasKnownForm = name === "find" || (name === "grep" && lines.every((line) => /([:-])\d+\1 /.test(line)));
  if (hasKnownForm) return withText(outcome, byFile(lines).join("\n"));
  return notice || lines.length === 0 ? withText(outcome, lines.join("\n")) : outcome;
}

/** Follows `read`'s notices from page to page. */
export async function readAsData(args: Args, call: (args: Args) => Promise<ToolOutcome>): Promise<ToolOutcome> {
  const first = Math.max(1, Number(args.offset) || 1);
  const pages: string[] = [];
  for (let page = args, bytes = 0, next = first; bytes <= WHOLE_BYTES; ) {
    const outcome = await call(page);
    if (outcome.isError || outcome.denied) return outcome;
    const text = textOf(outcome.content);
    if (LONG_LINE_NOTICE.test(text)) return failedCall(`This session's read tool cannot give the whole file. ${text}`);
    const notice = READ_NOTICE.exec(text);
    if (!notice && pages.length === 0) return outcome;
    pages.push(text.slice(0, notice?.index));
    const lastLine = Number(notice?.[1]);
    if (!(lastLine >= next)) return withText(outcome, pages.join("\n"));
    next = lastLine + 1;
    bytes += text.length;
    page = { ...args, offset: next, ...(args.limit ? { limit: Number(args.limit) - (next - first) } : {}) };
  }
  return failedCall(tooLarge("Read it in parts, with offset and limit.").message);
}
