import { join } from "node:path";
import { listFolder, readJson } from "../base/files.ts";
import { remember } from "../base/objects.ts";
import { noUsage } from "../snippet-api/usage.ts";
import { childPath, type Places, RUN_FILES, RUN_ID } from "./paths.ts";
import { type ChildRecord, COUNTED_AS, type RunRecord } from "./records.ts";

// Reads records back. Each reader gives undefined for a missing record and throws for a damaged one.

function isWhole(record: object, fields: Record<string, string>): boolean {
  const typed = Object.entries(fields).every(([name, type]) => typeof Reflect.get(record, name) === type);
  return typed && Object.hasOwn(COUNTED_AS, Reflect.get(record, "status"));
}

export function readRun(places: Places, id: string): RunRecord | undefined {
  const record = readJson(join(places.runs, id, RUN_FILES.record)) as RunRecord | undefined;
  if (record === undefined) return undefined;
  const fields = { code: "string", label: "string", queuedAt: "number", hostPid: "number" };
  const parts =
    [record.stages, record.logs].every(Array.isArray) && Number.isFinite(record.usage.cost + record.counts.done);
  if (record.version !== 1 || record.id !== id || !parts || !isWhole(record, fields))
    throw new Error(`The record of run ${id} is damaged.`);
  return { ...record, usage: { ...noUsage(), ...record.usage } };
}

export function readChild(places: Places, id: string): ChildRecord | undefined {
  const record = readJson(childPath(places, id)) as Partial<ChildRecord> | undefined;
  if (record === undefined) return undefined;
  if (
    record.runId !== id ||
    record.namespace !== "codemode" ||
    !isWhole(record, { startedAt: "number", hostPid: "number" })
  ) {
    throw new Error(`The record of child ${id} is damaged.`);
  }
  const label = String(record.label ?? record.promptPreview ?? id);
  return {
    ...record,
    label,
    model: String(record.model ?? ""),
    usage: { ...noUsage(), ...record.usage },
  } as ChildRecord;
}

export async function listRunIds(places: Places): Promise<string[]> {
  return (await listFolder(places.runs)).filter((name) => RUN_ID.test(name));
}

export function runIdOf(childId: string): string {
  return childId.replace(/-\d+$/, "");
}

/** The ids of all child records, by run and in the order they were asked for. */
export async function listChildIds(places: Places): Promise<Map<string, string[]>> {
  const byRun = new Map<string, string[]>();
  for (const name of await listFolder(places.children)) {
    if (!name.endsWith(".json")) continue;
    const id = name.slice(0, -".json".length);
    remember(byRun, runIdOf(id), () => []).push(id);
  }
  for (const ids of byRun.values()) ids.sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
  return byRun;
}

/** Takes a whole id or its start. Throws unless exactly one run matches. */
export async function findRun(places: Places, typed: string): Promise<RunRecord> {
  const start = typed.trim().toLowerCase();
  const ids = RUN_ID.test(start)
    ? [start]
    : (await listRunIds(places)).filter((id) => start.length >= 4 && id.startsWith(start));
  if (ids.length > 1) throw new Error(`"${typed}" is the start of several run ids: ${ids.slice(0, 5).join(", ")}.`);
  const record = ids[0] && readRun(places, ids[0]);
  if (!record) throw new Error(`There is no run "${typed}". Check the id; records are removed after retentionDays.`);
  return record;
}
