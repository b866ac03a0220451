import type { Theme } from "@mariozechner/pi-coding-agent";
import { type Component, wrapTextWithAnsi } from "@mariozechner/pi-tui";
import { formatCost, formatDuration, formatTokens, plural } from "../../base/text.ts";
import type { EngineName } from "../../engine/protocol.ts";
import type { Usage } from "../../snippet-api/types.ts";
import type { Counts, Status } from "../../store/records.ts";
import type { ToolParams } from "../description.ts";
import { code, component, flat, folded, prose } from "./lines.ts";

const CODE_LINES = 6;
const RESULT_LINES = 6;
const LOG_LINES = 3;

/** Stored with each result of the tool, and as part of a console entry. */
export interface ToolDetails {
  version: 1;
  runId: string;
  status: Status;
  engine?: EngineName;
  counts: Counts;
  failedStages: number;
  failedCalls?: number;
  deniedCalls?: number;
  asking?: boolean;
  usage: Usage;
  logs: string[];
  durationMs: number;
  paused?: boolean;
  resumedFrom?: string;
  fullOutputPath?: string;
}

/** A session may also hold results of Pi's own codemode, and errors from before a run began. */
function ours(details: unknown): ToolDetails | undefined {
  return (details as Partial<ToolDetails> | undefined)?.counts ? (details as ToolDetails) : undefined;
}

export function isFailure(details: unknown): boolean {
  const status = ours(details)?.status;
  return status === "failed" || status === "aborted";
}

export function hasFailures({ counts, failedStages, failedCalls = 0, deniedCalls = 0 }: ToolDetails): boolean {
  return counts.failed + failedStages + failedCalls + deniedCalls > 0;
}

/** State, children, cost and time. `flawed` marks a result that itself says `ok: false`. */
export function statusLines(details: ToolDetails, width: number, theme: Theme, flawed = false): string[] {
  const { status, counts, usage, failedStages, durationMs, paused, runId } = details;
  if (status === "queued") return [theme.fg("warning", "○ waiting for an earlier run")];
  const { queued, running, done, failed } = counts;
  const children = queued + running + done + failed > 0;
  const states = {
    running: theme.fg("accent", details.asking ? "? waiting for your answer" : paused ? "‖ paused" : "● running"),
    completed:
      hasFailures(details) || flawed
        ? theme.fg("warning", flawed ? "! not ok" : "! ended with failures")
        : theme.fg("success", "✓"),
    failed: theme.fg("error", "✗ failed"),
    aborted: theme.fg("error", "✗ cancelled"),
  };
  const muted = (text: string): string => theme.fg("muted", text);
  const parts = [
    ...(children && status === "running" ? [muted(`${queued} queued`), muted(`${running} running`)] : []),
    ...(children ? [muted(`${done} done`), theme.fg(failed > 0 ? "error" : "muted", `${failed} failed`)] : []),
    ...(details.deniedCalls ? [theme.fg("warning", plural(details.deniedCalls, "denied call"))] : []),
    ...(failedStages > 0 ? [theme.fg("error", `${plural(failedStages, "stage")} not ok`)] : []),
    ...(children || usage.totalTokens > 0
      ? [muted(`${formatTokens(usage.totalTokens)} tokens`), muted(formatCost(usage.cost))]
      : []),
    ...(status === "running" && !children ? [] : [muted(formatDuration(durationMs))]),
    ...(children ? [theme.fg("dim", flat(runId))] : []),
  ];
  return wrapTextWithAnsi(`${states[status]} ${parts.join(muted(" · "))}`, Math.max(2, width));
}

export function logLines(logs: string[], expanded: boolean, width: number, theme: Theme): string[] {
  return expanded
    ? logs.flatMap((line) => prose(line, width, theme, "dim"))
    : logs.slice(-LOG_LINES).map((line) => theme.fg("dim", flat(line)));
}

export function drawCall(params: ToolParams | undefined, expanded: boolean, theme: Theme): Component {
  const about = [params?.label, params?.resume && `resume ${params.resume}`].filter(Boolean).map(flat).join(" · ");
  const source = typeof params?.code === "string" ? params.code : "";
  return component((width) => [
    `${theme.fg("toolTitle", theme.bold("codemode"))} ${theme.fg("accent", about)}`,
    ...(source ? folded(source, CODE_LINES, expanded, theme, (text) => code(text, width)) : []),
  ]);
}

export function drawResult(
  result: { content: { type: string; text?: string }[]; details?: unknown },
  expanded: boolean,
  isError: boolean,
  theme: Theme,
): Component {
  const details = ours(result.details);
  const text = result.content.flatMap((block) => block.text ?? []).join("\n");
  const live = details?.status === "running";
  return component((width) => [
    "",
    ...(details && (live || (expanded && !isError)) ? logLines(details.logs, expanded, width, theme) : []),
    ...(text
      ? folded(text, RESULT_LINES, expanded, theme, (part) =>
          prose(part, width, theme, isError ? "error" : "toolOutput"),
        )
      : []),
    ...(details ? statusLines(details, width, theme) : []),
  ]);
}
