/** Where a request asks its provider to cache. */
export type CachePlan = Record<string, never>;
