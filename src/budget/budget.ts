import { messageOf } from "../base/errors.ts";
import { formatCost } from "../base/text.ts";
import { COST_VARIABLE, costFromEnvironment } from "../config/load.ts";
import type { Config } from "../config/settings.ts";
import type { Host, SpendAnswer, SpendQuestion } from "../ports.ts";
import type { Usage } from "../snippet-api/types.ts";
import { addUsage } from "../snippet-api/usage.ts";
import type { RunState } from "../state/run-state.ts";
import { amountOf, amountText, UNITS, type Unit } from "./amounts.ts";
import type { Purse } from "./purse.ts";

/** Where the price is not known, the user is asked at this many tokens. */
const ASK_ABOVE_TOKENS = 5_000_000;
const CONFIG_FILE = "configs/codemode.json";

/** What a run may spend. It asks the user before a big bill, and stops at their limits. */
export class Budget {
  readonly #config: Config;
  readonly #state: RunState;
  readonly #host: Host;
  readonly #purse: Purse;

  constructor(config: Config, state: RunState, host: Host, purse: Purse) {
    this.#config = config;
    this.#state = state;
    this.#host = host;
    this.#purse = purse;
    purse.add(state);
  }

  charge(usage: Usage): void {
    addUsage(this.#purse.usage, usage);
    addUsage(this.#state.run.usage, usage);
    this.#state.update();
  }

  /** Why no further request may be sent. It may wait for the user's answer, and rejects if the signal fires meanwhile. */
  refusal(signal: AbortSignal): Promise<string | undefined> {
    return this.#check(signal, false);
  }

  /** Counts a child that is about to cost money, or says why it may not start. It waits and rejects as `refusal` does. */
  admitChild(signal: AbortSignal): Promise<string | undefined> {
    return this.#check(signal, true);
  }

  async #check(signal: AbortSignal, launching: boolean): Promise<string | undefined> {
    const purse = this.#purse;
    for (;;) {
      const refusal = this.#limitReached(launching);
      if (refusal) {
        this.#state.update({ limited: true });
        return refusal;
      }
      const unit = purse.nobodyToAsk ? undefined : UNITS.find((each) => this.#needsAnswer(each, launching));
      if (!unit && !(launching && purse.isAsking)) break;
      signal.throwIfAborted();
      if (unit && !purse.isAsking) {
        const question = purse.question(unit, this.#allowed(unit), this.#config.maxSpawns);
        purse.open(question, (withdrawn) => this.#ask(question, withdrawn));
      }
      const answered = this.#state.ask();
      await purse.answer(signal).finally(answered);
      signal.throwIfAborted();
    }
    if (launching) purse.spawns++;
    return undefined;
  }

  /** What may be spent without a question. A limit that the user has set is their answer already. */
  #allowed(unit: Unit): number {
    const { maxCostUsd, maxTokens, askAboveUsd } = this.#config;
    if ((unit === "usd" ? maxCostUsd : maxTokens) !== undefined) return Number.POSITIVE_INFINITY;
    return this.#purse.agreed[unit] ?? (unit === "usd" ? askAboveUsd : ASK_ABOVE_TOKENS);
  }

  #isSpent(unit: Unit): boolean {
    return amountOf(this.#purse.usage, unit) >= this.#allowed(unit);
  }

  /** A forecast holds back only new children, and only until the user has named an amount. */
  #needsAnswer(unit: Unit, launching: boolean): boolean {
    if (this.#isSpent(unit)) return true;
    if (!launching || this.#purse.agreed[unit] !== undefined) return false;
    return (this.#purse.likelyTotal(unit, this.#config.maxSpawns) ?? 0) > this.#allowed(unit);
  }

  async #ask(question: SpendQuestion, signal: AbortSignal): Promise<SpendAnswer> {
    try {
      return await this.#host.askToSpend(question, signal);
    } catch (error) {
      if (!signal.aborted)
        this.#state.note("budget", `The user could not be asked about the cost: ${messageOf(error)}`);
      return undefined;
    }
  }

  #limitReached(launching: boolean): string | undefined {
    const { maxCostUsd, maxTokens, maxSpawns } = this.#config;
    const { usage, spawns, stopped, nobodyToAsk } = this.#purse;
    const byModel = this.#state.run.entry === "tool";
    const who = byModel ? "The runs since the user's last message" : "The run";
    const advise = (remedy: string): string =>
      byModel ? `Do not retry: ask the user, who can ${remedy}.` : `To go on, ${remedy}.`;
    const limit = (name: string, value: string | number, where = CONFIG_FILE): string =>
      `${who} reached the ${name} limit (${value}). ${advise(`raise it in ${where}`)}`;

    if (maxCostUsd !== undefined && usage.cost >= maxCostUsd) {
      const setIn = costFromEnvironment() === undefined ? CONFIG_FILE : COST_VARIABLE;
      return limit("maxCostUsd", formatCost(maxCostUsd), setIn);
    }
    if (maxTokens !== undefined && usage.totalTokens >= maxTokens) return limit("maxTokens", maxTokens);
    if (launching && spawns >= maxSpawns) return limit("maxSpawns", maxSpawns);
    if (stopped) {
      const at = `${amountText(amountOf(usage, stopped), stopped)}${stopped === "usd" ? " (askAboveUsd)" : ""}`;
      return byModel
        ? `The user chose to stop spending at ${at}. Do not retry: report what is done, and ask the user how to go on.`
        : `You chose to stop spending at ${at}.`;
    }
    const unit = nobodyToAsk ? UNITS.find((each) => this.#isSpent(each)) : undefined;
    if (!unit) return undefined;
    const amount = amountText(this.#allowed(unit), unit);
    return unit === "usd"
      ? `Spending reached askAboveUsd (${amount}), and nobody answered. ${advise(`set maxCostUsd in ${CONFIG_FILE}, or ${COST_VARIABLE}`)}`
      : `Models of unknown cost used ${amount}, and nobody answered. ${advise(`set maxTokens in ${CONFIG_FILE}`)}`;
  }
}

/** For a limit that each run has to itself. */
export function reached(limit: string, value: string | number): string {
  return `The run reached its ${limit} limit (${value}). Only the user can raise it, in ${CONFIG_FILE}: ask them.`;
}
