import { isObject, parseJson } from "../base/objects.ts";

const CLOSERS: Record<string, string> = { '"': '"', "'": "'", "“": "”", "‘": "’" };

/**
 * Splits at white space. A quote groups words only where it opens a word (or follows `=`) and its partner ends one,
 * so `don't` stays as it is. A backslash is never special, so `C:\new\table.ts` does too.
 */
export function splitArguments(line: string): string[] {
  const words: string[] = [];
  const unclosed = new Set<string>();
  const word = /\S+/g;
  for (let match = word.exec(line); match; match = word.exec(line)) {
    const [opening = "", lead = "", quote = ""] = /^(-[\w-]+=)?(["'“‘])/.exec(match[0]) ?? [];
    const start = match.index + opening.length;
    const closing = new RegExp(`${CLOSERS[quote]}(?=\\s|$)`, "g");
    closing.lastIndex = start;
    const end = quote && !unclosed.has(quote) ? closing.exec(line)?.index : undefined;
    if (end === undefined) {
      unclosed.add(quote);
      words.push(match[0]);
    } else {
      words.push(lead + line.slice(start, end));
      word.lastIndex = end + 1;
    }
  }
  return words;
}

/** What follows a word in a line, as it was typed. The word may stand in quotes. */
export function textAfter(line: string, word: string): string {
  const escaped = word.replace(/[^\w]/g, "\\$&");
  return new RegExp(`(?:^|\\s)["'“‘]?${escaped}["'”’]?(?:\\s(.*))?$`, "s").exec(line)?.[1] ?? "";
}

/** A workflow script takes all that follows its name as one argument, since splitting would take the quotes out of JSON. */
export function workflowArgument(text: string): string[] {
  const whole = text.trim();
  const words = splitArguments(whole);
  // People put quotes around JSON out of a habit from the shell.
  return words.length > 1 || (whole.startsWith('"') && parseJson(whole) !== undefined) ? [whole] : words;
}

/** The arguments for a saved program, from what a model gave: words, JSON text or a JSON value. */
export function argumentsFromModel(given: unknown, isWorkflow: boolean): string[] {
  if (given === undefined || given === null) return [];
  const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
  if (isWorkflow) return [asText(given)];
  const value = typeof given === "string" ? parseJson(given) : given;
  if (Array.isArray(value)) return value.map(asText);
  return isObject(value) ? [asText(given)] : splitArguments(asText(given));
}
