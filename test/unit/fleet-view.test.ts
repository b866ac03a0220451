import { writeFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { messageOf } from "../../src/base/errors.ts";
import { Fleet } from "../../src/fleet/fleet.ts";
import { patchState } from "../../src/fleet/patch-state.ts";
import { mergeForUser } from "../../src/pi/fleet/operations.ts";
import { FleetView } from "../../src/pi/fleet/view.ts";
import { noUsage } from "../../src/snippet-api/usage.ts";
import { places } from "../../src/store/paths.ts";
import { countChildren } from "../../src/store/records.ts";
import { drawn, useTheme } from "../support/drawing.ts";
import { ownFake } from "../support/fake-host.ts";
import { NEVER } from "../support/model.ts";
import { startPi } from "../support/rpc.ts";
import { latch, ownWorld } from "../support/suite.ts";
import { until } from "../support/world.ts";

const each = (names, options = "") =>
  `(await Promise.all(${JSON.stringify(names)}.map((name) => spawn({ prompt: "Look at " + name, text: true, ${options} })))).map((r) => r.kind ?? r.text).join()`;
const KEYS = { Enter: "\r", Escape: "\x1b", Tab: "\t", Down: "\x1b[B", Home: "\x1b[H", End: "\x1b[F" };

function openView(fleet, { scope = "session", target, theme = "dark", width = 80, height = 24, operations } = {}) {
  const view = new FleetView({
    fleet,
    scope,
    target,
    operations,
    theme: useTheme(theme),
    height: () => height,
    redraw() {},
    close() {},
  });
  onTestFinished(() => view.dispose());
  const screen = () => drawn(view, width);
  async function press(keys, pattern) {
    for (const key of keys) view.handleInput(KEYS[key] ?? String.fromCharCode(key.charCodeAt(2) - 96));
    await until(() => (typeof pattern === "string" ? screen().includes(pattern) : pattern.test(screen())), screen);
    return screen();
  }
  return { view, screen, press, see: (pattern) => press([], pattern) };
}

/** A view of a run that is made up, for what takes long to bring about. */
async function viewOf(given, more = {}, options = {}) {
  const usage = { ...noUsage(), inputTokens: 1000, totalTokens: 1100, cost: 0.02 };
  const children = given.map((child, index) => ({
    ...{ runId: `0123456789-${index + 1}`, model: "relay/sonnet", status: "completed", startedAt: 0, usage },
    ...{ label: `packages/zod/src/v4/classic/locales/regional/l${index}.ts`, ...child },
  }));
  const run = {
    ...{
      id: "0123456789",
      label: "Audit",
      status: "running",
      cwd: "/home/me/zod",
      code: "",
      stages: [],
      logs: [],
      usage,
    },
    ...{ queuedAt: new Date(2026, 2, 9, 14, 5).getTime(), counts: countChildren(children), ...more },
  };
  const fleet = new Fleet(places((await ownWorld()).agentDir), "session", new Set([{ state: { run, children } }]));
  return openView(fleet, options);
}

describe("at 80 × 24", () => {
  test("a path keeps its end, and a model that never varies is named once", async () => {
    const screen = (await viewOf([{}, { status: "running", tool: "read" }])).screen();
    expect(screen).toContain("✓ packages/zod/src/v4/classic/locales/regional/l0.ts");
    expect(screen).toMatch(/● ….*\/locales\/regional\/l1.ts read/);
    expect(screen.match(/.*relay\/sonnet/g)).toEqual(["Fleet this session · relay/sonnet"]);
    expect((await viewOf([{ label: "a" }, { label: "b", model: "relay/haiku" }])).screen()).toMatch(
      /✓ b +relay\/haiku/,
    );
  });

  test("the children at work and the selected row are in view, wherever the list is scrolled", async () => {
    const running = [3, 30, 31, 58];
    const { press } = await viewOf(
      Array.from({ length: 60 }, (_, n) => (running.includes(n) ? { status: "running" } : {})),
    );
    for (let n = 0; n < 60; n++) {
      const screen = await press(["Down"], new RegExp(`›.*/l${n}.ts`));
      expect(screen.match(/\d+(?=.ts waiting)/g).sort()).toEqual(running.map(String).sort());
      expect(screen.split("\n")).toHaveLength(24);
    }
  });

  test("questions, denials, patches and the background are all visible", async () => {
    const world = await ownWorld();
    world.write("1.patch", "");
    const [patchPath, denied] = [`${world.cwd}/1.patch`, [{ call: "bash rm", reason: "no" }]];
    const { screen } = await viewOf(
      [{ status: "running", waiting: "user", tool: "bash", denied }, { denied, patchPath }, { denied }],
      { asking: true, deniedCalls: 3, background: true, label: "A long label ".repeat(9) },
    );
    expect(screen()).toMatch(/\? 0123456789 A long.*\n +asking you, in the background, 3 denied, 1 patch waiting/);
    expect(screen()).toMatch(
      /\? .*l0.ts 1 denied, asking you.*\n +! .*l1.ts 1 denied, patch waiting.*\n.*1 denied: bash rm/,
    );
  });

  test.each([
    [{ status: "completed", result: '{"ok":false}' }, /! 0123456789 Audit +returned ok: false · 1 child done/],
    [{ status: "completed", notOk: true }, /! 0123456789/],
    [{ status: "completed", result: '{"ok":true,"inner":{"ok":false}}' }, /✓ 0123456789/],
    [{ status: "failed" }, /✗ 0123456789 Audit +the snippet failed · 1 child done/],
    [{ usage: { ...noUsage(), totalTokens: 9, unpricedTokens: 9 } }, /Audit.* cost unknown\n/],
    [{ usage: { ...noUsage(), inputTokens: 100, cacheReadTokens: 87 } }, /87% of input cached/],
  ])("a run with %j", async (run, pattern) => expect((await viewOf([{}], run)).screen()).toMatch(pattern));

  test("all runs have their project, their date and a total", async () => {
    const screen = (await viewOf([{}], {}, { scope: "all" })).screen();
    expect(screen).toMatch(/\$0.0200 in total for 1 run[\s\S]*Audit.* zod +2026-03-09 14:05 \$0.0200/);
  });

  test("phases group their children", async () => {
    const children = [
      { label: "a", phase: "Find" },
      { label: "b", phase: "Check", status: "running" },
      { label: "c", phase: "Find" },
    ];
    const { see, press } = await viewOf(children);
    await see(/✓ Find +2 done.*\$0.0400\n {5}✓ a.*\n {5}✓ c.*\n {3}● Check.*\n {5}● b/);
    await press(["C-t"], /Find.*\n. {2}a.*\n. {2}c.*\n. Check/);
  });
});

test("a patch's state is read from the disk once a second", async () => {
  const world = await ownWorld();
  world.write("1.patch", "");
  const child = { patchPath: `${world.cwd}/1.patch` };
  expect(patchState(child, 0)).toBe("waiting");
  writeFileSync(`${child.patchPath}.applied`, "");
  expect([patchState(child, 999), patchState(child, 1000)]).toEqual(["waiting", "applied"]);
});

test("a run that has ended opens from its records, with its result first", async () => {
  const { world, pi } = await ownFake();
  world.write("a.txt", "file content");
  const held = latch();
  world.model.child = ({ turn, last }) => {
    if (turn === 0) return { calls: [{ name: "read", args: { path: "a.txt" } }] };
    return last.role === "user" ? `heard ${last.text}` : held.promise;
  };
  const run = pi.start(each(["steered"]));
  await until(() => world.model.requests.length === 2);
  run.controls.steer(`${run.id}-1`, "be brief");
  held.resolve("first draft");
  await run.done;
  const fleet = new Fleet(places(world.agentDir), "later", new Set());
  const { see, press } = openView(fleet, { target: await fleet.find(run.id.slice(0, 5)), height: 50 });
  await see("✓ Look at steered");
  await press(["Enter"], /Result\s+heard be brief\s+Code/);
  await press(["Escape", "Down", "Enter"], /← file content[\s\S]*Your message\s+be brief/);
});

test("another process's run is read-only, and shows the truth after that process dies", async () => {
  const world = await ownWorld();
  world.model.child = () => NEVER;
  const other = await startPi(world);
  void Promise.allSettled([other.run(each(["one", "two"]))]);
  await until(() => world.model.open === 2);
  world.agentFile("codemode/runs/0000000000/run.json", "{ torn");
  const { see, press } = openView(new Fleet(places(world.agentDir), "session", new Set()));
  await see("No runs in this session");
  await press(["Tab"], /1 damaged record skipped[\s\S]*● two/);
  expect(await press(["Down", "C-x", "C-k", "Enter"], "Look at one")).toContain(
    `Read-only: this run belongs to process ${other.pid}`,
  );
  expect(world.model.open).toBe(2);
  await other.kill();
  await see(/Outcome: aborted\s+Its Pi process ended/);
});

test("a patch is applied after a check, and is then marked", async () => {
  const { world, pi } = await ownFake();
  world.repository({ "a.txt": "old\n" });
  world.model.child = ({ turn, prompt }) =>
    turn > 0 ? "built" : { calls: [{ name: "write", args: { path: "a.txt", content: `${prompt}\n` } }] };
  expect(await pi.value(each(["one", "two"], 'worktree: true, tools: ["write"]'), { entry: "console" })).toBe(
    "built,built",
  );
  const session = { core: pi.session, closed: new AbortController().signal };
  const operations = { merge: (children, tell) => mergeForUser(session, pi.host(), children, tell).catch(messageOf) };
  const { see, press } = openView(pi.session.openFleet(), { width: 110, operations });
  await see(/2 patches waiting[\s\S]*two +patch waiting/);
  await press(["Down", "C-d"], /\+Look at one[\s\S]*applies cleanly/);
  await press(["C-a"], "Applied to");
  await press(["Escape"], /1 patch waiting[\s\S]*one +patch applied/);
  await press(["Down", "C-d"], "does not apply");
  await press(["C-a"], /\nThe patch does not fit the tree/);
  expect(world.read("a.txt")).toBe("Look at one\n");
});

test.each(["dark", "light"])("every page fits narrow screens in the %s theme, with inert text", async (theme) => {
  const { world, pi } = await ownFake();
  const nasty = "漢字👩‍👩‍👧\t\x1b]0;taken\x07\x1b[2J ".repeat(9);
  world.write("a.txt", nasty);
  world.model.child = ({ turn }) => (turn > 0 ? nasty : { calls: [{ name: "read", args: { path: "a.txt" } }] });
  const code = `const s = ${JSON.stringify(nasty)}; log(s); await runWorkflow({ name: s, stages: [{ id: s, prompt: s }] }); s`;
  await pi.value(code, { label: nasty });
  for (const width of [20, 21, 45, 77]) {
    const { see, press } = openView(pi.session.openFleet(), { theme, width, height: 200 });
    await see(new RegExp(`Fleet this.*\n─{${width}}\n[\\s\\S]*\n {5}✓`));
    for (const [keys, sign] of [
      [["Enter"], "Code"],
      [["End", "Enter"], "←"],
      [["C-t"], "░ queued"],
    ]) {
      expect(await press(keys, sign)).toMatch(/^Fleet[\s\S]*esc back$/);
      await press(["Escape"], "esc close");
    }
    await press(["Tab"], "Fleet all");
  }
});
