import { sleep } from "../base/abort.ts";
import { messageOf } from "../base/errors.ts";
import { formatDuration } from "../base/text.ts";
import type { Reply } from "../ports.ts";
import type { Budget } from "../session/budget.ts";
import type { FailureKind } from "../snippet-api/types.ts";
import type { ChildRecord } from "../store/records.ts";
import { paceOf } from "./pace.ts";
import { classifyFailure } from "./provider-errors.ts";

const FIRST_WAIT_MS = 500;
const TRANSIENT_RETRIES = 3;
/** An overload lasts longer than a glitch; these span as long as Pi's own retries do. */
const OVERLOAD_RETRIES = 5;
/** With doubling waits these span a minute, the usual window. They count only while no sibling gets through. */
const RATE_RETRIES = 7;
const LONGEST_WAIT_MS = 5 * 60_000;

export interface Failure {
  kind: FailureKind;
  error: string;
  /** Trying again cannot help. */
  final?: boolean;
  /** A budget of the run is spent. */
  limited?: boolean;
}

/** Thrown, or used as a signal's reason, to end a child in a given way. */
export class Halt extends Error {
  readonly failure: Failure;

  constructor(failure: Failure) {
    super(failure.error);
    this.failure = failure;
  }
}

export function failureOf(error: unknown, signal: AbortSignal): Failure {
  const cause = signal.aborted ? signal.reason : error;
  return cause instanceof Halt
    ? cause.failure
    : { kind: signal.aborted ? "aborted" : "crashed", error: messageOf(cause), final: true };
}

/** The providers whose key or quota has failed in a run. */
export class Outages {
  readonly #controllers = new Map<string, AbortController>();

  /** Fires with a Halt. */
  of(provider: string): AbortController {
    const controller = this.#controllers.get(provider) ?? new AbortController();
    this.#controllers.set(provider, controller);
    return controller;
  }
}

export interface RequestSetup {
  provider: string;
  signal: AbortSignal;
  budget: Budget;
  outages: Outages;
  /** Called with every attempt, failed ones too. */
  onReply(reply: Reply): void;
  onWait(reason: ChildRecord["waiting"]): void;
}

/** Sends one turn until it has really finished. Throws a Halt, or the signal's reason. */
export async function request(send: () => Promise<Reply>, setup: RequestSetup): Promise<Reply> {
  const { provider, signal, budget } = setup;
  const pace = paceOf(provider);
  const outage = setup.outages.of(provider);
  let errors = 0;
  let refusals = 0;
  let answered = pace.answered;

  const attempt = async (): Promise<{ reply: Reply; waitMs?: number }> => {
    signal.throwIfAborted();
    outage.signal.throwIfAborted();
    const spent = budget.spent();
    if (spent) throw new Halt({ kind: "aborted", error: spent, final: true, limited: true });
    const reply = await send();
    budget.charge(reply.usage);
    setup.onReply(reply);
    const { failure } = reply;
    if (!failure) {
      pace.succeeded();
      return { reply };
    }
    signal.throwIfAborted();
    if (failure.shortened) return { reply, waitMs: 0 };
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
