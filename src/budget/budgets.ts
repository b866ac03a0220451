import type { Config } from "../config/settings.ts";
import type { Host } from "../ports.ts";
import type { RunState } from "../state/run-state.ts";
import { Budget } from "./budget.ts";
import { Purse } from "./purse.ts";

/** A session's budgets. The model's runs share one, so that it cannot get more by starting or resuming another. */
export class Budgets {
  #models = new Purse();

  /** The budget that a run spends from. A run that the user starts has one to itself. */
  open(state: RunState, config: Config, host: Host): Budget {
    return new Budget(config, state, host, state.run.entry === "tool" ? this.#models : new Purse());
  }

  /** The user has sent the model a message. Runs that are at work keep the budget that they began with. */
  renew(): void {
    this.#models = new Purse();
  }
}
