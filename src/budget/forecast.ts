import type { RunState } from "../state/run-state.ts";
import { amountOf, UNITS, type Unit } from "./amounts.ts";

/** Fewer finished children than this say too little about the rest. */
const LEAST_FINISHED = 3;

/** What a run's unfinished children are likely to cost, going by its finished ones. */
export class Forecast {
  readonly #state: RunState;
  readonly #finished = { count: 0, total: { usd: 0, tokens: 0 }, dearest: { usd: 0, tokens: 0 } };

  constructor(state: RunState) {
    this.#state = state;
    // The next child is admitted before "child_end" is heard, so it is the change of status that counts.
    const counted = new WeakSet<object>();
    state.listen({
      on: (event) => {
        // A replayed child is free and never queues. A cached one is free too, but its like may still be in the queue.
        if (event.type !== "child_changed" || event.child.status !== "completed" || event.child.replayed) return;
        if (counted.has(event.child)) return;
        counted.add(event.child);
        const { total, dearest } = this.#finished;
        this.#finished.count++;
        for (const unit of UNITS) {
          const amount = amountOf(event.child.usage, unit);
          total[unit] += amount;
          dearest[unit] = Math.max(dearest[unit], amount);
        }
      },
    });
  }

  /** `mayStart` is how many more children the limits allow. Undefined until enough have finished. */
  toCome(unit: Unit, mayStart: number): number | undefined {
    const { count, total, dearest } = this.#finished;
    if (count < LEAST_FINISHED) return undefined;
    const { queued, running } = this.#state.run.counts;
    // The dearest is left out, since one child pays for the text that all of them share.
    const each = (total[unit] - dearest[unit]) / (count - 1);
    const begun = amountOf(this.#state.run.usage, unit) - total[unit];
    return each * Math.min(queued, mayStart) + Math.max(0, each * running - begun);
  }
}
