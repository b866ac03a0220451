import type { Theme, ThemeColor } from "@mariozechner/pi-coding-agent";
import { formatDuration, plural } from "../../base/text.ts";
import type { EngineName } from "../../engine/protocol.ts";
import { childrenText } from "../../fleet/counts-text.ts";
import type { Usage } from "../../snippet-api/types.ts";
import { costText, tokensText } from "../../snippet-api/usage-text.ts";
import type { Counts, Status } from "../../store/records.ts";
import { BACKGROUND_SHORTCUT, FLEET_SHORTCUT } from "../names.ts";
import { flat, flow, prose } from "./lines.ts";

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
  /** The run goes on beside the conversation. */
  background?: boolean;
  /** The value is an object with `ok: false`. */
  notOk?: boolean;
  resumedFrom?: string;
  fullOutputPath?: string;
}

export function hasFailures({ counts, failedStages, failedCalls = 0, deniedCalls = 0 }: ToolDetails): boolean {
  return counts.failed + failedStages + failedCalls + deniedCalls > 0;
}

/** The call has returned, and its run goes on in the background. */
export function wentToBackground({ background, status }: ToolDetails): boolean {
  return background === true && (status === "running" || status === "queued");
}

type Part = [ThemeColor, string];

/** What became of the snippet itself. A clean ending needs no words. */
function stateOf(details: ToolDetails): Part | undefined {
  if (details.status === "failed") return ["error", "✗ the snippet failed"];
  if (details.status === "aborted") return ["error", "✗ cancelled"];
  if (details.status === "running")
    return ["accent", details.asking ? "? waiting for your answer" : details.paused ? "‖ paused" : "● running"];
  if (details.notOk) return ["warning", "! returned ok: false"];
  return hasFailures(details) ? ["warning", "! ended with failures"] : undefined;
}

function partsOf(details: ToolDetails): (Part | undefined)[] {
  const { status, counts, usage, failedStages, deniedCalls, durationMs, runId } = details;
  // A tool call that has returned is not drawn again, so its figures would only go stale.
  if (wentToBackground(details))
    return [
      ["accent", `↗ went to the background as run ${flat(runId)}`],
      ["dim", `${FLEET_SHORTCUT} fleet`],
    ];
  if (status === "queued")
    return [
      ["warning", "○ waiting for an earlier run"],
      ["dim", `${BACKGROUND_SHORTCUT} sends that one to the background`],
    ];
  const children = childrenText(counts, status);
  const hasSpent = children !== "" || usage.totalTokens > 0;
  const partIf = (shown: unknown, color: ThemeColor, text: string): Part | undefined =>
    shown ? [color, text] : undefined;
  return [
    stateOf(details),
    partIf(children, counts.failed > 0 ? "error" : "muted", children),
    partIf(deniedCalls, "warning", plural(deniedCalls ?? 0, "denied call")),
    partIf(failedStages, "error", `${plural(failedStages, "stage")} not ok`),
    partIf(hasSpent, "muted", tokensText(usage)),
    partIf(hasSpent, "muted", costText(usage)),
    partIf(status !== "running" || children, "muted", formatDuration(durationMs)),
    partIf(children, "dim", flat(runId)),
    // A question has the keyboard, so no shortcut works.
    partIf(status === "running" && !details.asking, "dim", `${BACKGROUND_SHORTCUT} background`),
  ];
}

/** State, children, cost and time. */
export function statusLines(details: ToolDetails, width: number, theme: Theme): string[] {
  const parts = partsOf(details).flatMap((part) => (part ? [theme.fg(...part)] : []));
  if (details.status === "completed" && !stateOf(details)) parts[0] = `${theme.fg("success", "✓")} ${parts[0]}`;
  return flow(parts, theme.fg("muted", " · "), width);
}

export function logLines(logs: string[], expanded: boolean, width: number, theme: Theme): string[] {
  return expanded
    ? logs.flatMap((line) => prose(line, width, theme, "dim"))
    : logs.slice(-LOG_LINES).map((line) => theme.fg("dim", flat(line)));
}
