import type { AgentToolResult, AgentToolUpdateCallback } from "@mariozechner/pi-agent-core";
import type { Host } from "../ports.ts";
import { resultForModel } from "../session/report/for-model.ts";
import type { Runner } from "../session/session.ts";
import type { RunRecord } from "../store/records.ts";
import type { ToolParams } from "./description.ts";
import type { ToolDetails } from "./views/tool-row.ts";

const LIVE_LOG_LINES = 10;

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
    paused,
    durationMs,
    resumedFrom,
  };
}

/** The `codemode` tool's `execute`. */
export async function executeTool(
  runner: Runner,
  host: Host,
  { code, label, timeoutMs, resume }: ToolParams,
  signal: AbortSignal | undefined,
  onUpdate: AgentToolUpdateCallback<ToolDetails> | undefined,
): Promise<AgentToolResult<ToolDetails>> {
  if (code === undefined && resume === undefined)
    throw new Error("Give code, or resume with the id of an earlier run.");
  if (timeoutMs !== undefined && !(timeoutMs > 0))
    throw new Error("timeoutMs must be a positive number of milliseconds.");
  const onProgress = (run: RunRecord): void => onUpdate?.({ content: [], details: detailsOf(run) });
  const report = await runner.submit(
    { entry: "tool", source: code === undefined ? undefined : { code }, label, timeoutMs, resume, signal, onProgress },
    host,
  );
  const { content, fullOutputPath } = resultForModel(report);
  // Children's usage went to the session as it came in. Returning it here too would count it twice.
  return { content, details: { ...detailsOf(report.run), fullOutputPath }, isError: report.error !== undefined };
}
