import { pick } from "../base/objects.ts";
import type { RunRecord } from "../store/records.ts";
import type { ToolDetails } from "./views/status.ts";

const LIVE_LOG_LINES = 10;

/** What the views need of a run, as it is now. */
export function detailsOf(run: RunRecord): ToolDetails {
  const { logs, stages, startedAt, endedAt } = run;
  return {
    version: 1,
    runId: run.id,
    ...pick(run, ["status", "engine", "paused", "asking", "background", "resumedFrom"]),
    ...pick(run, ["notOk", "failedCalls", "deniedCalls"]),
    failedStages: stages.filter(({ status }) => status === "failed" || status === "aborted").length,
    counts: { ...run.counts },
    usage: { ...run.usage },
    logs: endedAt === undefined ? logs.slice(-LIVE_LOG_LINES) : logs,
    durationMs: startedAt === undefined ? 0 : (endedAt ?? Date.now()) - startedAt,
  };
}
