import { existsSync, readFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { tidy } from "../../src/fleet/retention.ts";
import { traceOf } from "../../src/fleet/timeline.ts";
import { ownFake } from "../support/fake-host.ts";
import { list, until, write } from "../support/world.ts";

test("counts the wait for a workflow's slot as queue time, but not for a revision", async () => {
  const { world, pi } = await ownFake();
  world.model.child = ({ prompt }) => ({ text: prompt, delayMs: 5 });
  await pi.run(`await runWorkflow({ name: "w", concurrency: 1, stages: [
      { id: "a", prompt: "p", gate: ({ attempts }) => attempts > 1 || { revise: "again" } },
      { id: "b", prompt: "q", needs: [] }, { id: "c", prompt: "r", needs: [], foreach: [1] }] })`);
  expect(world.model.requests.map(({ prompt }) => prompt[0])).toEqual(["p", "p", "q", "r"]);
  const [runId] = world.runIds();
  const { traceEvents } = traceOf((await pi.session.openFleet().find(runId)).run, Date.now());
  const slices = (n) => traceEvents.filter(({ args }) => args.id === `${runId}-${n}`);
  const endOf = (n) => slices(n).at(-1).ts + slices(n).at(-1).dur;
  const waitedForFirst = [2, 3, 4].filter((n) => slices(n)[0].cat === "queue" && slices(n)[0].ts < endOf(1));
  expect(waitedForFirst).toEqual([3, 4]);
});

test("removes old records, but nothing that is still needed or another's", async () => {
  const { world, pi } = await ownFake();
  world.repository({ "a.txt": "a" });
  world.model.child = ({ turn, tools }) =>
    turn === 0 && tools.includes("write") ? { calls: [{ name: "write", args: { path: "b", content: "b" } }] } : "ok";
  await pi.run(`await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "p", cache: true }] })`);
  const { runId, patchPath } = await pi.value(
    'await spawn({ prompt: "p", text: true, worktree: true, tools: ["write"] })',
  );
  const foreign = ["workflow-runs/theirs/status.json", "subagent-runs/other/1.json", "codemode/cache/audit.jsonl"].map(
    (path) => join(world.agentDir, path),
  );
  for (const path of foreign) {
    write(path, "{}");
    utimesSync(path, 0, 0);
  }
  world.config({ retentionDays: 1e-8, auditFile: foreign[2] });
  await until(async () => {
    await tidy(pi.session.openFleet(), loadConfig(pi.session.places.config));
    return list(join(world.agentDir, "codemode/cache")).length === 1 && world.runIds().length === 1;
  });
  expect(world.runIds()).toEqual([runId.slice(0, 10)]);
  expect(list(join(world.agentDir, "subagent-runs/codemode"))).toEqual([`${runId}.json`]);
  expect(list(join(world.agentDir, "workflow-runs"))).toEqual(["theirs"]);
  expect(foreign.map((path) => readFileSync(path, "utf8"))).toEqual(["{}", "{}", "{}"]);
  expect(existsSync(patchPath)).toBe(true);
});
