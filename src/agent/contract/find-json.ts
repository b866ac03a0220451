import { parseJson } from "../../base/objects.ts";

/** Prose is full of brackets (`string[]`, `- [ ]`, `[1]`, `row["id"]`), and those count only when set apart from it. */
function standsApart(text: string, start: number, end: number): boolean {
  const before = text.slice(Math.max(0, start - 40), start);
  return /(^|\n|:\s|```\w*)[ \t]*$/.test(before) && /^\.?[ \t]*(\r?\n|```|$)/.test(text.slice(end, end + 40));
}

/** The outermost bracketed spans of a text; undefined if one that looks like JSON is never closed. */
function bracketed(text: string): string[] | undefined {
  const spans: string[] = [];
  const opening = /\{\s*["}]|\[\s*(?:[-"{[\]\d]|true|false|null)/g;
  for (let open = opening.exec(text); open; open = opening.exec(text)) {
    let depth = 0;
    let quoted = false;
    let at = open.index;
    do {
      const char = text[at++];
      if (quoted && char === "\\") at++;
      else if (char === '"') quoted = !quoted;
      else if (!quoted && (char === "{" || char === "[")) depth++;
      else if (!quoted && (char === "}" || char === "]")) depth--;
    } while (depth > 0 && at < text.length);
    // A cut-off answer holds whole inner values, and none of them is the answer.
    if (depth > 0) return undefined;
    const span = text.slice(open.index, at);
    const isProse = /^[\s\d,[\]{}-]*$/.test(span) || /[\w)\]]\[/.test(text.charAt(open.index - 1) + span[0]);
    if (!isProse || standsApart(text, open.index, at)) spans.push(span);
    opening.lastIndex = at;
  }
  return spans;
}

/**
 * The distinct JSON values in a message: all of it, or else its bracketed spans.
 * With `objectsOnly`, arrays in prose, such as the citation [1], are ignored.
 */
export function findJson(text: string, objectsOnly: boolean): unknown[] {
  const whole = parseJson(text.trim().replace(/^```\w*\s|```$/g, ""));
  if (whole !== undefined) return [whole];
  const spans = (bracketed(text) ?? []).filter((span) => !(objectsOnly && span.startsWith("[")));
  const values = spans.map(parseJson).filter((value) => value !== undefined);
  return [...new Map(values.map((value) => [JSON.stringify(value), value])).values()];
}
