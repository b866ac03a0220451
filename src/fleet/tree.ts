import { formatCost, formatDuration, formatTokens } from "../base/text.ts";
import type { Usage } from "../snippet-api/types.ts";
import { addUsage, noUsage } from "../snippet-api/usage.ts";
import {
  type ChildRecord,
  type Counts,
  countChildren,
  isSettled,
  type StageRecord,
  type Status,
} from "../store/records.ts";
import type { FleetRun } from "./fleet.ts";

export interface Row {
  key: string;
  depth: number;
  run: FleetRun;
  stage?: { record: StageRecord; children: ChildRecord[] };
  child?: ChildRecord;
}

/** A row in words. The view and the plain table both draw from this. */
export interface Cells {
  status: Status;
  /** Settled, with failures below it. */
  flawed: boolean;
  state: string;
  label: string;
  model: string;
  activity: string;
  time: string;
  tokens: string;
  cost: string;
}

const STATES: Record<Status, string> = {
  queued: "queued",
  running: "running",
  completed: "done",
  failed: "failed",
  aborted: "aborted",
};

/** Run, stage and child, in the order that they were asked for. With a filter, folded runs open to show their matches. */
export function rowsOf(runs: FleetRun[], filter: string, isOpen: (run: FleetRun) => boolean): Row[] {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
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
        .filter(
          (child) =>
            words.length === 0 ||
            matches(
              child.label,
              child.runId,
              child.model,
              STATES[child.status],
              child.kind,
              child.error,
              activityOf(child),
              stageId,
            ),
        )
        .map((child) => ({ key: child.runId, depth, run, child }));
    const staged = record.stages.map((): ChildRecord[] => []);
    const loose = run.children.filter((child) => !staged[child.stage ?? -1]?.push(child));
    const stageRows = record.stages.flatMap((stage, index) => {
      const children = staged[index] ?? [];
      const below = childRows(children, 2, stage.id);
      const row: Row = { key: `${record.id} ${index}`, depth: 1, run, stage: { record: stage, children } };
      return below.length > 0 || matches(stage.id, STATES[stage.status]) ? [row, ...below] : [];
    });
    const below = [...childRows(loose, 1), ...stageRows];
    return below.length > 0 || matches(record.id, record.label, STATES[record.status]) ? [top, ...below] : [];
  });
}

function activityOf(child: ChildRecord): string {
  if (child.replayed || child.cached) return child.replayed ? "replayed" : "cached";
  if (child.waiting === "user") return `asking you: ${child.tool ?? "a question"}`;
  if (child.waiting) return child.waiting === "retry" ? "waiting to retry" : "waiting on rate limit";
  if (child.status === "running") return child.tool ?? "waiting for the model";
  const patch = child.patchPath ? "patch" : undefined;
  const denied = child.denied && `denied ${child.denied[0]?.call}`;
  return [child.kind === "aborted" ? undefined : child.kind, patch, denied, child.error].filter(Boolean).join(": ");
}

export function countsText({ running, queued, done, failed }: Counts): string {
  const parts = Object.entries({ running, queued, done, failed }).filter(([, count]) => count > 0);
  return parts.map(([name, count]) => `${count} ${name}`).join(", ");
}

function figures(usage: Usage): Pick<Cells, "tokens" | "cost"> {
  return { tokens: formatTokens(usage.totalTokens), cost: formatCost(usage.cost) };
}

export function cellsOf({ run: { record }, stage, child }: Row, now: number): Cells {
  const span = (from: number | undefined, to = now): string => (from === undefined ? "" : formatDuration(to - from));
  if (child) {
    const { status, label, model, workAt, activeAt, endedAt } = child;
    const time = isSettled(child) ? span(workAt, endedAt) : activeAt === undefined ? "" : `${span(activeAt)} ago`;
    return {
      status,
      flawed: status === "completed" && child.denied !== undefined,
      state: STATES[status],
      label,
      model,
      activity: activityOf(child),
      time,
      ...figures(child.usage),
    };
  }
  if (stage) {
    const { status, kind, id, workflowName, waiting = 0, startedAt, endedAt } = stage.record;
    const counts = countChildren(stage.children);
    if (status === "running") counts.queued += waiting;
    const usage = stage.children.reduce((total, each) => addUsage(total, each.usage), noUsage());
    const activity = [kind === "skipped" ? "" : kind, countsText(counts)].filter(Boolean).join(": ");
    const state = kind === "skipped" ? kind : STATES[status];
    return {
      status,
      flawed: false,
      state,
      label: `${workflowName} › ${id}`,
      model: "",
      activity,
      time: span(startedAt, endedAt),
      ...figures(usage),
    };
  }
  const { status, id, label, counts, paused, startedAt, endedAt, stages } = record;
  const flawed =
    status === "completed" &&
    (counts.failed + (record.failedCalls ?? 0) + (record.deniedCalls ?? 0) > 0 ||
      stages.some((each) => each.status !== "completed"));
  const state = paused ? "paused" : STATES[status];
  return {
    status,
    flawed,
    state,
    label: `${id} ${label}`,
    model: "",
    activity: [countsText(counts), endedAt && `${span(endedAt)} ago`].filter(Boolean).join(", "),
    time: span(startedAt, endedAt),
    ...figures(record.usage),
  };
}
