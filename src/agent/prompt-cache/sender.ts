import { sleep, waitAtMost } from "../../base/abort.ts";
import { sha256 } from "../../base/files.ts";
import type { CacheMarks, CacheTerms, Model, ModelRequest, Reply } from "../../ports.ts";
import {
  beforeQuestion,
  cutsUpTo,
  type Entry,
  type Found,
  find,
  isCacheable,
  type Known,
  LIFETIME_MS,
  MAX_MARKS,
  setupPrefixes,
  sharedPrefixes,
} from "./entries.ts";
import type { ModelCache } from "./model-cache.ts";
import { compare, type Part, partsOf, placeOf, type RequestBody, SYSTEM_PART } from "./parts.ts";
import { hold, longestShared, prefixAt, release } from "./prefix-tree.ts";
import type { TurnOdds } from "./turn-odds.ts";

/** Less than this is not worth any wait. */
const WORTH_WAITING_TOKENS = 1024;
/** A request waits this long for its sibling, plus a millisecond for each token that it would save. */
const SHORTEST_HOLD_MS = 1000;
const LONGEST_HOLD_MS = 5000;
/** Spawns arrive a few at a time. After this long without one, the siblings are taken to be all there. */
const QUIET_MS = 60;
/** Long prompts arrive more slowly, and more is at stake. Text that nobody shares yet lengthens that time at this rate. */
const TOKENS_PER_MS = 50;
const LONGEST_GATHERING_MS = 1000;

/** What a request has set out to write. */
interface Writes {
  longest: number;
  /** Only the first call counts. */
  settle(written: boolean): void;
}

/** One child's requests: when each goes out, and what it marks. */
export class Sender {
  readonly #model: Model;
  readonly #cache: ModelCache;
  readonly #odds: TurnOdds;
  /** The child's latest request, or the one that it is queued to send. */
  #end: Known;
  #turn = 0;
  /** Whether the latest request got its answer. Undefined before the first. */
  #answered: boolean | undefined;
  #sentAt: number | undefined;
  #lasting = false;
  /** The provider did not find what the latest request expected it to have. */
  #missed = false;
  #hasOwnKey = false;
  #left = false;

  constructor(model: Model, cache: ModelCache, first: RequestBody, oddsFor: (toolsDigest: string) => TurnOdds) {
    const parts = partsOf(first);
    this.#model = model;
    this.#cache = cache;
    this.#odds = oddsFor((parts[0] as Part).digest);
    this.#end = hold(cache.root, parts);
    cache.children++;
    cache.joinedAt = Date.now();
  }

  async send(request: ModelRequest): Promise<Reply> {
    if (this.#left) return this.#model.send(request);
    if (this.#answered) this.#odds.learn(this.#turn++, this.#end.tokens, true);
    this.#answered = false;
    const parts = partsOf(request);
    const previous = this.#end;
    this.#end = hold(this.#cache.root, parts);
    release(previous);

    let decided: Promise<CacheMarks> | undefined;
    let writes: Writes | undefined;
    let expected = 0;
    const decide = async (terms: CacheTerms): Promise<CacheMarks> => {
      if (terms.discounted) await this.#gather(request.signal);
      const since = Date.now();
      // Nothing is awaited between the last look and the claim, so that only one sibling becomes the writer.
      for (;;) {
        request.signal.throwIfAborted();
        const found = find(this.#end);
        const patience = terms.discounted ? since + this.#patience(found) - Date.now() : 0;
        if (patience > 0) await waitAtMost(found.coming?.note?.writing, patience, request.signal);
        else {
          const claim = this.#claim(parts, found);
          expected = found.cached?.tokens ?? 0;
          writes = { ...claim.writes, longest: terms.needsMarks ? claim.writes.longest : 0 };
          return claim.marks;
        }
      }
    };
    const reply = await this.#model.send({
      ...request,
      // Pi builds the request a second time if the provider refuses its first form.
      cache: { decide: (terms) => (decided ??= decide(terms)) },
      onStart() {
        writes?.settle(true);
        request.onStart?.();
      },
    });
    this.#answered = !reply.failure;
    writes?.settle(this.#answered);
    this.#missed = this.#answered && expected > 2 * WORTH_WAITING_TOKENS && reply.usage.cacheReadTokens < expected / 2;
    if (reply.usage.cacheReadTokens + reply.usage.cacheWriteTokens > 0)
      this.#cache.tooShort = Math.min(this.#cache.tooShort, this.#end.tokens - 1);
    else if (this.#answered) this.#cache.tooShort = Math.max(this.#cache.tooShort, writes?.longest ?? 0);
    return reply;
  }

  leave(): void {
    if (this.#left) return;
    this.#left = true;
    this.#cache.children--;
    if (this.#answered) this.#odds.learn(this.#turn, this.#end.tokens, false);
    if (this.#sentAt === undefined) release(this.#end);
    else this.#cache.remember(this.#end);
  }

  /** Before a long new text goes out, gives the siblings that may share it a moment to join. */
  async #gather(signal: AbortSignal): Promise<void> {
    if (this.#sentAt !== undefined) return;
    const latest = Date.now() + LONGEST_GATHERING_MS;
    while (!signal.aborted) {
      const { cached, coming } = find(this.#end);
      if (this.#end.tokens - ((coming ?? cached)?.tokens ?? 0) < 2 * WORTH_WAITING_TOKENS) return;
      const unshared = this.#end.tokens - longestShared(this.#end).tokens;
      const quietAt = this.#cache.joinedAt + QUIET_MS + unshared / TOKENS_PER_MS;
      const left = Math.min(latest, quietAt) - Date.now();
      if (left <= 0) return;
      await sleep(Math.min(left, QUIET_MS), signal);
    }
  }

  /** How long the prefix that a sibling is writing is worth waiting for, in milliseconds. */
  #patience({ cached, coming }: Found): number {
    if (!coming || coming.tokens <= this.#cache.tooShort) return 0;
    const saved = coming.tokens - (cached?.tokens ?? 0);
    return saved < WORTH_WAITING_TOKENS ? 0 : Math.min(LONGEST_HOLD_MS, SHORTEST_HOLD_MS + saved);
  }

  /** Whether the whole request is likely to be sent again, as the start of a longer one. */
  #goesOn(parts: Part[]): boolean {
    if (this.#lasting || this.#odds.worthWriting(this.#turn, this.#end.tokens)) return true;
    // A conversation that one child alone has taken up again is likely to be taken up once more.
    const lastAnswer = parts.findLastIndex(({ stretch }) => typeof stretch === "number" && stretch % 2 === 1);
    return this.#turn === 0 && lastAnswer >= 0 && prefixAt(this.#end, { part: lastAnswer }).holders === 1;
  }

  /** The prefixes that the request should write, the most valuable first. */
  #choose(parts: Part[], found: Found): Known[] {
    const end = this.#end;
    const { cached, coming } = found;
    // A mark past a prefix that has not arrived yet would pay to write that prefix a second time.
    const twice = coming ? coming.tokens - (cached?.tokens ?? 0) : 0;
    const pays = ({ tokens }: Known): boolean => !coming || tokens - coming.tokens > twice;
    const own = isCacheable(end) && end !== cached && this.#goesOn(parts) && pays(end);
    const shared = sharedPrefixes(parts, end, found);
    const setup = setupPrefixes(end, found).filter(({ holders }) => holders > 1 || this.#cache.children === 1);
    const guessed = own && shared.length === 0 ? beforeQuestion(parts, end, found) : [];
    const chosen = [...new Set([...(own ? [end] : []), ...shared, ...guessed, ...setup])].filter(pays);
    return chosen.slice(0, cached ? MAX_MARKS - 1 : MAX_MARKS);
  }

  /**
   * Siblings share a key, so that they find what they share. But one key serves only so many requests a minute, so a child
   * that is likely to grow far past the shared text takes its own. A change of key loses what is cached, so later on a
   * child changes only if it has been losing its cache anyway.
   */
  #key(parts: Part[], { sent }: Found): string {
    const keyOf = (some: Part[]): string => sha256(some.map(({ digest, text }) => digest + text).join()).slice(0, 32);
    const size = this.#turn === 0 ? this.#odds.sizeIfLong() : this.#missed ? this.#end.tokens : 0;
    if (!this.#hasOwnKey && this.#cache.children > 1 && size > 3 * longestShared(this.#end).tokens) {
      this.#hasOwnKey = true;
      return keyOf(parts);
    }
    return sent?.note?.key ?? keyOf(parts.slice(0, SYSTEM_PART + 1));
  }

  /** Decides on the marks, and tells the siblings what is on its way. */
  #claim(parts: Part[], found: Found): { marks: CacheMarks; writes: Writes } {
    const now = Date.now();
    this.#lasting ||= now - (this.#sentAt ?? now) > LIFETIME_MS;
    this.#sentAt = now;
    const { sent, cached } = found;
    const chosen = this.#choose(parts, found);
    const added = chosen.filter((prefix) => prefix.offset !== undefined && (!sent || compare(prefix, sent) > 0));
    const cuts = [...(sent?.note?.cuts ?? []), ...added.map(({ part, offset }) => ({ part, offset })).sort(compare)];
    const key = this.#key(parts, found);

    let wake = (): void => {};
    const writing = new Promise<void>((resolve) => {
      wake = resolve;
    });
    const entries = chosen.map((prefix): Entry => {
      prefix.note = { cuts: cutsUpTo(cuts, prefix), key, writing };
      return prefix.note;
    });
    this.#end.note ??= { cuts, key };
    if (cached?.note) cached.note.usedAt = now;
    const settle = (written: boolean): void => {
      for (const entry of entries.splice(0))
        Object.assign(entry, { writing: undefined, usedAt: written ? now : undefined });
      wake();
    };
    const marked = cached ? [cached, ...chosen] : chosen;
    return {
      marks: {
        cuts: cuts.map((cut) => placeOf(parts, cut)),
        marks: marked.map((prefix) => placeOf(parts, prefix)),
        key,
        lasting: this.#lasting,
      },
      writes: { longest: Math.max(0, ...marked.map(({ tokens }) => tokens)), settle },
    };
  }
}
