// How a snippet's value is taken apart for people. The terminal and the HTML report both draw from this.
import { isObject, isRecord, parseJson } from "../base/objects.ts";

const MAX_COLUMNS = 12;
const MAX_INLINE_ITEMS = 12;
const MAX_INLINE_CHARS = 60;

/** Parses JSON that breaks off, by closing what is open at that point. Undefined if that does not help. */
function parseBroken(json: string): unknown {
  const open: string[] = [];
  let itemEnd = 0;
  let stringEnd: number | undefined;
  for (let at = 0; at < json.length; at++) {
    const char = json[at];
    if (stringEnd !== undefined) {
      if (char === "\\") at += json[at + 1] === "u" ? 5 : 1;
      if (at < json.length) stringEnd = char === '"' ? undefined : at + 1;
    } else if (char === '"') stringEnd = at + 1;
    else if (char === ",") itemEnd = at;
    else if (char === "{" || char === "[") {
      open.push(char === "{" ? "}" : "]");
      itemEnd = at + 1;
    } else if (char === "}" || char === "]") {
      open.pop();
      itemEnd = at + 1;
    }
  }
  const brackets = open.reverse().join("");
  // The start of a long text is worth keeping. If the open string is a key, this fails and its field is left out.
  const withText = stringEnd === undefined ? undefined : parseJson(`${json.slice(0, stringEnd)}…"${brackets}`);
  return withText ?? parseJson(json.slice(0, itemEnd) + brackets);
}

/** Parses JSON, or as much as precedes the cut in a large value that was stored. Undefined if it is not JSON. */
export function parseStart(json: string): { value: unknown; isWhole: boolean } | undefined {
  const whole = parseJson(json);
  if (whole !== undefined) return { value: whole, isWhole: true };
  // Minified JSON has no line break, so the first one starts the mark of the cut.
  const start = parseBroken(json.split("\n", 1)[0] ?? "");
  return start === undefined ? undefined : { value: start, isWhole: false };
}

/** A child's answer is JSON if it had a schema, and otherwise text. */
export function isJsonAnswer(answer: string): boolean {
  return /^[{[]/.test(answer) && parseJson(answer) !== undefined;
}

/** Whether the JSON is that of an object with `ok: false`, which is how a snippet says that its job failed. */
export function saysNotOk(json: string | undefined): boolean {
  const value = json?.startsWith("{") ? parseStart(json)?.value : undefined;
  return isRecord(value) && value.ok === false;
}

/** The value as one line of text; undefined if it has parts that need lines of their own. */
export function inlineText(value: unknown): string | undefined {
  if (typeof value === "string") return value.trimEnd().includes("\n") ? undefined : value.trimEnd() || '""';
  if (isRecord(value)) return Object.keys(value).length === 0 ? "{}" : undefined;
  if (!Array.isArray(value)) return String(value);
  if (value.length > MAX_INLINE_ITEMS || value.some(isObject)) return undefined;
  const text = `[${value.map((item) => JSON.stringify(item)).join(", ")}]`;
  return text.length <= MAX_INLINE_CHARS && !text.includes("\\") ? text : undefined;
}

export interface ValueTable {
  columns: { name: string; isNumeric: boolean }[];
  rows: string[][];
}

/** A table for two or more objects that share most of their fields, if each field fits on a line. */
export function tableOf(items: unknown[]): ValueTable | undefined {
  if (items.length < 2 || !items.every(isRecord)) return undefined;
  const names = [...new Set(items.flatMap((item) => Object.keys(item)))];
  const filled = items.reduce((sum, item) => sum + Object.keys(item).length, 0);
  if (names.length > MAX_COLUMNS || filled * 2 <= names.length * items.length) return undefined;
  const rows = items.map((item) => names.map((name) => (Object.hasOwn(item, name) ? inlineText(item[name]) : "")));
  if (rows.some((row) => row.includes(undefined))) return undefined;
  const isNumeric = (name: string): boolean => items.every((item) => typeof (item[name] ?? 0) === "number");
  return { columns: names.map((name) => ({ name, isNumeric: isNumeric(name) })), rows: rows as string[][] };
}
