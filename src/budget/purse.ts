import { onAbort } from "../base/abort.ts";
import { plural } from "../base/text.ts";
import type { SpendAnswer, SpendQuestion } from "../ports.ts";
import { noUsage } from "../snippet-api/usage.ts";
import type { RunState } from "../state/run-state.ts";
import { amountOf, amountText, roundUp, type Unit } from "./amounts.ts";
import { Forecast } from "./forecast.ts";

/** The first offer leaves this much room, so that a forecast that is a little low does not bring a second question. */
const MARGIN = 1.2;

type Figures = Omit<SpendQuestion, "unit">;

interface OpenQuestion {
  closed: Promise<void>;
  controller: AbortController;
  waiting: number;
}

/** What the runs that share a budget have spent, and what the user has said about it. */
export class Purse {
  readonly usage = noUsage();
  spawns = 0;
  /** The totals that the user has agreed to. */
  readonly agreed: Partial<Record<Unit, number>> = {};
  /** The unit of the question at which the user chose to stop. */
  stopped: Unit | undefined;
  nobodyToAsk = false;
  readonly #runs = new Map<RunState, Forecast>();
  #question: OpenQuestion | undefined;

  add(state: RunState): void {
    for (const earlier of this.#runs.keys()) if (earlier.run.endedAt !== undefined) this.#runs.delete(earlier);
    this.#runs.set(state, new Forecast(state));
  }

  get isAsking(): boolean {
    return this.#question !== undefined;
  }

  /** Undefined while no run has finished enough children to tell. */
  likelyTotal(unit: Unit, maxSpawns: number): number | undefined {
    const known = [...this.#runs.values()].flatMap((each) => each.toCome(unit, maxSpawns - this.spawns) ?? []);
    return known.length > 0 ? known.reduce((sum, more) => sum + more, amountOf(this.usage, unit)) : undefined;
  }

  /**
   * `allowed` is the amount that has been passed, or is likely to be. Children go on spending while the question waits
   * for the screen and for its answer, so its fields are worked out each time that they are read.
   */
  question(unit: Unit, allowed: number, maxSpawns: number): SpendQuestion {
    const now = (): Figures => this.#figures(unit, allowed, maxSpawns);
    return {
      unit,
      get text() {
        return now().text;
      },
      get spent() {
        return now().spent;
      },
      get offers() {
        return now().offers;
      },
    };
  }

  #figures(unit: Unit, allowed: number, maxSpawns: number): Figures {
    const spent = amountOf(this.usage, unit);
    const likely = this.likelyTotal(unit, maxSpawns);
    const counts = [...this.#runs.keys()].map(({ run }) => run.counts);
    const left = counts.reduce((sum, { queued, running }) => sum + queued + running, 0);
    const text = (amount: number): string => amountText(amount, unit);
    const setting = unit === "usd" && this.agreed.usd === undefined ? " (askAboveUsd)" : "";
    const lines = [
      `Subagents ${spent >= allowed ? "have reached" : "are likely to pass"} ${text(allowed)}${setting}. Go on?`,
      `Spent: ${text(spent)}${unit === "tokens" ? ", cost unknown" : ""}`,
      ...(left > 0 ? [`Left: ${plural(left, "subagent")}`] : []),
      `Likely total: ${likely === undefined ? "not known yet" : `about ${text(likely)}`}`,
    ];
    // With nothing spent and no forecast, there is only a round sum to offer.
    const enough = roundUp(Math.max((likely ?? 0) * MARGIN, spent >= allowed ? 2 * spent : 0) || 1);
    return { text: lines.join("\n"), spent, offers: spent < allowed ? [allowed, enough] : [enough] };
  }

  /** Puts a question to the user, for all the runs. `ask` must not reject. */
  open(question: SpendQuestion, ask: (signal: AbortSignal) => Promise<SpendAnswer>): void {
    const controller = new AbortController();
    const closed = ask(controller.signal).then((answer) => {
      if (controller.signal.aborted) return;
      this.#question = undefined;
      if (answer === undefined) this.nobodyToAsk = true;
      else if (answer === "stop") this.stopped = question.unit;
      else this.agreed[question.unit] = answer.upTo;
    });
    this.#question = { closed, controller, waiting: 0 };
  }

  /** Waits for the open question's answer, or for the signal. The question is withdrawn when nobody waits for it any more. */
  async answer(signal: AbortSignal): Promise<void> {
    const question = this.#question;
    if (!question) return;
    question.waiting++;
    let undo = (): void => {};
    await new Promise<void>((resolve) => {
      undo = onAbort(signal, resolve);
      void question.closed.then(resolve);
    });
    undo();
    if (--question.waiting > 0 || this.#question !== question) return;
    this.#question = undefined;
    question.controller.abort();
  }
}
