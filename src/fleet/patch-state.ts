import { existsSync } from "node:fs";
import { isApplied } from "../git/patch.ts";
import type { ChildRecord } from "../store/records.ts";

const FRESH_MS = 1000;

export type PatchState = "waiting" | "applied" | "removed";

const known = new WeakMap<ChildRecord, { state: PatchState; at: number }>();

/** Undefined for a child without a patch, or whose patch a later one has replaced. The view asks for each frame, so the disk is read at most once a second. */
export function patchState(child: ChildRecord, now: number): PatchState | undefined {
  const { patchPath } = child;
  if (!patchPath || (child.superseded && !isApplied(patchPath))) return undefined;
  const last = known.get(child);
  if (last && Math.abs(now - last.at) < FRESH_MS) return last.state;
  const state = isApplied(patchPath) ? "applied" : existsSync(patchPath) ? "waiting" : "removed";
  known.set(child, { state, at: now });
  return state;
}
