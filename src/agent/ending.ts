import { messageOf } from "../base/errors.ts";
import type { FailureKind, SpawnSuccess } from "../snippet-api/types.ts";

export interface Failure {
  kind: FailureKind;
  error: string;
  /** Trying again cannot help. */
  final?: boolean;
  /** A budget of the run is spent. */
  limited?: boolean;
  /** The model or its provider declined the content. */
  refused?: boolean;
}

export type Success = Pick<SpawnSuccess, "text" | "earlierText" | "repaired" | "outOfTurns"> & { data?: unknown };

/** How a conversation ended. A failure keeps the last thing that the model said. */
export type Ending = Success | (Failure & { text: string; earlierText?: string });

/** Thrown, or used as a signal's reason, to end a child in a given way. */
export class Halt extends Error {
  readonly failure: Failure;

  constructor(failure: Failure) {
    super(failure.error);
    this.failure = failure;
  }
}

export function budgetSpent(error: string): Halt {
  return new Halt({ kind: "aborted", error, final: true, limited: true });
}

export function failureOf(error: unknown, signal: AbortSignal): Failure {
  const cause = signal.aborted ? signal.reason : error;
  return cause instanceof Halt
    ? cause.failure
    : { kind: signal.aborted ? "aborted" : "crashed", error: messageOf(cause), final: true };
}
