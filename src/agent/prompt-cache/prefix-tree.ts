// The requests that are known, merged where they begin alike. Adding one takes time in proportion to its length.
import { CHARS_PER_TOKEN, compare, type Part, type Position } from "./parts.ts";

/** A prefix that one request or more begin with. */
export interface Prefix<Note> extends Position {
  tokens: number;
  /** How many of the known requests begin with it. */
  holders: number;
  note?: Note;
  parent?: Prefix<Note>;
  /** What it adds to its parent: some text, or the digest that ends a part. */
  added: string;
  next?: Map<string, Prefix<Note>>;
}

export function emptyPrefix<Note>(): Prefix<Note> {
  return { part: -1, tokens: 0, holders: 0, added: "" };
}

/** A digest is longer than one character, so it cannot be taken for the start of a text. */
function keyOf({ added, offset }: Prefix<unknown>): string {
  return offset === undefined ? added : added.charAt(0);
}

function attach<Note>(parent: Prefix<Note>, prefix: Prefix<Note>): Prefix<Note> {
  prefix.parent = parent;
  parent.next ??= new Map();
  parent.next.set(keyOf(prefix), prefix);
  return prefix;
}

/** How much of `added` is found in `text` at `from`. */
function commonLength(added: string, text: string, from: number): number {
  let same = 0;
  while (same < added.length && added.charCodeAt(same) === text.charCodeAt(from + same)) same++;
  return same;
}

/** Returns the prefix that has only the first `length` characters of what `prefix` adds. */
function shorten<Note>(prefix: Prefix<Note>, length: number): Prefix<Note> {
  const { part, offset = 0, tokens, holders, added, parent } = prefix;
  const rest = added.length - length;
  if (rest === 0 || !parent) return prefix;
  const shorter = attach(parent, {
    part,
    offset: offset - rest,
    tokens: tokens - rest / CHARS_PER_TOKEN,
    holders,
    added: added.slice(0, length),
  });
  prefix.added = added.slice(length);
  attach(shorter, prefix);
  return shorter;
}

/** Adds a request, until `release`. Returns the prefix that is all of it. */
export function hold<Note>(root: Prefix<Note>, parts: Part[]): Prefix<Note> {
  let at = root;
  let before = 0;
  for (const [part, { text, digest, tokens }] of parts.entries()) {
    for (let offset = 0; offset < text.length; offset = at.offset as number) {
      const known = at.next?.get(text.charAt(offset));
      at = known
        ? shorten(known, commonLength(known.added, text, offset))
        : attach(at, { part, offset: text.length, tokens: before + tokens, holders: 0, added: text.slice(offset) });
    }
    before += tokens;
    at = at.next?.get(digest) ?? attach(at, { part, tokens: before, holders: 0, added: digest });
  }
  for (let each: Prefix<Note> | undefined = at; each; each = each.parent) each.holders++;
  return at;
}

export function release(end: Prefix<unknown>): void {
  for (let each: Prefix<unknown> | undefined = end; each; each = each.parent)
    if (--each.holders === 0) each.parent?.next?.delete(keyOf(each));
}

/** The prefixes of a request, the longest first. */
export function prefixesOf<Note>(end: Prefix<Note>): Prefix<Note>[] {
  const prefixes = [];
  for (let each = end; each.parent; each = each.parent) prefixes.push(each);
  return prefixes;
}

/** The prefix of `longer` that ends at a position. */
export function prefixAt<Note>(longer: Prefix<Note>, position: Position): Prefix<Note> {
  let at = longer;
  while (at.parent && compare(at.parent, position) >= 0) at = at.parent;
  return shorten(at, at.added.length - ((at.offset ?? 0) - (position.offset ?? 0)));
}

/** The longest prefix of a request that another begins with too. */
export function longestShared<Note>(end: Prefix<Note>): Prefix<Note> {
  let at = end;
  while (at.holders === 1 && at.parent) at = at.parent;
  return at;
}
