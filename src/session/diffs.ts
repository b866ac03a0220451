// The diffs that a snippet can put into prompts. They show no more than the session's `read` would.
import { join, resolve } from "node:path";
import * as z from "zod";
import { validate } from "../base/validate.ts";
import type { RunServices } from "../children/child.ts";
import { LIMITS } from "../config/limits.ts";
import type { StageDiffs, TreeDiffCall } from "../engine/protocol.ts";
import { type DiffOptions, diffTree, renderDiff, snapshotTree, type TreeDiff } from "../git/tree-diff.ts";
import { treeHolds } from "../reuse/rule.ts";
import type { GitDiff } from "../snippet-api/types.ts";
import type { LiveStage, Workflows } from "../workflows/workflows.ts";

const gitDiffOptions = z.strictObject({ base: z.string().min(1).default("HEAD") });

function guardedDiff(
  cwd: string,
  what: Pick<DiffOptions, "base" | "only">,
  { calls }: RunServices,
  signal: AbortSignal,
): Promise<TreeDiff | undefined> {
  const caller = calls.caller(signal);
  return diffTree(cwd, {
    ...what,
    view: calls.grant.filtersReads() ? (path, versions) => calls.show(path, versions, caller) : undefined,
    mayRunPrograms: () => calls.grant.mayRunPrograms(caller),
  });
}

/** Answers `gitDiff(options)`. */
export async function gitDiff(options: unknown, services: RunServices, signal: AbortSignal): Promise<GitDiff> {
  const { base } = validate(gitDiffOptions, options ?? {}, "Bad gitDiff options");
  const diff = await guardedDiff(services.host.cwd, { base: { commit: base } }, services, signal);
  if (!diff) throw new Error(`gitDiff needs a git repository, and ${services.host.cwd} is not in one.`);
  return diff;
}

/** Remembers the tree as a `sharesTree` stage finds it. */
export async function markStageStart(
  stage: LiveStage,
  cwd: string,
  { places, state, host }: RunServices,
): Promise<void> {
  const folder = join(places.runs, state.run.id, "snapshots");
  const snapshot = await snapshotTree(resolve(host.cwd, cwd), folder);
  stage.base = snapshot === undefined ? undefined : { snapshot, folder };
}

/**
 * `ctx.treeDiffs` and `ctx.changes` for one point of a stage. On a resume the tree already holds later stages' edits, which
 * would change the prompts that quote these. So they are finished work like any other, and are reused by the same rule.
 */
export async function stageDiffs(
  call: TreeDiffCall,
  workflows: Workflows,
  services: RunServices,
  signal: AbortSignal,
): Promise<StageDiffs> {
  const { history, state, host } = services;
  const { changes, version1Diffs } = history;
  const cwd = resolve(host.cwd, call.cwd);
  const stage = workflows.find(call.stage);
  const base = stage?.base;
  if (!base) {
    state.note("treeDiff", `${cwd} is not in a git repository, so ctx.treeDiffs and ctx.changes are empty.`);
    return { tree: "", own: "" };
  }
  const key = `${call.stage.id} ${call.point}`;
  const askedAt = changes.now();
  const now = await changes.scan(cwd);
  const earlier = history
    .values(`diff ${key}`)
    .find(({ at, tree = "" }) => treeHolds({ changes, cwd, endedAt: at, askedAt }, { at, tree }, now));
  if (earlier) return earlier.value as StageDiffs;

  // The stage began in an earlier run, and others may have changed files since.
  const written = new Set(changes.writes().flatMap(({ by, path }) => (stage.writers.has(by) ? [path] : [])));
  const only = stage.resumed ? (path: string) => written.has(path) : undefined;
  const render = async (what: Pick<DiffOptions, "base" | "only">): Promise<string> => {
    const diff = await guardedDiff(cwd, what, services, signal);
    return diff ? renderDiff(diff, LIMITS.treeDiffBytes) : "";
  };
  const diffs = { tree: await render({ base: { commit: "HEAD" } }), own: await render({ base, only }) };
  if ([...version1Diffs.values()].includes(diffs.tree)) diffs.tree = version1Diffs.get(key) ?? diffs.tree;
  history.keepValue(`diff ${key}`, diffs, now);
  return diffs;
}
