/** A place in a request. Providers regroup messages, so it is told in terms that survive that. */
export interface CachePlace {
  /**
   * A number is a stretch of messages that are all the model's, or all not. It counts back from the last stretch, which is 0,
   * so the model's have odd numbers.
   */
  within: "tools" | "system" | number;
  /** Which block or tool result of the stretch. Without it, the last. */
  block?: number;
  /** Set if the place is inside a text, and not at its end. */
  inside?: { text: string; offset: number };
}

/** What a provider's cache offers. */
export interface CacheTerms {
  /** It keeps only what a request marks. */
  needsMarks: boolean;
  /** Cached input has a lower price, so waiting for it can pay. */
  discounted: boolean;
}

export interface CacheMarks {
  /** Where a text is divided into two blocks, in the order of the request. */
  cuts: CachePlace[];
  /** The ends of the prefixes to read or write, the most valuable first. */
  marks: CachePlace[];
  /** Requests with equal keys are sent to the same cache. */
  key?: string;
  /** The conversation pauses for longer than a cache entry normally lives. */
  lasting?: boolean;
}

/** Where a request asks its provider to cache. */
export interface CachePlan {
  /** Called just before the request goes out. It may wait a few seconds for a sibling, and rejects if the request is cancelled. */
  decide(terms: CacheTerms): Promise<CacheMarks>;
}
