// The other subagent extensions, and how each is asked for a job.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { write } from "../test/support/world.ts";

const HOME = join(import.meta.dirname, ".peers");

const piSubagents = (script) => ({
  text: `\`\`\`js workflow\n${script}\n\`\`\``,
  name: "subagent",
  args: { workflow: true, async: false },
});
const tintinweb = (script) => ({
  name: "SubagentWorkflow",
  args: { script: `export const meta = { name: "bench", description: "bench" }\n${script}` },
});

/** `prompts` is an expression for a list. `fanOut` gives each to a child of its own, and `sequence` gives all to one. */
export const PEERS = {
  "pi-subagents": {
    spec: "pi-subagents@0.88.1",
    // At its pace a thousand would take a quarter of an hour.
    children: 12,
    fanOut: (prompts) =>
      piSubagents(
        `return (await runs.all(${prompts}.map((task, n) => ({ key: "k" + n, agent: "delegate", task })))).length`,
      ),
    sequence: (prompts) =>
      piSubagents(
        `let last; for (const [n, task] of ${prompts}.entries()) last = await runs.run("k" + n, last ? { resume: last.runId, task } : { agent: "delegate", task }); return 1`,
      ),
  },
  tintinweb: {
    spec: "@tintinweb/pi-subagents@0.19.0",
    children: 1000,
    fanOut: (prompts) => tintinweb(`return (await parallel(${prompts}.map((task) => () => agent(task)))).length`),
    sequence: (prompts) =>
      tintinweb(
        `for (const [n, task] of ${prompts}.entries()) await agent(task, n ? { resume: "one" } : { label: "one" }); return 1`,
      ),
  },
};

export const folderOf = (name) => join(HOME, "node_modules", PEERS[name].spec.replace(/@[\d.]+$/, ""));

export function installPeers() {
  if (Object.keys(PEERS).every((name) => existsSync(folderOf(name)))) return;
  write(join(HOME, "package.json"), { private: true });
  const specs = Object.values(PEERS).map(({ spec }) => spec);
  execFileSync(
    "npm",
    ["install", "--legacy-peer-deps", "--ignore-scripts", "--no-audit", "--loglevel=error", ...specs],
    {
      cwd: HOME,
      stdio: ["ignore", "ignore", "inherit"],
    },
  );
}
