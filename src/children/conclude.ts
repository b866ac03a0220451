import type { Ending } from "../agent/ending.ts";
import { pick } from "../base/objects.ts";
import { clip } from "../base/text.ts";
import { LIMITS } from "../config/limits.ts";
import type { SpawnReply } from "../engine/protocol.ts";
import type { SpawnSuccess } from "../snippet-api/types.ts";
import type { RunState } from "../state/run-state.ts";
import type { ChildRecord } from "../store/records.ts";

/** Settles a child's record, and makes the snippet's result from it. */
export function conclude(state: RunState, record: ChildRecord, ending: Ending, at: number): SpawnReply {
  const endedAt = Date.now();
  const { runId, model, usage, origin = runId, workAt = endedAt } = record;
  const ifAny = pick(record, ["replayed", "cached", "patchPath", "changedFiles", "keptPath", "denied", "dropped"]);
  const facts = { runId, model, usage, durationMs: endedAt - workAt, ...ifAny };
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
  const work = pick(earlier, ["model", "patchPath", "changedFiles", "keptPath", "dropped"]);
  Object.assign(record, work, { origin: earlier.runId, outdated: undefined, [how]: true });
  for (const denial of earlier.denied ?? [])
    if (!record.denied?.some(({ call }) => call === denial.call)) state.deny(denial, record);
  return conclude(state, record, pick(earlier, ["text", "earlierText", "data", "repaired", "outOfTurns"]), at);
}
