/*
---
description: Repair and rerun until a command passes, three times at most
argument-hint: '"<command>"'
---
*/
import { check, EDITING_TOOLS, refuse } from "./lib/project.ts";

const MAX_ATTEMPTS = 3;
const command = args.join(" ");
// Joining loses quotes, so only plain words can go without them.
if (!command || (args.length > 1 && args.some((word) => !/^[\w@%+=:,./-]+$/.test(word))))
  refuse('Usage: /cx fix "<command>", all of it in one pair of quotes');

const repairs: string[] = [];
let run = check(command);
if (run.unknown) refuse(`The shell cannot find that command: ${run.output}`);
let error: string | undefined;
while (!run.passed && !error && repairs.length < MAX_ATTEMPTS) {
  log(`attempt ${repairs.length + 1}: ${command} fails`);
  const tried = repairs.length > 0 ? `\n\nAlready tried:\n${repairs.join("\n")}` : "";
  const child = await spawn({
    agent: `repair ${repairs.length + 1}`,
    prompt: `\`${command}\` fails. Fix the cause without weakening any test, and say what you changed.\n\n${run.output}${tried}`,
    tools: EDITING_TOOLS,
    text: true,
  });
  if (child.ok) repairs.push(child.text);
  else error = child.error;
  run = check(command);
}

export default run.passed ? { ok: true, repairs } : { ok: false, repairs, error, output: run.output };
