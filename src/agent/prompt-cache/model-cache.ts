import { type Known, LIFETIME_MS } from "./entries.ts";
import { emptyPrefix, release } from "./prefix-tree.ts";

/** These bound the memory that ended children's requests take. */
const REMEMBERED_REQUESTS = 1000;
const REMEMBERED_TOKENS = 8_000_000;

/** What is known of one model's cache, at one thinking level. */
export class ModelCache {
  readonly root: Known = emptyPrefix();
  /** The children that have joined and not left. */
  children = 0;
  joinedAt = 0;
  /** The provider has declined to cache a prefix of this many tokens. */
  tooShort = 0;
  readonly #ended = new Set<{ end: Known; timer: ReturnType<typeof setTimeout> }>();
  #endedTokens = 0;

  /** Keeps an ended child's last request for as long as the provider might, for the children that come after it. */
  remember(end: Known): void {
    const kept = { end, timer: setTimeout(() => this.#forget(kept), LIFETIME_MS).unref() };
    this.#ended.add(kept);
    this.#endedTokens += end.tokens;
    for (const oldest of this.#ended) {
      if (this.#ended.size <= REMEMBERED_REQUESTS && this.#endedTokens <= REMEMBERED_TOKENS) break;
      this.#forget(oldest);
    }
  }

  #forget(kept: { end: Known; timer: ReturnType<typeof setTimeout> }): void {
    clearTimeout(kept.timer);
    this.#ended.delete(kept);
    this.#endedTokens -= kept.end.tokens;
    release(kept.end);
  }
}
