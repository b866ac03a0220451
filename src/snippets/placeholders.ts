import type { Node } from "@babel/types";
import { childrenOf, parseSnippet, rangeOf, SourceError } from "../compile/parse.ts";

const PLACEHOLDER = /\{\{(?:args|@|([1-9]\d*)(?::-((?:[^{}\n]|\{[^{}\n]*\})*))?)\}\}/g;

type Context = "string" | "template" | "regex" | "code";

const CONTEXTS: Record<string, Context> = {
  StringLiteral: "string",
  DirectiveLiteral: "string",
  TemplateElement: "template",
  RegExpLiteral: "regex",
  Identifier: "code",
};

function escapeUnits(value: string, unsafe: RegExp): string {
  return value.replace(unsafe, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function inString(value: string): string {
  return escapeUnits(value, /["'\\\p{Cc}\p{Cs}\u2028\u2029]/gu);
}

function inCode(value: string, next: string): string {
  const digits = value.replace(/^-|\./g, "");
  // A leading zero or a sixteenth digit would not survive as a number.
  const isNumber = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d{1,2})?$/.test(value) && digits.length <= 15;
  if (!isNumber) return `"${inString(value)}"`;
  return value.startsWith("-") ? `(${value})` : next === "." ? `${value} ` : value;
}

/** Finds, for each position, the token that holds it. A position in a comment is in none. */
function tokensAt(root: Node, positions: number[]): Map<number, Node> {
  const tokens: Node[] = [];
  for (const pending = [root]; pending.length > 0; ) {
    const node = pending.pop() as Node;
    if (node.type in CONTEXTS) tokens.push(node);
    for (const child of childrenOf(node)) pending.push(child.node);
  }
  tokens.sort((a, b) => rangeOf(b)[0] - rangeOf(a)[0]);
  const found = new Map<number, Node>();
  for (const position of positions) {
    while (tokens.length > 0 && rangeOf(tokens.at(-1) as Node)[1] <= position) tokens.pop();
    const token = tokens.at(-1);
    if (token && rangeOf(token)[0] <= position) found.set(position, token);
  }
  return found;
}

/**
 * Puts arguments into a snippet as data. Each placeholder is first masked by a name of its own length, so that a
 * real parser can say where it stands. Throws a SourceError.
 */
export function fillPlaceholders(source: string, args: string[]): string {
  const positions = [...source.matchAll(PLACEHOLDER)].map(({ index }) => index);
  if (positions.length === 0) return source;
  const masked = source.replace(PLACEHOLDER, (text, _number, _fallback, at: number) =>
    `_${at.toString(36)}`.padEnd(text.length, "_"),
  );
  const tokens = tokensAt(parseSnippet(masked).program, positions);

  return source.replace(PLACEHOLDER, (text, number: string | undefined, fallback: string | undefined, at: number) => {
    const token = tokens.get(at);
    const context = token && CONTEXTS[token.type];
    const value = number === undefined ? args.join(" ") : args[Number(number) - 1] || (fallback ?? "");
    const before = source.slice(Math.max(0, at - 64), at);
    // `\{` is an escaped brace, so no placeholder starts there.
    if (!token || /(^|[^\\])(\\\\)*\\$/.test(before)) return text;
    // As an interpolation it is the same for `String.raw` and other tags.
    if (context === "template") return `\${"${inString(value)}"}`;
    // After `\0`, a digit would join the escape.
    if (context === "string") return /\\\d+$/.test(before) ? escapeUnits(inString(value), /^\d/) : inString(value);
    if (context === "regex") return value === "" ? "(?:)" : escapeUnits(value, /[\s\S]/g);
    if (token.type === "Identifier" && token.name.length === text.length) {
      return inCode(value, source.charAt(at + text.length));
    }
    throw new SourceError(
      `${text} is part of a name. An argument is data: put it in a string, or use args[…].`,
      token.loc?.start.line,
    );
  });
}
