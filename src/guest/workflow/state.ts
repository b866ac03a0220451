import { unlessAborted } from "../../base/abort.ts";
import { messageOf } from "../../base/errors.ts";
import type { Slots } from "../../base/slots.ts";
import type { WorkflowCall } from "../../engine/protocol.ts";
import type { StageContext, StageFailure, Usage, WorkflowOptions, WorkflowProgress } from "../../snippet-api/types.ts";
import { noUsage } from "../../snippet-api/usage.ts";
import { call, engine } from "../host-calls.ts";
import { log } from "../output.ts";
import type { Scope } from "../scope.ts";

/** What the stages of one workflow share. */
export interface Flow {
  id: string;
  ctx: StageContext;
  usage: Usage;
  slots: Slots;
  signal: AbortSignal | undefined;
  onProgress: WorkflowOptions["onProgress"];
  /** Set once the host has said that a budget of the run is spent. */
  limit?: string;
}

/** Tells the host of a step in a workflow's life. */
export function step<T>(args: WorkflowCall): Promise<T> {
  return call<T>("workflow", args);
}

export function failure(kind: StageFailure["kind"], error: string): StageFailure {
  return { ok: false, kind, error, usage: noUsage(), durationMs: 0, attempts: 0 };
}

export function cancelled(): StageFailure {
  return failure("aborted", "The workflow was cancelled.");
}

/** Calls the snippet's own function, so that what it spawns belongs to `scope`. */
export function callBack<T>(flow: Flow, scope: Scope, work: () => T | Promise<T>): Promise<T> {
  return unlessAborted(engine.scopes.enter(scope, work), flow.signal);
}

/** A listener cannot fail the workflow. */
export function notify(flow: Flow, event: Omit<WorkflowProgress, "usage">): void {
  if (!flow.onProgress) return;
  const deliver = async (): Promise<unknown> => flow.onProgress?.({ ...event, usage: { ...flow.usage } });
  deliver().catch((error) => log(`onProgress threw: ${messageOf(error)}`));
}
