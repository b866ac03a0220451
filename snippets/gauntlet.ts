/*
---
description: A builder, a real check, then an independent critic
argument-hint: "<task>" ["<check>"]
---
*/
import { check, EDITING_TOOLS, git, refuse } from "./lib/project.ts";

const [task, command, ...extra] = args;
if (!task || extra.length > 0) refuse('Usage: /cx gauntlet "<task>" ["<check>"], each in quotes');
// The critic judges a diff, so this fails outside a repository before anything is spent.
git("rev-parse", "--git-dir");
const Verdict = z.object({ approved: z.boolean(), reasons: z.array(z.string()) });

const { outcomes } = await runWorkflow({
  name: "gauntlet",
  stages: [
    {
      id: "build",
      prompt: `Make this change by editing the files:\n\n${task}`,
      tools: EDITING_TOOLS,
      sharesTree: true,
      maxGateAttempts: 3,
      gate(_outcome, { treeDiffs }) {
        if (!treeDiffs.build) return { revise: "No file has changed. Make the change itself." };
        const run = command ? check(command) : undefined;
        return !run || run.passed || { revise: `\`${command}\` fails:\n${run.output}` };
      },
    },
    {
      // The critic gets the diff, and none of the builder's claims.
      id: "critic",
      prompt: ({ treeDiffs }) =>
        `Approve only if this diff does the whole task correctly.\n\nTask: ${task}\n\n${treeDiffs.build}`,
      outputSchema: Verdict,
    },
  ],
});

const [error] = Object.values(outcomes).flatMap((outcome) => (outcome.ok ? [] : [outcome.error]));
const verdict = Verdict.safeParse(outcomes.critic?.data).data;
export default { ok: verdict?.approved === true, builder: outcomes.build?.output, reasons: verdict?.reasons, error };
