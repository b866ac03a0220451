import { Countdown } from "../base/countdown.ts";
import { formatDuration } from "../base/text.ts";
import { LIMITS } from "../config/limits.ts";
import type { Config } from "../config/settings.ts";
import type { RunState } from "../state/run-state.ts";

/** A run's time limit. Its clock stands still while the run is paused or waits for the user's answer. */
export class Deadline {
  readonly stop: () => void;

  /** Only the model has a default limit, and a cap on it, since a person is watching their own run. */
  constructor(state: RunState, config: Config, given: (number | undefined)[], halt: (reason: string) => void) {
    const { run } = state;
    const asked = given.filter((ms) => ms !== undefined);
    if (run.entry === "tool" && asked.length === 0) asked.push(LIMITS.runTimeoutMs);
    const ms = Math.min(...asked, run.entry === "tool" ? config.maxTimeoutMs : Number.POSITIVE_INFINITY);
    const capped = ms < Math.min(...asked) ? ", the user's maxTimeoutMs" : "";
    const clock = new Countdown(ms, () => halt(`The run timed out after ${formatDuration(ms)}${capped}.`));
    let release: (() => void) | undefined;
    const on = (): void => {
      if (run.paused || run.asking) release ??= clock.hold();
      else {
        release?.();
        release = undefined;
      }
    };
    on();
    state.listen({ on });
    this.stop = () => void clock.hold();
  }
}
