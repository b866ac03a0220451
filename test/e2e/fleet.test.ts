import { existsSync, readFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { NEVER } from "../support/model.ts";
import { startPi } from "../support/rpc.ts";
import { latch, ownWorld } from "../support/suite.ts";
import { startTerminal } from "../support/terminal.ts";
import { HOSTS, list, readJson, until, write } from "../support/world.ts";

const each = (names, options = "") =>
  `(await Promise.all(${JSON.stringify(names)}.map((name) => spawn({ prompt: "Look at " + name, text: true, ${options} })))).map((r) => r.kind ?? r.text).join()`;
const call = (code) => `CALL ${JSON.stringify([{ name: "codemode", args: { code, label: "job" } }])}`;

describe.each(HOSTS)("the fleet view on Pi %s", (host) => {
  test("opens in the middle of a turn, to inspect, steer and cancel", async () => {
    const world = await ownWorld(host);
    world.write("a.txt", "file content");
    const held = latch();
    world.model.child = ({ prompt, turn, last }) => {
      if (turn === 0) return { calls: [{ name: "read", args: { path: "a.txt" } }] };
      if (last.role === "user") return `heard ${last.text}`;
      return prompt.endsWith("stuck") ? NEVER : held.promise;
    };
    const terminal = await startTerminal(world);
    await terminal.ask(
      call(each(["steered", "stuck"])),
      "2 running · 0 queued · 0 done · 0 failed · $0.0040 · alt+a fleet",
    );
    await terminal.ask("/fleet", /● steered +scripted\/main +running waiting for the model .* ago +110 \$0.0020/);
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

    await terminal.quit();
    const again = await startTerminal(world);
    await again.ask(`/fleet ${world.runIds()[0].slice(0, 5)}`, "✓ steered");
    await again.press(["Enter"], /Code[\s\S]*Result\s+heard be brief,aborted/);
    await again.press(["Escape"], "type to filter");
    await again.press(["Down", "Enter"], /← file content[\s\S]*Your message\s+be brief/);
  });

  test("pauses, continues, cancels and resumes a model's run", async () => {
    const world = await ownWorld(host);
    world.config({ maxConcurrency: 1 });
    const held = latch();
    world.model.child = ({ prompt }) => (prompt.endsWith("one") ? held.promise : NEVER);
    const terminal = await startTerminal(world);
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
    expect(world.runIds().map((id) => readJson(world.runFile(id, "run.json")).engine)).toEqual(["sandbox", "sandbox"]);
  });

  test("shows another process's run read-only, and the truth after it dies", async () => {
    const world = await ownWorld(host);
    world.model.child = () => NEVER;
    const other = await startPi(world);
    void Promise.allSettled([other.run(each(["one", "two"]))]);
    await until(() => world.model.open === 2);
    world.agentFile("codemode/runs/0000000000/run.json", "{ torn");
    const terminal = await startTerminal(world);
    await terminal.ask("/fleet", "No runs in this session");
    await terminal.press(["Tab"], /1 damaged record skipped[\s\S]*● two/);
    expect(await terminal.press(["Down", "C-x", "C-k", "Enter"], "Look at one")).toContain(
      `Read-only: this run belongs to process ${other.pid}`,
    );
    expect(world.model.open).toBe(2);
    await other.kill();
    await terminal.see(/Outcome: aborted\s+Its Pi process ended/);
  });

  test("applies a patch after a check", async () => {
    const world = await ownWorld(host);
    world.repository({ "a.txt": "old\n" });
    world.model.child = ({ turn, prompt }) =>
      turn > 0 ? "built" : { calls: [{ name: "write", args: { path: "a.txt", content: `${prompt}\n` } }] };
    const terminal = await startTerminal(world);
    await terminal.ask(`=${each(["one", "two"], 'worktree: true, tools: ["write"]')}`, "$1 built,built");
    await terminal.press(["M-a"], /two .*patch/);
    await terminal.press(["Down", "C-d"], /\+Look at one[\s\S]*applies cleanly/);
    await terminal.press(["C-a"], "Applied to");
    await terminal.press(["Escape"], "type to filter");
    await terminal.press(["Down", "C-d"], "does not apply");
    await terminal.press(["C-a"], /\ngit apply failed/);
    expect(world.read("a.txt")).toBe("Look at one\n");
  });

  test.each(["dark", "light"])(
    "fits every page into narrow screens in the %s theme, with inert text",
    async (theme) => {
      const world = await ownWorld(host);
      world.settings({ theme });
      const nasty = "漢字👩‍👩‍👧\t\x1b]0;taken\x07\x1b[2J ".repeat(9);
      world.write("a.txt", nasty);
      world.model.child = ({ turn }) => (turn > 0 ? nasty : { calls: [{ name: "read", args: { path: "a.txt" } }] });
      const terminal = await startTerminal(world);
      const code = `const s = ${JSON.stringify(nasty)}; log(s); await runWorkflow({ name: s, stages: [{ id: s, prompt: s }] }); s`;
      await terminal.ask(`=${code}`, "✓ 1 done");
      await terminal.ask(
        `CALL ${JSON.stringify([{ name: "codemode", args: { code, label: nasty } }])}`,
        /Children: 1 succeeded[\s\S]*done\s+─/,
      );
      // Pi exits with an error when a line is wider than the screen.
      for (const width of [20, 21, 45, 77]) {
        terminal.resize(width, 40);
        // tmux now and then loses a joiner inside an emoji and wraps that line. A line that is too wide stays so when repainted.
        let repaints = 0;
        const shows = (pattern) =>
          until(async () => {
            await sleep(100);
            if (pattern.test(terminal.screen())) return true;
            terminal.resize(width, 40 + (++repaints % 2));
            return false;
          }, terminal.screen);
        terminal.keys("M-a");
        await shows(new RegExp(`Fleet this.*\n─{${width}}\n`));
        for (const [keys, sign] of [
          [["Enter"], "Code"],
          [["End", "Enter"], "Prompt"],
          [["C-t"], "░ queued"],
        ]) {
          await terminal.press(keys, sign);
          await shows(/^Fleet[\s\S]*esc back\s*$/);
          await terminal.press(["Escape"], "esc close");
        }
        terminal.keys("C-c");
        await terminal.gone("Fleet");
      }
      expect(terminal.tmux("display", "-p", "#{pane_title}")).not.toContain("taken");
    },
  );

  test("prints a table, exports a trace and answers a snippet", async () => {
    const world = await ownWorld(host);
    const [pi, other] = [await startPi(world), await startPi(world)];
    const { runId } = (await pi.run(each(["one", "two"]))).details;
    expect(await pi.command("/fleet")).toMatch(
      new RegExp(`^ID .*\n${runId} +done .*\n${runId}-1 +done +one .*\\$0.0020\n`),
    );
    await pi.command("/fleet export");
    const { traceEvents } = JSON.parse(world.read(`codemode-${runId}.trace.json`));
    expect(traceEvents.filter(({ cat }) => cat === "child")).toMatchObject([{ name: "one", ph: "X" }, { name: "two" }]);
    const look = `[(await fleet.list({ scope: "all" })).length > 1, (await fleet.get("${runId}-1")).output]`;
    expect([await pi.value(look), await other.value(look)]).toEqual([
      [true, "echo: Look at one"],
      [true, null],
    ]);
  });

  test("counts the wait for a workflow's slot as queue time, but not for a revision", async () => {
    const world = await ownWorld(host);
    world.model.child = ({ prompt }) => ({ text: prompt, delayMs: 5 });
    const pi = await startPi(world);
    await pi.run(`await runWorkflow({ name: "w", concurrency: 1, stages: [
      { id: "a", prompt: "p", gate: ({ attempts }) => attempts > 1 || { revise: "again" } },
      { id: "b", prompt: "q", needs: [] }, { id: "c", prompt: "r", needs: [], foreach: [1] }] })`);
    expect(world.model.requests.map(({ prompt }) => prompt[0])).toEqual(["p", "p", "q", "r"]);
    const [runId] = world.runIds();
    await pi.command("/fleet export");
    const { traceEvents } = JSON.parse(world.read(`codemode-${runId}.trace.json`));
    const slices = (n) => traceEvents.filter(({ args }) => args.id === `${runId}-${n}`);
    const endOf = (n) => slices(n).at(-1).ts + slices(n).at(-1).dur;
    const waitedForFirst = [2, 3, 4].filter((n) => slices(n)[0].cat === "queue" && slices(n)[0].ts < endOf(1));
    expect(waitedForFirst).toEqual([3, 4]);
  });

  test("removes old records by itself, but nothing that is still needed or another's", async () => {
    const world = await ownWorld(host);
    world.repository({ "a.txt": "a" });
    world.model.child = ({ turn, tools }) =>
      turn === 0 && tools.includes("write") ? { calls: [{ name: "write", args: { path: "b", content: "b" } }] } : "ok";
    const pi = await startPi(world);
    await pi.run(`await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "p", cache: true }] })`);
    const { runId, patchPath } = await pi.value(
      'await spawn({ prompt: "p", text: true, worktree: true, tools: ["write"] })',
    );
    await pi.quit();
    const foreign = [
      "workflow-runs/theirs/status.json",
      "subagent-runs/other/1.json",
      "codemode/cache/audit.jsonl",
    ].map((path) => join(world.agentDir, path));
    for (const path of foreign) {
      write(path, "{}");
      utimesSync(path, 0, 0);
    }
    world.config({ retentionDays: 1e-8, auditFile: foreign[2] });
    await startPi(world);
    await until(() => list(join(world.agentDir, "codemode/cache")).length === 1);
    expect(world.runIds()).toEqual([runId.slice(0, 10)]);
    expect(list(join(world.agentDir, "subagent-runs/codemode"))).toEqual([`${runId}.json`]);
    expect(list(join(world.agentDir, "workflow-runs"))).toEqual(["theirs"]);
    expect(foreign.map((path) => readFileSync(path, "utf8"))).toEqual(["{}", "{}", "{}"]);
    expect(existsSync(patchPath)).toBe(true);
  });
});
