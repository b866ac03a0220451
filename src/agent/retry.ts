import { follow, sleep, waitAtMost } from "../base/abort.ts";
import { remember } from "../base/objects.ts";
import { formatDuration } from "../base/text.ts";
import type { Model, ProviderFailure, Reply, RetrySettings } from "../ports.ts";
import type { Usage } from "../snippet-api/types.ts";
import { budgetSpent, Halt } from "./ending.ts";
import type { Outage, Outages } from "./outages.ts";
import { Pace, type Ticket } from "./pace.ts";
import { judgeFailure, type Verdict } from "./provider-errors.ts";

const PI_DEFAULTS: RetrySettings = {
  maxRetries: 3,
  baseDelayMs: 2000,
  maxDelayMs: 60_000,
  providerRetries: 0,
  maxNamedWaitMs: 60_000,
};
/** With these on top of the default retries, the pauses span a minute, which is the usual window of a rate limit. */
const EXTRA_PAUSES = 4;
/** A fan-out has paid for its progress, so it waits at least this long where a provider asks it to. */
const NAMED_WAIT_MS = 5 * 60_000;
const LONGEST_QUICK_WAIT_MS = 8000;

/** What stands between a conversation and its provider. */
export interface Limits {
  budget: {
    /** Why no further request may be sent. It may wait for the user's answer. */
    refusal(signal: AbortSignal): Promise<string | undefined>;
    charge(usage: Usage): void;
  };
  /** By model name, since providers set their limits by model. */
  paces: Map<string, Pace>;
  outages: Outages;
}

/** Why a request is not under way; undefined once it is. */
export type Wait = "rate limit" | "retry" | undefined;

export interface RetrySetup {
  model: Model;
  signal: AbortSignal;
  limits: Limits;
  /** Makes the next attempt shorter. False if nothing is left to drop. */
  shrink(): boolean;
  /** Makes the next attempt ask for JSON in text, in place of the answer tool. False if there is no such tool. */
  dropAnswerTool(): boolean;
  onWait(reason: Wait): void;
}

/** Sends one turn until it has really finished. Throws a Halt, or the signal's reason. */
export function sendWithRetries(send: () => Promise<Reply>, setup: RetrySetup): Promise<Reply> {
  return new Turn(setup).run(send);
}

class Turn {
  readonly #setup: RetrySetup;
  readonly #settings: RetrySettings;
  readonly #pace: Pace;
  readonly #pausesAtStart: number;
  /** Ends the waits of this turn, on a cancel or an outage. A request that is under way is left to finish. */
  readonly #waits: ReturnType<typeof follow>;
  #retries = 0;
  /** The outages that this turn has met. Meeting one again in a request that tests it confirms it. */
  readonly #met = new Map<Outage, number>();
  #testing: { outage: Outage; done(): void } | undefined;

  constructor(setup: RetrySetup) {
    const { model, limits, signal } = setup;
    this.#setup = setup;
    this.#settings = model.retry ?? PI_DEFAULTS;
    this.#pace = remember(limits.paces, model.name, () => new Pace());
    this.#pausesAtStart = this.#pace.pauses;
    this.#waits = follow(signal, ...limits.outages.signalsOf(model));
  }

  async run(send: () => Promise<Reply>): Promise<Reply> {
    const { signal, limits, onWait } = this.#setup;
    try {
      for (;;) {
        const ticket = await this.#admit();
        let waitMs: number;
        try {
          const reply = await send();
          limits.budget.charge(reply.usage);
          if (!reply.failure) {
            this.#pace.succeeded();
            return reply;
          }
          signal.throwIfAborted();
          waitMs = this.#remedy(reply.failure, ticket);
        } finally {
          this.#pace.leave();
        }
        if (waitMs === 0) continue;
        onWait("retry");
        await sleep(waitMs, this.#waits.controller.signal);
        onWait(undefined);
      }
    } finally {
      this.#stopTesting();
      this.#waits.release();
    }
  }

  /** Waits until the budget, the provider's health and its pace all allow a request at the same moment. */
  async #admit(): Promise<Ticket> {
    const { model, limits, onWait } = this.#setup;
    const { signal } = this.#waits.controller;
    const isHeldBack = (): boolean => !this.#testing && limits.outages.isInDoubt(model);
    for (;;) {
      signal.throwIfAborted();
      if (isHeldBack()) {
        onWait("retry");
        await limits.outages.verdict(model, signal).finally(() => onWait(undefined));
        continue;
      }
      await this.#checkBudget();
      let held = false;
      const ticket = await this.#pace.enter(signal, () => {
        if (!held) onWait("rate limit");
        held = true;
      });
      if (held) onWait(undefined);
      if (!ticket) throw signal.reason;
      // The money may have gone during the wait. A check that is slow to answer is asking the user, so the slot goes back.
      const check = held ? this.#checkBudget() : undefined;
      const passes = check?.then(
        () => true,
        () => false,
      );
      const isPaidFor = !passes || (await waitAtMost(passes, 0, signal));
      if (isPaidFor && !signal.aborted && !isHeldBack()) return ticket;
      this.#pace.leave();
      await check;
    }
  }

  async #checkBudget(): Promise<void> {
    const { signal, limits } = this.#setup;
    const spent = await limits.budget.refusal(signal);
    signal.throwIfAborted();
    if (spent) throw budgetSpent(spent);
  }

  /** Returns how long to wait before the next attempt, or throws if there is to be none. */
  #remedy(failure: ProviderFailure, ticket: Ticket): number {
    const { model, limits, shrink, dropAnswerTool } = this.#setup;
    const verdict = judgeFailure(failure, this.#longestWaitMs);
    const { remedy, waitMs = 0 } = verdict;
    const error = failure.message + (waitMs > this.#longestWaitMs ? ` (retry after ${formatDuration(waitMs)})` : "");
    const isOutage = remedy === "fail account" || remedy === "fail model";
    if (isOutage && !failure.routed) {
      const outage = remedy === "fail account" ? limits.outages.ofAccount(model) : limits.outages.ofModel(model);
      return this.#testOutage(outage, error);
    }
    this.#stopTesting();
    if (remedy === "refused") throw new Halt({ kind: "crashed", error, refused: true });
    // A router may send the next attempt elsewhere, so one model's limit or outage says nothing about it.
    if (isOutage) return this.#backOff(error, 0);
    if (remedy === "slow down" || (remedy === "make room" && this.#pace.wasCrowded(ticket)))
      return this.#slowDown(error, verdict, ticket);
    if ((remedy === "shrink" || remedy === "make room") && shrink()) return 0;
    if (remedy === "answer in text" && dropAnswerTool()) return 0;
    if (remedy === "retry" || (remedy !== "shrink" && verdict.mayPass)) return this.#backOff(error, waitMs);
    throw new Halt({ kind: "crashed", error });
  }

  get #longestWaitMs(): number {
    return Math.max(NAMED_WAIT_MS, this.#settings.maxNamedWaitMs);
  }

  /** Half a second at first, under the default settings. */
  #quickWaitMs(doublings: number): number {
    return Math.min(this.#settings.maxDelayMs, (this.#settings.baseDelayMs / 4) * 2 ** doublings);
  }

  /** Pi's own schedule: its retries, each with the quick ones of `retry.provider` inside it. */
  #backOff(error: string, namedMs: number): number {
    const { maxRetries, providerRetries, baseDelayMs, maxDelayMs } = this.#settings;
    const slow = Math.floor(this.#retries / (providerRetries + 1));
    const quick = this.#retries++ % (providerRetries + 1);
    const isQuick = quick < providerRetries;
    if ((!isQuick && slow >= maxRetries) || namedMs > this.#longestWaitMs) throw new Halt({ kind: "crashed", error });
    const ms = isQuick ? Math.min(LONGEST_QUICK_WAIT_MS, this.#quickWaitMs(quick)) : baseDelayMs * 2 ** slow;
    // The jitter keeps siblings that failed together from coming back together. It never makes a wait shorter than Pi's.
    return Math.max(namedMs, Math.min(maxDelayMs, ms * (1 + Math.random() / 4)));
  }

  #slowDown(error: string, { waitMs }: Verdict, ticket: Ticket): number {
    const { maxRetries } = this.#settings;
    const pauses = this.#pace.fruitlessPauses(this.#pausesAtStart);
    // With retries turned off, a request still goes again if it was our own fan-out that crowded it out.
    const goesAgain = maxRetries > 0 ? pauses < maxRetries + EXTRA_PAUSES : this.#pace.wasCrowded(ticket);
    // A request that was sent before the current pause began is no news, and does not lengthen it.
    const isNews = ticket.pauses === this.#pace.pauses;
    const guessMs = goesAgain && isNews && (pauses > 0 || waitMs === undefined) ? this.#quickWaitMs(pauses) : 0;
    this.#pace.refused(ticket, Math.max(waitMs ?? 0, guessMs));
    if (!goesAgain) throw new Halt({ kind: "crashed", error });
    return 0;
  }

  /** One turn sends again, for which Pi looks the key up afresh, while all others wait for the outcome. */
  #testOutage(outage: Outage, error: string): number {
    const halt = new Halt({ kind: "crashed", error, final: true });
    if (this.#testing?.outage === outage) outage.confirm(halt);
    outage.signal.throwIfAborted();
    this.#stopTesting();
    const times = (this.#met.get(outage) ?? 0) + 1;
    this.#met.set(outage, times);
    // Others get through while this request keeps failing, so the fault is its own.
    if (times > EXTRA_PAUSES) throw halt;
    if (outage.inDoubt) return 0;
    this.#testing = { outage, done: outage.suspect() };
    return this.#quickWaitMs(0);
  }

  #stopTesting(): void {
    this.#testing?.done();
    this.#testing = undefined;
  }
}
