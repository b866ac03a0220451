// What we believe that a provider has cached, and which prefixes a request should add to that.
import { compare, cutBefore, type Part, type Position, SYSTEM_PART } from "./parts.ts";
import { type Prefix, prefixAt, prefixesOf } from "./prefix-tree.ts";

/** The shortest life of an entry at any provider. Each read starts it afresh. */
export const LIFETIME_MS = 5 * 60_000;
/** No provider caches less than 512 tokens, and our count is rough. */
const SHORTEST_TOKENS = 400;
/** A further mark has to save at least this much. */
const LEAST_GAIN_TOKENS = 64;
const LONG_PROMPT_CHARS = 8000;
export const MAX_MARKS = 4;

/** How a prefix was sent. It is found again only if it is sent with the same cuts and the same key. */
export interface Entry {
  cuts: Position[];
  key: string;
  /** Absent unless the provider has it. */
  usedAt?: number;
  /** Present from when a request sets out to write it until that request's answer begins or fails. */
  writing?: Promise<void>;
}

export type Known = Prefix<Entry>;

/** What a request finds. */
export interface Found {
  /** The longest prefix that was sent before. The request keeps its cuts and key, so that a conversation's past never changes. */
  sent?: Known;
  /** The longest prefix that the provider has. */
  cached?: Known;
  /** A longer one that a sibling is writing. */
  coming?: Known;
}

export function cutsUpTo(cuts: Position[], end: Position): Position[] {
  return cuts.filter((cut) => compare(cut, end) <= 0);
}

export function find(end: Known): Found {
  const noted = prefixesOf(end).filter(({ note }) => note);
  const [sent] = noted;
  const cuts = sent?.note?.cuts ?? [];
  let coming: Known | undefined;
  for (const prefix of noted) {
    const { usedAt, writing, cuts: theirs } = prefix.note as Entry;
    const live = usedAt !== undefined && Date.now() - usedAt < LIFETIME_MS;
    if (!live && !writing) continue;
    const ours = cutsUpTo(cuts, prefix);
    if (ours.length !== theirs.length || ours.some((cut, index) => compare(cut, theirs[index] as Position))) continue;
    if (live) return { sent, cached: prefix, coming };
    coming ??= prefix;
  }
  return { sent, coming };
}

/** The prefixes that other requests begin with and that are not cached yet, the most valuable first. */
export function sharedPrefixes(parts: Part[], end: Known, { sent, cached }: Found): Known[] {
  const floor = Math.max(SHORTEST_TOKENS, (cached?.tokens ?? 0) + LEAST_GAIN_TOKENS);
  const chosen: Known[] = [];
  let holders = 1;
  for (const fork of prefixesOf(end)) {
    if (fork.tokens < floor) break;
    if (fork.holders === holders) continue;
    holders = fork.holders;
    let position = cutBefore(parts, fork);
    if (sent && position.offset !== undefined && compare(position, sent) < 0) {
      const earlier = cutsUpTo(sent.note?.cuts ?? [], position).at(-1);
      position = earlier?.part === position.part ? earlier : { part: position.part - 1 };
    }
    const prefix = prefixAt(fork, position);
    if (prefix.tokens < floor) break;
    // Of two that are nearly as long, the shorter serves more requests.
    const longer = chosen.at(-1);
    if (longer && longer.tokens - prefix.tokens < LEAST_GAIN_TOKENS) chosen.pop();
    chosen.push(prefix);
  }
  const worth = ({ tokens, holders }: Known): number => (tokens - floor) * (holders - 1);
  return chosen.sort((a, b) => worth(b) - worth(a));
}

/**
 * A long prompt often ends in a short question, and a later child may ask another. Where the prompt is written anyway, a
 * mark before its last paragraph is free.
 */
export function beforeQuestion(parts: Part[], end: Known, { sent }: Found): Known[] {
  const { part } = end;
  const text = parts[part]?.text.trimEnd() ?? "";
  if (text.length < LONG_PROMPT_CHARS || (sent && sent.part === part)) return [];
  const offset = [text.lastIndexOf("\n\n") + 2, text.lastIndexOf("\n") + 1].find((at) => at > text.length * 0.8);
  return offset === undefined ? [] : [prefixAt(end, cutBefore(parts, { part, offset }))];
}

/** The system prompt and the tools, as far as they are not cached. Children that come later are likely to have the same. */
export function setupPrefixes(end: Known, { cached }: Found): Known[] {
  return [SYSTEM_PART, 0]
    .map((part) => prefixAt(end, { part }))
    .filter(({ tokens }) => tokens >= SHORTEST_TOKENS && tokens > (cached?.tokens ?? 0));
}

export function isCacheable({ tokens }: Known): boolean {
  return tokens >= SHORTEST_TOKENS;
}
