import type { Config } from "../config/settings.ts";
import type { Host } from "../ports.ts";
import type { RunState } from "../state/run-state.ts";
import { Budget } from "./budget.ts";

/** A session's budgets. */
export class Budgets {
  /** The budget that a run spends from. */
  open(state: RunState, config: Config, _host: Host): Budget {
    return new Budget(config, state);
  }

  /** The user has sent the model a message. */
  renew(): void {}
}
