/*
---
description: A builder, a check, then a critic
argument-hint: "<task>" ["<check>"]
---
*/
import { askGit, check, EDITING_TOOLS, refuse } from "./lib/project.ts";

const [task, command, ...extra] = args;
if (!task || extra.length > 0) refuse('Usage: /cx gauntlet "<task>" ["<check>"], each in quotes');
// The critic judges a diff, so this fails outside a repository before anything is spent.
if (askGit("rev-parse", "--git-dir") === undefined) refuse("/cx gauntlet needs a git repository.");
const Verdict = z.object({ approved: z.boolean(), reasons: z.array(z.string()) });

let reasons: string[] | undefined;
const { outcomes } = await runWorkflow({
  name: "gauntlet",
  stages: [
    {
      id: "build",
      prompt: `Make this change by editing the files:\n\n${task}`,
      tools: EDITING_TOOLS,
      includeContextFiles: true,
      sharesTree: true,
      maxGateAttempts: 4,
      async gate({ denied }, { changes }) {
        if (!changes.build && denied) throw new Error(`the builder was denied ${denied[0]?.call}`);
        if (!changes.build) return { revise: "No file has changed. Make the change itself." };
        const run = command ? await check(command) : undefined;
        if (run && !run.passed) return { revise: `\`${command}\` fails:\n${run.output}` };
        // The critic gets the builder's diff, and none of its claims.
        const critic = await spawn({
          agent: "critic",
          prompt: `Approve only if this diff does the whole task correctly. Read the files where it is cut.\n\nTask: ${task}\n\n${changes.build}`,
          includeContextFiles: true,
          outputSchema: Verdict,
        });
        if (!critic.ok) throw new Error(`the critic failed: ${critic.error}`);
        reasons = critic.data.reasons;
        return critic.data.approved || { revise: `A reviewer objects:\n${reasons.join("\n")}` };
      },
    },
  ],
});

const { build } = outcomes;
export default { ok: build?.ok === true, builder: build?.output, reasons, error: build?.ok ? undefined : build?.error };
