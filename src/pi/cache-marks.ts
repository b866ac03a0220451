import type { Api, Model, SimpleStreamOptions } from "@mariozechner/pi-ai";
import { isRecord } from "../base/objects.ts";
import type { CacheMarks, ModelRequest } from "../ports.ts";
import { markingOf, withMarks } from "./cache-payload.ts";

/** OpenAI's name for it, and Mistral's. */
const KEY_FIELDS = ["prompt_cache_key", "promptCacheKey"];
/** A request without a plan is one of many that have the same instructions and a text of their own. */
const INSTRUCTIONS_ONLY: CacheMarks = { cuts: [], marks: [{ within: "system" }] };

/** A request's options, changed so that the provider caches what `request.cache` asks for. */
export function withCachePlan(
  options: SimpleStreamOptions,
  model: Model<Api>,
  request: ModelRequest,
): SimpleStreamOptions {
  const { input, cacheRead } = model.cost;
  return {
    ...options,
    async onPayload(built, ...rest) {
      // The user's hooks come first: one that redacts must not meet a secret divided over two blocks.
      const payload = (await options.onPayload?.(built, ...rest)) ?? built;
      if (!isRecord(payload)) return payload;
      const marking = markingOf(payload, model);
      const terms = { needsMarks: marking !== undefined, discounted: cacheRead > 0 && cacheRead < input };
      const plan = (await request.cache?.decide(terms)) ?? INSTRUCTIONS_ONLY;
      request.signal.throwIfAborted();
      const marked = marking ? withMarks(payload, marking, plan) : { ...payload };
      // Pi knows which servers take a key, so one is only ever replaced.
      for (const field of KEY_FIELDS) if (plan.key && marked[field]) marked[field] = plan.key;
      return marked;
    },
  };
}
