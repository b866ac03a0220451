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
  /** The run had to wait for it. */
  critical?: boolean;
  details: object;
}

/** What has not started has only waited. */
function times(queued: number, start: number | undefined, end: number): Pick<Bar, "queued" | "start" | "end"> {
  return { queued, start: Math.min(start ?? end, end), end };
}

/** The run, then its children under their stages. */
export function barsOf(fleetRun: FleetRun, now: number): Bar[] {
  const { record } = fleetRun;
  const runEnd = record.endedAt ?? now;
  const childBar = (child: ChildRecord): Bar => {
    const { runId, label, status, startedAt, readyAt, workAt, endedAt, model, usage, error, replayed, cached } = child;
    const details = { model, ...usage, error, replayed, cached };
    return {
      kind: "child",
      id: runId,
      label,
      status,
      details,
      ...times(readyAt ?? startedAt, workAt, endedAt ?? runEnd),
    };
  };
  const { loose, groups } = groupsOf(fleetRun);
  const looseBars = loose.map(childBar);
  const groupBars = groups.map(({ children }) => children.map(childBar));
  markCriticalPath([looseBars, ...groupBars].flat());
  const staged = groups.flatMap(({ record: { id, status, startedAt, endedAt, needs, error } }, index): Bar[] => {
    const own = groupBars[index] ?? [];
    const span = times(startedAt ?? runEnd, startedAt, endedAt ?? runEnd);
    const critical = own.some((bar) => bar.critical);
    return [{ kind: "stage", id, label: id, status, critical, details: { needs, error }, ...span }, ...own];
  });
  const { id, label, status, usage, queuedAt, startedAt } = record;
  const run: Bar = { kind: "run", id, label, status, details: usage, ...times(queuedAt, startedAt, runEnd) };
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
    ({ kind, id, label, status, queued, start, end, critical = false, details }, index) => {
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
