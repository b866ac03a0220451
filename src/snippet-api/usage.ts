import type { Usage } from "./types.ts";

export function noUsage(): Usage {
  return { inputTokens: 0, outputTokens: 0, totalTokens: 0, cost: 0 };
}

export function addUsage(total: Usage, more: Usage): Usage {
  total.inputTokens += more.inputTokens;
  total.outputTokens += more.outputTokens;
  total.totalTokens += more.totalTokens;
  total.cost += more.cost;
  return total;
}
