import { join } from "node:path";
import { readJson, writeWhole } from "../base/files.ts";
import { killSubprocesses } from "../engine/kill-subprocesses.ts";
import { recoverMerges } from "../git/merge.ts";
import { recoverWorktrees } from "../git/worktree.ts";
import { type Places, RUN_FILES, WORKFLOW_ID } from "../store/paths.ts";
import { readChild } from "../store/read-records.ts";
import { type ChildRecord, isSettled, type RunRecord, type Status } from "../store/records.ts";
import { saveChild } from "../store/save-child.ts";

// Settles what a dead process left open. Callers have checked that it is dead.

const DIED = "Its Pi process ended, or could not write, before the outcome was saved.";

function abort(record: { status: Status; endedAt?: number; error?: string }, endedAt: number | undefined): void {
  if (!isSettled(record)) Object.assign(record, { status: "aborted", endedAt, error: DIED });
}

export async function recoverChild(places: Places, child: ChildRecord): Promise<void> {
  abort(child, child.activeAt ?? child.startedAt);
  Object.assign(child, { kind: "aborted", tool: undefined, waiting: undefined });
  saveChild(places, child);
}

export async function recoverRun(places: Places, run: RunRecord): Promise<void> {
  const endedAt = run.changedAt ?? run.startedAt ?? run.queuedAt;
  for (const record of [run, ...run.stages]) abort(record, endedAt);
  const { queued, running, done, failed } = run.counts;
  Object.assign(run, { paused: undefined, counts: { queued: 0, running: 0, done, failed: failed + queued + running } });
  for (const workflow of new Set(run.stages.map((stage) => stage.workflow))) {
    const path = join(places.workflows, workflow, RUN_FILES.workflow);
    const status = WORKFLOW_ID.test(workflow)
      ? (readJson(path) as Pick<RunRecord, "status" | "stages"> | undefined)
      : undefined;
    if (!status || isSettled(status)) continue;
    for (const record of [status, ...status.stages]) abort(record, endedAt);
    writeWhole(path, JSON.stringify(status));
  }
  writeWhole(join(places.runs, run.id, RUN_FILES.record), JSON.stringify(run));
  if (run.engine === "node") await killSubprocesses(run.id, []);
}

/** Turns dead children's worktrees into patches. Resolves to the ids of the children whose records changed. */
export async function recoverPatches(places: Places, failed: (error: unknown) => void): Promise<string[]> {
  const changed: string[] = [];
  await recoverMerges(places, failed);
  await recoverWorktrees(
    places,
    ({ childId, repository }, { kept, notKept, ...changes }) => {
      const child = changes.patchPath ? readChild(places, childId) : undefined;
      if (!child) return;
      saveChild(places, { ...child, ...changes, repository });
      changed.push(childId);
    },
    failed,
  );
  return changed;
}
