// What each release has stored. These files never change: a new version of a format gets a folder of its own.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startPi } from "../support/rpc.ts";
import { ownWorld } from "../support/suite.ts";
import { startTerminal } from "../support/terminal.ts";
import { fixture, HOSTS, list, ROOT, until } from "../support/world.ts";

async function worldOf(host, version) {
  const world = await ownWorld(host);
  const folder = fixture(`formats/${version}`);
  for (const file of readdirSync(folder, { recursive: true }).filter((each) => statSync(join(folder, each)).isFile()))
    world.agentFile(
      file,
      readFileSync(join(folder, file), "utf8").replaceAll("<home>", world.home).replaceAll("<hostname>", hostname()),
    );
  return world;
}

test.each(HOSTS)("version 1 of every format opens on Pi %s", async (host) => {
  const world = await worldOf(host, "v1");
  const runId = "ca43ab327e";
  const workflow = `codemode-${runId}-w1`;
  const session = ["--session", join(world.agentDir, "sessions/session.jsonl")];

  const terminal = await startTerminal(world, session, { ready: "1 child done" });
  await terminal.ask('=[$1.n + 1, load("k")]', '$2 [42,"stored value"]');
  await terminal.ask(`/fleet ${runId}-1`, /Prompt\s+p\s+stored answer\s+Outcome: ok/);
  await terminal.kill();
  expect(list(join(world.agentDir, "codemode/worktrees"))).toEqual([]);

  const calibrate = [process.execPath, join(ROOT, "bin/codemode-calibrate.mjs"), "--sample", "1", "--taxonomy", "mail"];
  await world.exec(calibrate);
  expect(world.read("mail.sample.csv")).toContain("stored text");

  world.model.child = () => ({ answer: { label: "spam", confidence: 1 } });
  const pi = await startPi(world);
  world.write(".pi/snippets/own.ts", "'trusted'");
  expect(await pi.command("/cx own")).toBe("trusted");
  expect(await pi.command("/fleet all")).not.toContain("damaged");
  expect((await pi.value('await tools.classify({ taxonomy: "mail", text: "t" })')).route).toBe("auto");
  const again = (options) =>
    `(await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "p", cwd: "/", tools: [], cache: true }] }, ${options})).outcomes.a`;
  expect([
    await pi.value(undefined, { resume: runId }),
    await pi.value(again(`{ resumeFrom: "${workflow}" }`)),
    await pi.value(again("{}")),
  ]).toMatchObject([
    { output: "stored answer", replayed: true },
    { output: "stored answer", replayed: true },
    { output: "stored answer", cached: true },
  ]);

  // This journal has a revision, and states of the tree.
  world.model.reset();
  world.emptyProject();
  world.repository({ "a.txt": "start\n" });
  world.write("a.txt", "finished\n");
  // A key holds the child's directory, so the fixture names it by a path that is the same for every project.
  const { outcomes } = await pi.value(`const child = { cwd: "/proc/self/cwd", tools: [], sharesTree: true };
    await runWorkflow({ name: "edits", stages: [
      { ...child, id: "a", prompt: "p", gate: ({ output }) => output === "revised" || { revise: "again" } },
      { ...child, id: "b", prompt: ({ treeDiffs }) => treeDiffs.a }] }, { resumeFrom: "codemode-ae40a34261-w1" })`);
  expect(outcomes).toMatchObject({ a: { output: "revised", attempts: 2 }, b: { output: "finished", replayed: true } });
  expect(world.model.requests).toEqual([]);
});

test("version 2 of the journal and of conversations replays, goes on and is offered for resuming", async () => {
  const world = await worldOf("1.12", "v2/runs");
  world.write("a.txt", "stored text");
  const [runId] = world.runIds();
  const pi = await startPi(world, ["--session", join(world.agentDir, "sessions/session.jsonl")]);
  await until(() => pi.events.some(({ message }) => String(message).includes(`/cx --resume ${runId}`)));
  expect(await pi.value(undefined, { resume: runId })).toMatchObject([
    { replayed: true, text: "stored text" },
    { ok: true },
  ]);
  expect(world.model.requests.map(({ messages }) => messages.map(({ text }) => text))).toEqual([
    ["study", "", "stored text", "stored text", "go on", "", "stored text"],
  ]);
});
