import { isObject, isRecord } from "../base/objects.ts";

/** May throw. */
export type ParseYaml = (text: string) => unknown;

/** By key, in lower case and without separators, so that `max_turns` and `maxTurns` are one. */
export type Fields = Map<string, unknown>;

const OPENING = /^(?:\s|<!--(?:(?!-->)[\s\S])*-->)*-{3,}[ \t]*\n/;
const CLOSING = /^(?:-{3,}|\.{3})[ \t]*$/m;
/** A stray space before a key that restricts the child must not make it part of the value above. */
const ENTRY_START =
  /^(?=["']?[a-z][\w-]*["']?[ \t]*:|[ \t]+(?:(?:disallowed|exclude|allowed)?[_-]?tools|permission\w*|hooks|isolation|enabled|model|max_?turns)[ \t]*:)/im;

function strictEntries(text: string, parseYaml: ParseYaml): [string, unknown][] | undefined {
  try {
    return entriesOf(parseYaml(text));
  } catch {
    return undefined;
  }
}

/** The tools that these files were written for take flawed YAML, so an entry that does not parse is taken as text. */
function lenientEntries(block: string, parseYaml: ParseYaml): [string, unknown][] {
  return block.split(ENTRY_START).flatMap((entry) => {
    const [, key, value = ""] = /^\s*["']?([\w-]+)["']?[ \t]*:([\s\S]*)$/.exec(entry) ?? [];
    if (key === undefined) return [];
    const text = value.replace(/^[ \t]*#.*$/gm, "").trim();
    return strictEntries(`${key}: ${value}`, parseYaml) ?? [[key, text.replace(/^[>|][+-]?\s*\n/, "")]];
  });
}

/** Splits Markdown into its frontmatter and its body. `fields` is absent unless a closed block is at the top. */
export function splitMarkdown(written: string, parseYaml: ParseYaml): { fields?: Fields; body: string } {
  const text = written.replace(/\r\n?/g, "\n");
  const opening = OPENING.exec(text.slice(0, 20_000).replace(/\u00A0/g, " "))?.[0];
  const rest = text.slice(opening?.length);
  const closing = opening === undefined ? null : CLOSING.exec(rest);
  if (!closing) return { body: text.trim() };
  const block = rest.slice(0, closing.index).replace(/\u00A0/g, " ");
  const entries = strictEntries(block, parseYaml) ?? lenientEntries(block, parseYaml);
  return {
    fields: new Map(entries.map(([key, value]) => [key.toLowerCase().replace(/[-_\s]/g, ""), value])),
    body: rest.slice(closing.index + closing[0].length).trim(),
  };
}

function unquote(text: string): string {
  return text.trim().replace(/^["'“‘](.*)["'”’]$/s, "$1");
}

/** Undefined for an empty value, a list or a map. */
export function textOf(value: unknown): string | undefined {
  return typeof value === "object" || value === undefined ? undefined : unquote(String(value)) || undefined;
}

export function flagOf(value: unknown): boolean | undefined {
  const text = textOf(value) ?? "";
  if (/^(true|yes|on|1)$/i.test(text)) return true;
  return /^(false|no|off|none|0)$/i.test(text) ? false : undefined;
}

/** The names in a YAML list or in a line of text. What stands in parentheses stays with its name. */
export function namesOf(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(namesOf);
  if (isRecord(value)) return Object.entries(value).map(([key, inner]) => `${key}:${textOf(inner) ?? ""}`);
  const names = (textOf(value) ?? "").replace(/\s#.*/g, "").match(/[^\s,;()[\]"'“”‘’]+(?: ?\([^)]*\)?)?/g) ?? [];
  return names.filter((name) => name !== "-");
}

export function entriesOf(value: unknown): [string, unknown][] | undefined {
  return isRecord(value) ? Object.entries(value) : undefined;
}

/** False for a key that is absent, empty or switched off. */
export function isSet(value: unknown): boolean {
  if (isObject(value)) return Object.keys(value).length > 0;
  return textOf(value) !== undefined && flagOf(value) !== false;
}
