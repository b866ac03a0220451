// A session remembers which of its runs are under way, so that it can offer to resume them when it is opened again.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@mariozechner/pi-coding-agent";
import { inert, oneLine } from "../../base/text.ts";
import type { RunHandle } from "../../session/run-request.ts";
import { places, RUN_ID } from "../../store/paths.ts";
import { branchEntries } from "../branch.ts";

const RUN_ENTRY = "codemode-run";

interface RunEntry {
  version: 1;
  runId: string;
  label: string;
  open: boolean;
  resumedFrom?: string;
}

/** Marks a run as under way from its first child on. If `closed` fires first, the mark stays. */
export function markWhileGoing(pi: ExtensionAPI, { state, on }: RunHandle, closed: AbortSignal): void {
  let open = false;
  on(({ type }) => {
    const isDue = open ? type === "run_end" && !closed.aborted : type === "child_start";
    if (!isDue) return;
    open = !open;
    const { id: runId, label, resumedFrom } = state.run;
    pi.appendEntry(RUN_ENTRY, { version: 1, runId, label, open, resumedFrom } satisfies RunEntry);
  });
}

export function offerToResume(ctx: ExtensionContext): void {
  const settled = new Set<string | undefined>();
  const cutShort: RunEntry[] = [];
  for (const entry of branchEntries(ctx, RUN_ENTRY) as Iterable<RunEntry>) {
    const isKept = (): boolean => RUN_ID.test(entry.runId) && existsSync(join(places(getAgentDir()).runs, entry.runId));
    if (entry.open && !settled.has(entry.runId) && isKept()) cutShort.push(entry);
    settled.add(entry.runId).add(entry.resumedFrom);
  }
  const offers = cutShort
    .slice(0, 4)
    .map(({ runId, label }) => `/cx --resume ${runId} (${oneLine(String(label), 30)})`);
  if (offers.length > 0)
    ctx.ui.notify(inert(`Cut short, with finished work kept. To go on: ${offers.join(", ")}`), "info");
}
