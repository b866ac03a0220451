import type { Ending } from "../agent/ending.ts";
import { clip } from "../base/text.ts";
import { LIMITS } from "../config/limits.ts";
import type { SpawnReply } from "../engine/protocol.ts";
import type { SpawnSuccess } from "../snippet-api/types.ts";
import type { RunState } from "../state/run-state.ts";
import type { ChildRecord } from "../store/records.ts";

/** Settles a child's record, and makes the snippet's result from it. */
export function conclude(state: RunState, record: ChildRecord, ending: Ending, at: number): SpawnReply {
  const endedAt = Date.now();
  const {
    runId,
    model,
    usage,
    replayed,
    cached,
    patchPath,
    changedFiles,
    keptPath,
    denied,
    dropped,
    origin = runId,
  } = record;
  const durationMs = endedAt - (record.workAt ?? endedAt);
  const facts = {
    runId,
    model,
    usage,
    durationMs,
    replayed,
    cached,
    patchPath,
    changedFiles,
    keptPath,
    denied,
    dropped,
  };
  const settled = { endedAt, output: clip(ending.text, LIMITS.recordOutputBytes), tool: undefined, waiting: undefined };
  if (!("kind" in ending)) {
    state.updateChild(record, { ...settled, status: "completed", outOfTurns: ending.outOfTurns });
    return { result: { ok: true, ...ending, ...facts } as SpawnSuccess, at, origin };
  }
  const { kind, text, earlierText, final, limited } = ending;
  const error = clip(ending.error, LIMITS.stackBytes);
  state.updateChild(record, { ...settled, status: kind === "aborted" ? "aborted" : "failed", kind, error });
  return { result: { ok: false, kind, error, text, earlierText, ...facts }, at, origin, final, limited };
}

/** Concludes a child with an answer that another one was paid for. */
export function concludeWith(
  state: RunState,
  record: ChildRecord,
  earlier: SpawnSuccess,
  how: "replayed" | "cached",
  at: number,
): SpawnReply {
  const {
    runId: origin,
    model,
    patchPath,
    changedFiles,
    keptPath,
    dropped,
    text,
    earlierText,
    data,
    repaired,
    outOfTurns,
  } = earlier;
  Object.assign(record, {
    origin,
    model,
    patchPath,
    changedFiles,
    keptPath,
    dropped,
    outdated: undefined,
    [how]: true,
  });
  for (const denial of earlier.denied ?? [])
    if (!record.denied?.some(({ call }) => call === denial.call)) state.deny(denial, record);
  return conclude(state, record, { text, earlierText, data, repaired, outOfTurns }, at);
}
