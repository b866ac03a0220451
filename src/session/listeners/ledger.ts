import { messageOf } from "../../base/errors.ts";
import { clip } from "../../base/text.ts";
import { LIMITS } from "../../config/limits.ts";
import type { Host } from "../../ports.ts";
import type { Listener, RunEvent, RunState } from "../../state/run-state.ts";
import type { ChildRecord, StageRecord } from "../../store/records.ts";

const LEDGER_ENTRY = "codemode-runscope";

function endOf({ status, kind, error }: ChildRecord | StageRecord): object {
  return status === "completed"
    ? { ok: true }
    : { ok: false, failureKind: kind, error: error && clip(error, LIMITS.logBytes) };
}

function entryFor(event: RunEvent, stages: StageRecord[]): object | undefined {
  if (event.type === "child_start" || event.type === "child_end") {
    const { runId } = event.child;
    const stage = stages[event.child.stage ?? -1];
    const span = { runId: stage?.workflow ?? runId, spanId: runId, parentSpanId: stage?.id ?? null };
    return event.type === "child_start"
      ? { ...span, kind: "spawn_start" }
      : { ...span, kind: "spawn_end", ...endOf(event.child) };
  }
  if (!("stage" in event)) return undefined;
  const { stage, type: kind } = event;
  const span = { runId: stage.workflow, spanId: stage.id, parentSpanId: stage.needs[0] ?? null, kind };
  if (event.type === "stage_end") return { ...span, ...endOf(stage) };
  if (event.type === "stage_start") return span;
  return { ...span, passed: event.passed, feedback: event.feedback && clip(event.feedback, LIMITS.logBytes) };
}

/** Appends the start and the end of each child and stage to the parent's session. */
export function ledger(state: RunState, host: Host): Listener {
  return {
    on(event) {
      const entry = entryFor(event, state.run.stages);
      try {
        if (entry) host.append(LEDGER_ENTRY, { version: 1, ...entry, ts: Date.now() });
      } catch (error) {
        state.note("ledger", `The session's ledger is incomplete: ${messageOf(error)}`);
      }
    },
  };
}
