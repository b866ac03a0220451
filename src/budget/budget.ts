import { formatCost } from "../base/text.ts";
import type { Config } from "../config/settings.ts";
import type { Usage } from "../snippet-api/types.ts";
import { addUsage } from "../snippet-api/usage.ts";
import type { RunState } from "../state/run-state.ts";

/** What a run has spent, against what the user allows. */
export class Budget {
  readonly #config: Config;
  readonly #state: RunState;
  #spawns = 0;

  constructor(config: Config, state: RunState) {
    this.#config = config;
    this.#state = state;
  }

  charge(usage: Usage): void {
    addUsage(this.#state.run.usage, usage);
    this.#state.update();
  }

  /** Why no further request may be sent. */
  async refusal(_signal: AbortSignal): Promise<string | undefined> {
    const { maxCostUsd, maxTokens } = this.#config;
    const { cost, totalTokens } = this.#state.run.usage;
    if (maxCostUsd !== undefined && cost >= maxCostUsd) return reached("maxCostUsd", formatCost(maxCostUsd));
    return maxTokens !== undefined && totalTokens >= maxTokens ? reached("maxTokens", maxTokens) : undefined;
  }

  /** Counts a child that is about to cost money, or says why it may not start. */
  async admitChild(_signal: AbortSignal): Promise<string | undefined> {
    const { maxSpawns } = this.#config;
    const refusal =
      (await this.refusal(_signal)) ?? (this.#spawns >= maxSpawns ? reached("maxSpawns", maxSpawns) : undefined);
    if (!refusal) this.#spawns++;
    return refusal;
  }
}

export function reached(limit: string, value: string | number): string {
  return `The run reached its ${limit} limit (${value}). Only the user can raise it, in configs/codemode.json.`;
}
