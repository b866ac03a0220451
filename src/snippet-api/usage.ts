import type { Usage } from "./types.ts";

export function noUsage(): Usage {
  return { inputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, outputTokens: 0, totalTokens: 0, cost: 0 };
}

export function addUsage(total: Usage, more: Usage): Usage {
  total.inputTokens += more.inputTokens;
  total.cacheReadTokens += more.cacheReadTokens;
  total.cacheWriteTokens += more.cacheWriteTokens;
  if (more.unpricedTokens) total.unpricedTokens = (total.unpricedTokens ?? 0) + more.unpricedTokens;
  total.outputTokens += more.outputTokens;
  total.totalTokens += more.totalTokens;
  total.cost += more.cost;
  return total;
}
