import { formatCost, formatTokens } from "../base/text.ts";
import type { Usage } from "./types.ts";

/** Never a price for tokens whose price is not known. */
export function costText({ cost, unpricedTokens }: Usage): string {
  if (!unpricedTokens) return formatCost(cost);
  return cost > 0 ? `${formatCost(cost)} + unknown` : "cost unknown";
}

/** The share of the input that came from the provider's cache, such as "87%"; "" if none did. */
export function cachedShare({ inputTokens, cacheReadTokens }: Usage): string {
  return cacheReadTokens > 0 ? `${Math.floor((100 * cacheReadTokens) / inputTokens)}%` : "";
}

export function tokensText(usage: Usage): string {
  const share = cachedShare(usage);
  return `${formatTokens(usage.totalTokens)} tokens${share && ` (${share} of input cached)`}`;
}
