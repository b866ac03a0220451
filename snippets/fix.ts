/*
---
description: Repair and rerun until it passes
argument-hint: '"<command>"'
---
*/
import { askGit, check, EDITING_TOOLS, refuse } from "./lib/project.ts";

const MAX_ATTEMPTS = 3;
const command = args.join(" ");
// Joining loses quotes, so only plain words can go without them.
if (!command || (args.length > 1 && args.some((word) => !/^[\w@%+=:,./-]+$/.test(word))))
  refuse('Usage: /cx fix "<command>", all of it in one pair of quotes');

const repairs: string[] = [];
let run = await check(command);
if (run.unknown) refuse(`The shell cannot find that command: ${run.output}`);
const diffs = async (): Promise<Map<string, string>> =>
  new Map((await gitDiff()).files.map(({ path, diff }) => [path, diff]));
const before = askGit("rev-parse", "--git-dir") === undefined ? undefined : await diffs();
let error: string | undefined;
while (!run.passed && !error && repairs.length < MAX_ATTEMPTS) {
  log(`attempt ${repairs.length + 1}: ${command} fails`);
  const tried = repairs.length > 0 ? `\n\nAlready tried:\n${repairs.join("\n")}` : "";
  const child = await spawn({
    agent: `repair ${repairs.length + 1}`,
    prompt: `\`${command}\` fails. Fix the cause without weakening any test, and say what you changed.\n\n${run.output}${tried}`,
    tools: EDITING_TOOLS,
    includeContextFiles: true,
    text: true,
  });
  if (child.ok) repairs.push(child.text);
  else error = child.error;
  // Another attempt would be paid for and denied in the same way.
  if (child.denied) error ??= `Denied: ${child.denied.map(({ call }) => call).join(", ")}`;
  run = await check(command);
}

const after = before && (await diffs());
const changedFiles =
  after &&
  [...new Set([...before.keys(), ...after.keys()])].filter((path) => before.get(path) !== after.get(path)).sort();
export default run.passed
  ? { ok: true, repairs, changedFiles }
  : { ok: false, repairs, changedFiles, error, output: run.output };
