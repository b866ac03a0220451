/*
---
description: A builder per file; merge and check
argument-hint: <glob> "<task>" ["<check>"]
---
*/
import { realpathSync } from "node:fs";
import { relative, sep } from "node:path";
import { askGit, attached, check, EDITING_TOOLS, filesFor, isFile, refuse } from "./lib/project.ts";

const [pattern, task, command, ...extra] = args;
if (!pattern || !task || isFile(task) || extra.length > 0)
  refuse('Usage: /cx migrate <glob> "<task>" ["<check>"], with one glob');
const root = askGit("rev-parse", "--show-toplevel") ?? refuse("/cx migrate needs a git repository.");
const { files, leftOut } = await filesFor(pattern);
const outside = files.find((file) => relative(root, realpathSync(file)).startsWith(`..${sep}`));
if (outside) refuse(`${outside} is outside this repository, so no builder's copy would have it.`);
const before = command ? await check(command) : undefined;
if (before?.unknown) refuse(`The shell cannot find that command: ${before.output}`);

const canRun = "bash" in tools;
const instructions = [
  task,
  "Do this for one file only. Others do the same for the rest at the same time, so change any other file only as far as yours needs it.",
  ...(command && canRun
    ? [`Check your work with \`${command}\`. It may still fail for files that are not yours.`]
    : []),
].join("\n\n");

const migrated: string[] = [];
const unchanged: string[] = [];
const left: { file: string; why: string; patchPath?: string }[] = [];

async function build(file: string, setback = "") {
  const builder = await spawn({
    agent: file,
    prompt: `${instructions}\n\nYour file: ${file}${setback}`,
    files: isFile(file) ? attached(file) : [],
    tools: [...EDITING_TOOLS, ...(canRun ? ["bash"] : [])],
    includeContextFiles: true,
    worktree: true,
    text: true,
  });
  if (!builder.ok) left.push({ file, why: builder.error, patchPath: builder.patchPath });
  else if (builder.patchPath) return [{ file, runId: builder.runId }];
  else if (builder.denied) left.push({ file, why: `Denied: ${builder.denied.map(({ call }) => call).join(", ")}` });
  else unchanged.push(file);
  return [];
}

/** Resolves to the builders whose patches were left out. */
async function land(builders: { file: string; runId: string }[]): Promise<typeof left> {
  if (builders.length === 0) return [];
  const { conflicts, error } = await merge(builders, { check: command });
  if (error) refuse(error);
  return builders.flatMap(({ file, runId }) => {
    const conflict = conflicts.find((each) => each.runId === runId);
    if (!conflict) migrated.push(file);
    return conflict ? [{ file, why: conflict.cause, patchPath: conflict.patchPath }] : [];
  });
}

const conflicts = await land((await Promise.all(files.map((file) => build(file)))).flat());
// These go one at a time, each on all that is merged. Side by side they would conflict with each other again.
for (const { file, why } of conflicts) {
  log(`${file} goes again on the merged tree`);
  left.push(
    ...(await land(await build(file, `\n\nAn earlier attempt could not be merged, and is not in your copy: ${why}`))),
  );
}

const after = command ? await check(command) : undefined;
const changedNothing = migrated.length === 0 && left.length === 0;
export default {
  ok: left.length === 0 && after?.passed !== false && !changedNothing,
  error: changedNothing ? "No builder changed anything." : undefined,
  migrated,
  unchanged,
  left,
  leftOut: leftOut.length > 0 ? leftOut : undefined,
  check: after && (after.passed ? "passes" : after.output || "fails"),
};
