import type { MergeCall } from "../engine/protocol.ts";
import type { MergeResult } from "../snippet-api/types.ts";
import { call } from "./host-calls.ts";
import { plainFields } from "./plain-options.ts";
import { currentScope, stageOf } from "./scope.ts";

/** The children behind spawn results, run ids, stage outcomes or a whole workflow's result. */
function childrenIn(given: unknown): MergeCall["results"] {
  if (typeof given === "string") return [{ runId: given }];
  if (typeof given !== "object" || given === null)
    throw new TypeError(`merge() takes spawn results or stage outcomes, not ${given}.`);
  if (Symbol.iterator in given) return [...(given as Iterable<unknown>)].flatMap(childrenIn);
  const { ok, runId, error, items, outcomes, changedFiles } = given as Record<string, unknown>;
  if (items) return childrenIn(items);
  if (typeof ok === "boolean" && !outcomes)
    return [{ runId: runId as string | undefined, error: ok ? undefined : String(error) }];
  if (typeof runId === "string" || changedFiles) return [{ runId: String(runId) }];
  if ("then" in given) throw new TypeError("merge() was given a promise. Await each spawn first.");
  // Of a workflow's stages, those that only read have nothing to merge.
  const mayHavePatch = (each: { ok?: unknown; changedFiles?: unknown; items?: unknown[] }): boolean =>
    each?.ok !== true ||
    each.changedFiles !== undefined ||
    (each.items?.some((item) => mayHavePatch(item as object)) ?? false);
  return childrenIn(Object.values(outcomes ?? given).filter(mayHavePatch));
}

export async function merge(results: unknown, options: object = {}): Promise<MergeResult> {
  return call("merge", {
    results: childrenIn(results),
    options: plainFields(options),
    stage: stageOf(currentScope()),
  } satisfies MergeCall);
}
