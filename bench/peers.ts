// The other subagent extensions, and how each is asked for a fan-out.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { write } from "../test/support/world.ts";

const HOME = join(import.meta.dirname, ".peers");
const prompts = (count) => `Array.from({ length: ${count} }, (_, n) => "JOB " + n)`;

export const PEERS = {
  "pi-subagents": {
    spec: "pi-subagents@0.88.1",
    // At its pace a thousand would take a quarter of an hour.
    children: 12,
    fanOut: (count) => ({
      text: `\`\`\`js workflow\nreturn (await runs.all(${prompts(count)}.map((task, n) => ({ key: "k" + n, agent: "delegate", task })))).length\n\`\`\``,
      name: "subagent",
      args: { workflow: true, async: false },
    }),
  },
  tintinweb: {
    spec: "@tintinweb/pi-subagents@0.19.0",
    children: 1000,
    fanOut: (count) => ({
      name: "SubagentWorkflow",
      args: {
        script: `export const meta = { name: "bench", description: "bench" }\nreturn (await parallel(${prompts(count)}.map((task) => () => agent(task)))).length`,
      },
    }),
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
