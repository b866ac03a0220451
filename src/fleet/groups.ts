import { remember } from "../base/objects.ts";
import { type ChildRecord, countChildren, type StageRecord } from "../store/records.ts";
import type { FleetRun } from "./fleet.ts";

/** A workflow's stage or a script's phase, with its children. */
export interface Group {
  /** Unique within the run. */
  key: string;
  label: string;
  record: StageRecord;
  children: ChildRecord[];
}

/** A phase is only a name on its children, so its state and its times come from theirs. */
function phaseGroup(name: string, children: ChildRecord[]): Group {
  const { queued, running, done } = countChildren(children);
  const ended = done > 0 ? "completed" : children.some(({ status }) => status === "failed") ? "failed" : "aborted";
  const status = running > 0 ? "running" : queued > 0 ? "queued" : ended;
  const startedAt = children.reduce((first, child) => Math.min(first, child.startedAt), Number.POSITIVE_INFINITY);
  const endedAt =
    queued + running > 0 ? undefined : children.reduce((last, child) => Math.max(last, child.endedAt ?? 0), startedAt);
  const record: StageRecord = { workflow: "", workflowName: "", id: name, needs: [], status, startedAt, endedAt };
  return { key: `phase ${name}`, label: name, record, children };
}

/** A run's stages and phases, and the children that belong to neither. */
export function groupsOf({ record: { stages }, children }: FleetRun): { loose: ChildRecord[]; groups: Group[] } {
  const groups = stages.map(
    (record, index): Group => ({
      key: `${index}`,
      label: `${record.workflowName} › ${record.id}`,
      record,
      children: [],
    }),
  );
  const loose: ChildRecord[] = [];
  const phases = new Map<string, ChildRecord[]>();
  for (const child of children) {
    const stage = groups[child.stage ?? -1];
    if (stage) stage.children.push(child);
    else if (child.phase) remember(phases, String(child.phase), () => []).push(child);
    else loose.push(child);
  }
  return { loose, groups: [...groups, ...[...phases].map(([name, own]) => phaseGroup(name, own))] };
}
