import { basename } from "node:path";
import { remember } from "../base/objects.ts";
import { formatDuration, formatTokens, plural } from "../base/text.ts";
import type { Usage } from "../snippet-api/types.ts";
import { addUsage, noUsage } from "../snippet-api/usage.ts";
import { cachedShare, costText } from "../snippet-api/usage-text.ts";
import { type ChildRecord, countChildren, isSettled, type RunRecord, type Status } from "../store/records.ts";
import { childrenText, countsText } from "./counts-text.ts";
import type { FleetRun } from "./fleet.ts";
import { type Group, groupsOf } from "./groups.ts";
import { patchState } from "./patch-state.ts";
import { saysNotOk } from "./values.ts";

export interface Row {
  key: string;
  depth: number;
  run: FleetRun;
  stage?: Group;
  child?: ChildRecord;
}

/** A row in words. The view, the plain table and the report all draw from this. */
export interface Cells {
  status: Status;
  /** It completed, but with failures below it or with a value that says `ok: false`. */
  flawed: boolean;
  /** It waits for the user's answer. */
  asking: boolean;
  /** Its activity starts with something that the user has to see. */
  urgent: boolean;
  state: string;
  label: string;
  model: string;
  activity: string;
  time: string;
  tokens: string;
  cached: string;
  cost: string;
}

const STATES: Record<Status, string> = {
  queued: "queued",
  running: "running",
  completed: "done",
  failed: "failed",
  aborted: "aborted",
};

/** What the filter looks at. */
function searchedIn(child: ChildRecord, now: number): unknown[] {
  return [child.label, child.runId, child.model, STATES[child.status], child.kind, child.error, activityOf(child, now)];
}

/** Run, stage and child, in the order that they were asked for. With a filter, folded runs open to show their matches. */
export function rowsOf(runs: FleetRun[], filter: string, isOpen: (run: FleetRun) => boolean): Row[] {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  const now = Date.now();
  const matches = (...fields: unknown[]): boolean => {
    const text = fields.join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return runs.flatMap((run): Row[] => {
    const { record } = run;
    const top: Row = { key: record.id, depth: 0, run };
    if (words.length === 0 && !isOpen(run)) return [top];
    const childRows = (children: ChildRecord[], depth: number, stageId = ""): Row[] =>
      children
        .filter((child) => words.length === 0 || matches(...searchedIn(child, now), stageId))
        .map((child) => ({ key: child.runId, depth, run, child }));
    const { loose, groups } = groupsOf(run);
    const stageRows = groups.flatMap((stage) => {
      const below = childRows(stage.children, 2, stage.record.id);
      const row: Row = { key: `${record.id} ${stage.key}`, depth: 1, run, stage };
      return below.length > 0 || matches(stage.record.id, STATES[stage.record.status]) ? [row, ...below] : [];
    });
    const below = [...childRows(loose, 1), ...stageRows];
    return below.length > 0 || matches(record.id, record.label, projectOf(record), STATES[record.status])
      ? [top, ...below]
      : [];
  });
}

function listed(...parts: unknown[]): string {
  return parts.filter(Boolean).join(", ");
}

function doing(child: ChildRecord): string | undefined {
  if (child.replayed || child.cached) return child.replayed ? "replayed" : "cached";
  if (child.waiting === "user") return undefined;
  if (child.waiting) return child.waiting === "retry" ? "waiting to retry" : "waiting on rate limit";
  if (child.status === "running") return child.tool ?? "waiting for the model";
  return [child.kind === "aborted" ? undefined : child.kind, child.error].filter(Boolean).join(": ");
}

/** What matters most comes first, since a narrow screen cuts off the end. */
export function activityOf(child: ChildRecord, now: number): string {
  const patch = patchState(child, now);
  const denied = child.denied?.length && `${child.denied.length} denied`;
  if (child.waiting === "user") return `${listed(denied, "asking you")}: ${child.tool ?? "a question"}`;
  const rest = listed(patch && `patch ${patch}`, doing(child));
  return denied && !rest ? `${denied}: ${child.denied?.[0]?.call}` : listed(denied, rest);
}

export function projectOf({ cwd }: RunRecord): string {
  return basename(cwd ?? "");
}

/** When the run was asked for, in local time, such as "2026-03-09 14:05". */
export function dateOf({ queuedAt }: RunRecord): string {
  const local = new Date(queuedAt - new Date(queuedAt).getTimezoneOffset() * 60_000);
  return local.toJSON()?.slice(0, 16).replace("T", " ") ?? "";
}

export function totalUsage(spenders: { usage: Usage }[]): Usage {
  return spenders.reduce((total, { usage }) => addUsage(total, usage), noUsage());
}

function figures(usage: Usage): Pick<Cells, "tokens" | "cached" | "cost"> {
  return { tokens: formatTokens(usage.totalTokens), cached: cachedShare(usage), cost: costText(usage) };
}

function span(from: number | undefined, to: number): string {
  return from === undefined ? "" : formatDuration(to - from);
}

function childCells(child: ChildRecord, now: number): Cells {
  const { status, label, model, workAt, activeAt, endedAt } = child;
  const asking = child.waiting === "user";
  return {
    status,
    flawed: status === "completed" && child.denied !== undefined,
    asking,
    urgent: asking || child.denied !== undefined || patchState(child, now) === "waiting",
    state: STATES[status],
    label,
    model,
    activity: activityOf(child, now),
    time: isSettled(child) ? span(workAt, endedAt ?? now) : activeAt === undefined ? "" : `${span(activeAt, now)} ago`,
    ...figures(child.usage),
  };
}

function stageCells({ record, label, children }: Group, now: number): Cells {
  const { status, kind, waiting = 0, startedAt, endedAt } = record;
  const counts = countChildren(children);
  if (status === "running") counts.queued += waiting;
  return {
    status,
    flawed: status === "completed" && counts.failed > 0,
    asking: false,
    urgent: false,
    state: kind === "skipped" ? kind : STATES[status],
    label,
    model: "",
    activity: [kind, countsText(counts)].filter(Boolean).join(": "),
    time: span(startedAt, endedAt ?? now),
    ...figures(totalUsage(children)),
  };
}

const verdicts = new WeakMap<RunRecord, boolean>();

/** Older records have only the value to go by, which is parsed once and not for each frame. */
function isNotOk(record: RunRecord): boolean {
  const { notOk, result } = record;
  return notOk || (result !== undefined && remember(verdicts, record, () => saysNotOk(result)));
}

function runCells({ record, children }: FleetRun, now: number): Cells {
  const { status, id, label, counts, paused, startedAt, endedAt, stages, failedCalls = 0, deniedCalls = 0 } = record;
  const notOk = status === "completed" && isNotOk(record);
  const asking = record.asking === true && !isSettled(record);
  const patches = children.filter((child) => patchState(child, now) === "waiting").length;
  const alerts = listed(
    asking && "asking you",
    paused && "paused",
    record.background && !isSettled(record) && "in the background",
    deniedCalls > 0 && `${deniedCalls} denied`,
    patches > 0 && `${plural(patches, "patch", "patches")} waiting`,
  );
  const ending =
    status === "failed" ? "the snippet failed" : status === "aborted" ? "cancelled" : notOk && "returned ok: false";
  const hasFailures =
    counts.failed + failedCalls + deniedCalls > 0 || stages.some((each) => each.status !== "completed");
  return {
    status,
    flawed: notOk || (status === "completed" && hasFailures),
    asking,
    urgent: alerts !== "",
    state: paused ? "paused" : notOk ? "not ok" : STATES[status],
    label: `${id} ${label}`,
    model: "",
    activity: [ending, alerts, childrenText(counts, status)].filter(Boolean).join(" · "),
    time: span(startedAt, endedAt ?? now),
    ...figures(record.usage),
  };
}

export function cellsOf({ run, stage, child }: Pick<Row, "run" | "stage" | "child">, now: number): Cells {
  if (child) return childCells(child, now);
  return stage ? stageCells(stage, now) : runCells(run, now);
}
