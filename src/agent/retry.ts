import { onAbort, sleep } from "../base/abort.ts";
import { formatDuration } from "../base/text.ts";
import type { Model, Reply } from "../ports.ts";
import type { Usage } from "../snippet-api/types.ts";
import { Halt } from "./ending.ts";
import type { Paces } from "./pace.ts";
import { classifyFailure } from "./provider-errors.ts";

const FIRST_WAIT_MS = 500;
const TRANSIENT_RETRIES = 3;
/** An overload lasts longer than a glitch; these span as long as Pi's own retries do. */
const OVERLOAD_RETRIES = 5;
/** With doubling waits these span a minute, the usual window. They count only while no sibling gets through. */
const RATE_RETRIES = 7;
const LONGEST_WAIT_MS = 5 * 60_000;

/** The providers whose key or quota has failed. */
export class Outages {
  readonly #controllers = new Map<string, AbortController>();

  /** Before a new run, for which the user may have mended the cause. */
  forget(): void {
    for (const [provider, { signal }] of this.#controllers) if (signal.aborted) this.#controllers.delete(provider);
  }

  /** Calls `fail` when a child that waits to use this model has no hope, or at once if it has none. Returns the undo. */
  watch(model: Model, fail: (halt: Halt) => void): () => void {
    const { signal } = this.of(model.provider);
    return onAbort(signal, () => fail(signal.reason));
  }

  /** Fires with a Halt. */
  of(provider: string): AbortController {
    const controller = this.#controllers.get(provider) ?? new AbortController();
    this.#controllers.set(provider, controller);
    return controller;
  }
}

/** What stands between a conversation and its provider. */
export interface Limits {
  budget: {
    /** Why no further request may be sent. It may wait for the user's answer. */
    refusal(signal: AbortSignal): Promise<string | undefined>;
    charge(usage: Usage): void;
  };
  paces: Paces;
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
export async function sendWithRetries(send: () => Promise<Reply>, setup: RetrySetup): Promise<Reply> {
  const { model, signal, limits } = setup;
  const { budget } = limits;
  const pace = limits.paces.of(model.provider);
  const outage = limits.outages.of(model.provider);
  let errors = 0;
  let refusals = 0;
  let answered = pace.answered;

  const attempt = async (): Promise<{ reply: Reply; waitMs?: number }> => {
    signal.throwIfAborted();
    outage.signal.throwIfAborted();
    const spent = await budget.refusal(signal);
    signal.throwIfAborted();
    if (spent) throw new Halt({ kind: "aborted", error: spent, final: true, limited: true });
    const reply = await send();
    budget.charge(reply.usage);
    const { failure } = reply;
    if (!failure) {
      pace.succeeded();
      return { reply };
    }
    signal.throwIfAborted();
    if (failure.tooLong && setup.shrink()) return { reply, waitMs: 0 };
    const { message, retryAfterMs = 0 } = failure;
    const type = classifyFailure(failure);
    if (type === "account" || (type === "rate" && retryAfterMs > LONGEST_WAIT_MS)) {
      const error = type === "rate" ? `${message} (retry after ${formatDuration(retryAfterMs)})` : message;
      outage.abort(new Halt({ kind: "crashed", error, final: true }));
      throw outage.signal.reason;
    }
    if (pace.answered !== answered) refusals = 0;
    answered = pace.answered;
    if (type === "rate" && refusals < RATE_RETRIES) {
      pace.refused(failure.retryAfterMs ?? FIRST_WAIT_MS * 2 ** refusals);
      refusals++;
      return { reply, waitMs: 0 };
    }
    const retries = /overloaded/i.test(message) ? OVERLOAD_RETRIES : TRANSIENT_RETRIES;
    if (type !== "transient" || errors >= retries) throw new Halt({ kind: "crashed", error: message });
    // The jitter keeps siblings that failed together from coming back together.
    const backoff = FIRST_WAIT_MS * 2 ** errors++ * (0.75 + Math.random() / 2);
    return { reply, waitMs: Math.min(LONGEST_WAIT_MS, Math.max(retryAfterMs, backoff)) };
  };

  for (;;) {
    const held = !pace.isOpen;
    if (held) setup.onWait("rate limit");
    if (!(await pace.enter(signal))) throw signal.reason;
    if (held) setup.onWait(undefined);
    const { reply, waitMs } = await attempt().finally(() => pace.leave());
    if (waitMs === undefined) return reply;
    if (waitMs === 0) continue;
    setup.onWait("retry");
    await sleep(waitMs, signal);
    setup.onWait(undefined);
  }
}
