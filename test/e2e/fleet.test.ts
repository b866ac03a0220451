import { existsSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { NEVER } from "../support/model.ts";
import { startPi } from "../support/rpc.ts";
import { sharedTerminal } from "../support/shared-terminal.ts";
import { latch, ownWorld } from "../support/suite.ts";
import { HOSTS, readJson, until } from "../support/world.ts";

const each = (names, options = "") =>
  `(await Promise.all(${JSON.stringify(names)}.map((name) => spawn({ prompt: "Look at " + name, text: true, ${options} })))).map((r) => r.kind ?? r.text).join()`;
const call = (code) => `CALL ${JSON.stringify([{ name: "codemode", args: { code, label: "job" } }])}`;

describe.each(HOSTS)("the fleet view on Pi %s", (host) => {
  const shared = sharedTerminal(host);

  test("opens in the middle of a turn, to inspect, steer and cancel", async () => {
    const { world, terminal } = shared;
    world.write("a.txt", "file content");
    const held = latch();
    world.model.child = ({ prompt, turn, last }) => {
      if (turn === 0) return { calls: [{ name: "read", args: { path: "a.txt" } }] };
      if (last.role === "user") return `heard ${last.text}`;
      return prompt.endsWith("stuck") ? NEVER : held.promise;
    };
    await terminal.ask(
      call(each(["steered", "stuck"])),
      "2 running · 0 queued · 0 done · 0 failed · $0.0040 · alt+a fleet",
    );
    await terminal.ask("/fleet", /scripted\/main[\s\S]*● steered +waiting for the model .* ago +110 \$0.0020/);
    await terminal.press(["Down", "Enter"], /Prompt\s+Look at steered\s+→ read {"path":"a.txt"}\s+← file content/);
    await terminal.press(["C-s"], "Message:");
    terminal.type("be brief");
    await terminal.press(["Enter"], "Sent.");
    held.resolve("first draft");
    await terminal.see(/Outcome: ok\s+heard be brief/);
    await terminal.press(["Escape"], "type to filter");
    terminal.type("stuck");
    await terminal.gone("steered");
    await terminal.press(["End", "C-x"], "⊘ stuck");
    await terminal.press(["C-c"], "heard be brief,aborted");
  });

  test("pauses, continues, cancels and resumes a model's run", async () => {
    const { world, terminal } = shared;
    const earlier = world.runIds();
    world.config({ maxConcurrency: 1 });
    const held = latch();
    world.model.child = ({ prompt }) => (prompt.endsWith("one") ? held.promise : NEVER);
    await terminal.ask(call(each(["one", "two"])), "1 running · 1 queued");
    await terminal.press(["M-a"], "○ two");
    await terminal.press(["C-p"], "^p continue");
    held.resolve("first");
    await terminal.see(/✓ one[\s\S]*○ two/);
    expect(world.model.requests).toHaveLength(1);
    await terminal.press(["C-p"], "● two");
    await terminal.press(["C-t"], /◆ +two +░+█+/);
    await terminal.press(["Escape"], "type to filter");
    await terminal.press(["C-k"], "^r resume");
    await until(() => world.model.open === 0);
    world.model.reset();
    await terminal.press(["C-r"], /first,echo: Look at two[\s\S]*1 replayed/);
    expect(
      world
        .runIds()
        .filter((id) => !earlier.includes(id))
        .map((id) => readJson(world.runFile(id, "run.json")).engine),
    ).toEqual(["sandbox", "sandbox"]);
  });

  test("^a applies all of a run's patches, and ^s asks a finished child a follow-up", async () => {
    const { world, terminal } = shared;
    world.repository({ "a.txt": "one\n" });
    world.model.child = ({ prompt, turn, last }) =>
      turn === 0
        ? { calls: [{ name: "write", args: { path: `${prompt.at(-1)}.txt`, content: "new" } }] }
        : `heard ${last.text}`;
    await terminal.ask(`=${each(["x", "y"], 'worktree: true, tools: ["write"]')}`, "2 patches are not merged yet");
    await terminal.press(["M-a"], "^a apply 2 patches");
    await terminal.press(["C-a"], "to your files?");
    await terminal.press(["y", "Enter"], "Applied 2 patches.");
    expect([world.read("x.txt"), world.read("y.txt")]).toEqual(["new", "new"]);
    await terminal.press(["Down", "C-s"], "Follow-up:");
    terminal.type('why "so"?');
    await terminal.press(["Enter"], /\$2\s+heard why "so"\?/);
    expect(world.model.requests.at(-1)).toMatchObject({ prompt: "Look at x", turn: 2 });
  });

  test("fits a narrow screen, with inert text", async () => {
    const { world, terminal } = shared;
    const nasty = "漢字\t\x1b]0;taken\x07\x1b[2J **bold** ".repeat(9);
    world.model.child = () => nasty;
    const code = `const s = ${JSON.stringify(nasty)}; log(s); await runWorkflow({ name: s, stages: [{ id: s, prompt: s }] }); [{ s }, s]`;
    await terminal.ask(`=${code}`, "✓ 1 child done");
    await terminal.ask(`CALL ${JSON.stringify([{ name: "codemode", args: { code, label: nasty } }])}`, /\n done\s+─/);
    // Pi exits with an error when a line is wider than the screen.
    terminal.resize(20, 40);
    await terminal.press(["M-a"], /Fleet this.*\n─{20}\n/);
    await terminal.press(["End", "Enter"], "Prompt");
    terminal.keys("C-c");
    await terminal.gone("Fleet");
    terminal.resize(110, 50);
    expect(terminal.tmux("display", "-p", "#{pane_title}")).not.toContain("taken");
  });
});

// Both releases are in one test, since most of its time is the wait for the clean-up.
test("outside the terminal, /fleet prints a table and writes its files, and old records go by themselves", () =>
  Promise.all(
    HOSTS.map(async (host) => {
      const world = await ownWorld(host);
      world.agentFile("codemode/cache/old.json", "{}");
      const old = join(world.agentDir, "codemode/cache/old.json");
      utimesSync(old, 0, 0);
      const pi = await startPi(world);
      const { runId } = (await pi.run(each(["one", "two"]))).details;
      expect(await pi.command("/fleet")).toMatch(
        new RegExp(`^ID .*\n${runId} +done .*\n${runId}-1 +done +one .*\\$0.0020\n`),
      );
      await pi.command("/fleet export");
      const { traceEvents } = JSON.parse(world.read(`codemode-${runId}.trace.json`));
      expect(traceEvents.filter(({ cat }) => cat === "child")).toMatchObject([
        { name: "one", ph: "X" },
        { name: "two" },
      ]);
      await pi.command("/fleet report");
      expect(world.read(`codemode-${runId}.report.html`)).toContain("echo: Look at two");
      const look = `[(await fleet.list({ scope: "all" })).length > 1, (await fleet.get("${runId}-1")).output]`;
      expect(await pi.value(look)).toEqual([true, "echo: Look at one"]);
      await pi.send("new_session");
      expect(await pi.value(look)).toEqual([true, null]);
      await until(() => !existsSync(old));
    }),
  ));
