import type { ChildRecord, Status } from "../store/records.ts";
import type { FleetRun } from "./fleet.ts";
import { groupsOf } from "./groups.ts";

export interface Bar {
  kind: "run" | "stage" | "child";
  id: string;
  label: string;
  status: Status;
  /** It waited from `queued` to `start`, and worked until `end`. */
  queued: number;
  start: number;
  end: number;
  critical: boolean;
  details: object;
}

function bar(
  kind: Bar["kind"],
  id: string,
  label: string,
  status: Status,
  times: [number, number | undefined, number],
  details: object,
): Bar {
  const [queued, start, end] = times;
  return { kind, id, label, status, queued, start: Math.min(start ?? end, end), end, critical: false, details };
}

/** The run, then its children under their stages. */
export function barsOf(fleetRun: FleetRun, now: number): Bar[] {
  const { record } = fleetRun;
  const runEnd = record.endedAt ?? now;
  const childBar = (child: ChildRecord): Bar => {
    const { runId, label, status, startedAt, readyAt, workAt, endedAt, model, usage, error, replayed, cached } = child;
    const details = { model, ...usage, error, replayed, cached };
    return bar("child", runId, label, status, [readyAt ?? startedAt, workAt, endedAt ?? runEnd], details);
  };
  const { loose, groups } = groupsOf(fleetRun);
  const [looseBars = [], ...groupBars] = [loose, ...groups.map(({ children }) => children)].map((each) =>
    each.map(childBar),
  );
  markCriticalPath([looseBars, ...groupBars].flat());
  const staged = groups.flatMap(({ record: { id, status, startedAt, endedAt, needs, error } }, index) => {
    const own = groupBars[index] ?? [];
    const stage = bar("stage", id, id, status, [startedAt ?? runEnd, startedAt, endedAt ?? runEnd], { needs, error });
    return [{ ...stage, critical: own.some(({ critical }) => critical) }, ...own];
  });
  const run = bar(
    "run",
    record.id,
    record.label,
    record.status,
    [record.queuedAt, record.startedAt, runEnd],
    record.usage,
  );
  return [run, ...looseBars, ...staged];
}

/** From the child that ended last, back through whichever ended last before each began: it freed the slot or the input. */
function markCriticalPath(children: Bar[]): void {
  let before = Number.POSITIVE_INFINITY;
  for (const child of children.sort((a, b) => b.end - a.end || a.start - b.start)) {
    if (child.end > before || child.status === "queued" || child.end === child.start) continue;
    child.critical = true;
    before = child.start;
  }
}

/** Chrome's trace event format, which Perfetto opens. Each bar gets a track, so none overlap. */
export function traceOf(run: FleetRun, now: number): object {
  const origin = run.record.queuedAt;
  const traceEvents = barsOf(run, now).flatMap(
    ({ kind, id, label, status, queued, start, end, critical, details }, index) => {
      const track = { pid: 1, tid: index + 1 };
      const slice = (name: string, cat: string, from: number, to: number): object => ({
        ...track,
        ph: "X",
        name,
        cat,
        ts: (from - origin) * 1000,
        dur: (to - from) * 1000,
        args: { id, status, critical, ...details },
      });
      const waited = start > queued ? [slice("queued", "queue", queued, start)] : [];
      return [
        { ...track, ph: "M", name: "thread_name", args: { name: `${kind} ${label}` } },
        ...waited,
        slice(label, kind, start, end),
      ];
    },
  );
  return {
    displayTimeUnit: "ms",
    traceEvents,
    otherData: { run: run.record.id, startedAt: new Date(origin).toISOString() },
  };
}
