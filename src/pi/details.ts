import type { RunRecord } from "../store/records.ts";
import type { ToolDetails } from "./views/status.ts";

const LIVE_LOG_LINES = 10;

/** What the views need of a run, as it is now. */
export function detailsOf({
  id,
  status,
  engine,
  counts,
  usage,
  logs,
  stages,
  paused,
  failedCalls,
  deniedCalls,
  asking,
  background,
  notOk,
  startedAt,
  endedAt,
  resumedFrom,
}: RunRecord): ToolDetails {
  const failedStages = stages.filter((stage) => stage.status === "failed" || stage.status === "aborted").length;
  const shown = endedAt === undefined ? logs.slice(-LIVE_LOG_LINES) : logs;
  const durationMs = startedAt === undefined ? 0 : (endedAt ?? Date.now()) - startedAt;
  return {
    version: 1,
    runId: id,
    status,
    engine,
    counts: { ...counts },
    usage: { ...usage },
    logs: shown,
    failedStages,
    failedCalls,
    deniedCalls,
    asking,
    background,
    notOk,
    paused,
    durationMs,
    resumedFrom,
  };
}
