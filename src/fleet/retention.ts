import { existsSync } from "node:fs";
import { realpath, rm, stat } from "node:fs/promises";
import { basename, join, sep } from "node:path";
import { unlessMissing } from "../base/errors.ts";
import { listFolder } from "../base/files.ts";
import type { Config } from "../config/settings.ts";
import { APPLIED_MARK, isApplied, patchFiles } from "../git/merge.ts";
import { removeIdleCopies } from "../git/worktree.ts";
import { WORKFLOW_ID } from "../store/paths.ts";
import { listRunIds, runIdOf } from "../store/read-records.ts";
import { isSettled } from "../store/records.ts";
import type { Fleet } from "./fleet.ts";

const DAY_MS = 86_400_000;

/**
 * Settles what dead processes left, then removes what is older than `retentionDays`.
 * A run stays whole while it is going or has an unapplied patch. Console entries hold their own values.
 */
export async function tidy(fleet: Fleet, config: Config): Promise<void> {
  const { places } = fleet;
  const cutoff = Date.now() - config.retentionDays * DAY_MS;
  const auditFile = config.auditFile && (await realpath(config.auditFile).catch(unlessMissing));
  const isOld = async (path: string): Promise<boolean> =>
    ((await stat(path).catch(unlessMissing))?.mtimeMs ?? cutoff) < cutoff;
  const remove = async (path: string): Promise<void> => {
    const holdsAudit =
      auditFile && `${auditFile}${sep}`.startsWith(`${await realpath(path).catch(unlessMissing)}${sep}`);
    if (!holdsAudit) await rm(path, { recursive: true, force: true });
  };

  await fleet.scan("all");
  const runs = new Map(fleet.list("all").map((run) => [run.record.id, run]));
  const needed = new Set<string>();
  for (const { record, children } of runs.values()) {
    const unapplied = children.some(
      ({ patchPath, superseded }) => patchPath && !superseded && existsSync(patchPath) && !isApplied(patchPath),
    );
    if (unapplied || !isSettled(record) || (record.endedAt ?? record.queuedAt) >= cutoff) needed.add(record.id);
  }
  for (const id of needed) for (const used of runs.get(id)?.record.uses ?? []) needed.add(used);
  /** A file of no readable run goes by its own age. */
  const expired = async (runId: string, path: string): Promise<boolean> =>
    !needed.has(runId) && (runs.has(runId) || isOld(path));
  const sweep = async (folder: string, names: string[], runOf: (name: string) => string | undefined): Promise<void> => {
    for (const name of names) {
      const runId = runOf(name);
      if (runId !== undefined && (await expired(runId, join(folder, name)))) await remove(join(folder, name));
    }
  };

  const childOf = (name: string): string | undefined => {
    const id = /^(.+)\.json(\.\d+\.tmp)?$/.exec(name)?.[1];
    // A record that is not ours, or not readable as ours, goes only if it has our kind of name.
    return id && (runs.has(runIdOf(id)) || /^[0-9a-f]{10}-\d+$/.test(id)) ? runIdOf(id) : undefined;
  };
  await sweep(places.children, await listFolder(places.children), childOf);
  await sweep(places.workflows, await listFolder(places.workflows), (name) => WORKFLOW_ID.exec(name)?.[1]);
  await sweep(places.runs, await listRunIds(places), (id) => id);
  await sweep(places.cache, await listFolder(places.cache), () => "");
  const marks = (await listFolder(places.patches)).filter((name) => name.endsWith(APPLIED_MARK));
  const applied = marks.map((name) => join(places.patches, name.slice(0, -APPLIED_MARK.length)));
  const superseded = [...runs.values()].flatMap(({ children }) =>
    children.flatMap((child) => (child.superseded && child.patchPath) || []),
  );
  for (const patch of [...applied, ...superseded]) {
    const isIdle =
      !needed.has(runIdOf(basename(patch, ".patch"))) &&
      (await isOld(applied.includes(patch) ? patch + APPLIED_MARK : patch));
    if (isIdle) for (const path of patchFiles(patch)) await remove(path);
  }
  // A child that made only ignored files leaves them without a patch.
  const names = await listFolder(places.patches);
  const alone = names.filter((name) => name.endsWith(".patch.kept") && !names.includes(basename(name, ".kept")));
  await sweep(places.patches, alone, (name) => runIdOf(basename(name, ".patch.kept")));
  await removeIdleCopies(places, cutoff);
}
