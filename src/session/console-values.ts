import type { RunRecord } from "../store/records.ts";

/** The console's `$1`, `$2`, … on the current branch. */
export interface Bindings {
  /** By name, the run that made the value. */
  names: Record<string, string>;
  /** From any branch of the session. */
  json(runId: string): string | undefined;
}

/** Notes in the record which values the code uses. A resumed run gets those that it began with, or throws. */
export function pinBindings(record: RunRecord, current: Bindings, used: Iterable<string>): Bindings {
  const names = { ...current.names, ...record.bindings };
  const lost = Object.entries(record.bindings ?? {}).find(([, runId]) => current.json(runId) === undefined);
  if (lost) throw new Error(`That run used ${lost[0]} of another session. Resume it in that session.`);
  const pinned = [...used].flatMap((name) => (Object.hasOwn(names, name) ? [[name, names[name]]] : []));
  if (pinned.length > 0) record.bindings = Object.fromEntries(pinned);
  return { ...current, names };
}
