// What a user sees of their guards, in a terminal of the smallest usual size.
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { allGuards, bash } from "../support/guarded.ts";
import { latch } from "../support/suite.ts";
import { startTerminal } from "../support/terminal.ts";
import { createWorld, HOSTS, until } from "../support/world.ts";

const TITLE = "\x1b]0;taken\x07";
const TIMEOUT_MS = 2000;

describe.each(HOSTS)("in the terminal of Pi %s", (host) => {
  let world;
  let terminal;
  beforeAll(async () => {
    world = await createWorld(host);
    terminal = await startTerminal(world, allGuards(host), { columns: 80, rows: 24 });
  });
  afterAll(() => world.close());
  const title = () => terminal.tmux("display", "-p", "#{pane_title}");

  test("children of a console run ask in turn, the fleet shows who, and the wait counts against no timeout", async () => {
    const held = latch();
    world.model.child = async ({ prompt, results }) => {
      if (prompt === "hold") return held.promise;
      return results[0] ?? { calls: [bash(`echo sudo ${prompt}`)] };
    };
    world.agentFile(
      "snippets/three.ts",
      `const all = await Promise.all(["ann", "bob", "cy"].map((prompt) => spawn({ prompt, text: true, tools: ["bash"], timeoutMs: ${TIMEOUT_MS} })));
      all.map((r) => r.error ?? r.text.trim().split(" ")[0]).sort().join()`,
    );
    // The run waits behind another, so that its clocks start only when the fleet is open.
    await terminal.ask('=await spawn({ prompt: "hold", text: true })', "1 running");
    world.config({ maxTimeoutMs: TIMEOUT_MS });
    await terminal.ask("/cx three", "waiting for an earlier run");
    await terminal.press(["M-a"], "Fleet this session");
    held.resolve("free");
    await terminal.see(/(asking you: bash[\s\S]*){3}/);
    await sleep(TIMEOUT_MS);
    terminal.keys("Escape");
    const asked = [];
    for (const keys of [["Enter"], ["Down", "Enter"], ["Escape"]]) {
      const question = new RegExp(
        `For the subagent "(?!${asked.join("|") || "-"})(\\w+)"[\\s\\S]*echo sudo \\1\\s[\\s\\S]*Allow`,
      );
      asked.push(question.exec(await terminal.see(question))[1]);
      terminal.keys(...keys);
    }
    await terminal.see(/Blocked,Blocked,sudo[\s\S]*Denied to[\s\S]*3 children done/);
  });

  test("a key in a guard's question cancels the run, allows nothing, and leaves the model silent", async () => {
    world.config({});
    world.model.reset();
    world.model.child = ({ prompt }) => ({ calls: [bash(`touch ran; echo sudo ${prompt}`)] });
    const code = `await Promise.all(["a", "b", "c"].map((prompt) => spawn({ prompt, text: true, tools: ["bash"] })))`;
    terminal.enter(`CALL ${JSON.stringify([{ name: "codemode", args: { code } }])}`);
    await terminal.see(/For the subagent[\s\S]*Allow[\s\S]*alt\+x cancels the whole run/);
    await until(() => world.model.completed === 3);
    await terminal.gone(/alt\+[ag]/);
    await terminal.press(["M-x"], /✗ cancelled[\s\S]*aborted/);
    expect(terminal.screen()).not.toMatch(/Allow|alt\+x/);
    expect([world.model.requests.length, world.model.parentRequests.length, world.has("ran")]).toEqual([3, 1, false]);
    await terminal.ask("/new", "New session started");
  });

  test("the Node question shows all of a long snippet, and runs it only after a yes", async () => {
    world.config({});
    const lines = Array.from({ length: 40 }, (_, n) => `// step ${n + 1} ${n === 1 ? TITLE : ""}`);
    const code = [...lines, `${"void 0; ".repeat(20)}require("fs").writeFileSync("by-node", "x")`].join("\n");
    world.model.parent = ({ last, turn }) =>
      last.role === "user" ? { calls: [{ name: "codemode", args: { code } }] } : `turn ${turn + 1}`;
    const whole =
      /Run the model's snippet on Node\?[\s\S]*step 1 *\n[\s\S]*→ No +Yes, this once +Yes, for this session\s+↑↓ space scroll/;
    await terminal.ask("go", whole);
    await terminal.press(["Enter"], "turn 2");
    expect(world.has("by-node")).toBe(false);
    await terminal.ask("again", whole);
    await terminal.press(Array(6).fill("Space"), /"by-node"[\s\S]*-(\d+) of \1\)/);
    await terminal.press(["Right", "Enter"], "turn 4");
    expect(world.has("by-node")).toBe(true);
    expect(title()).not.toContain("taken");
  });

  test("a child's escape sequences stay text in a guard's question and after /cx --send", async () => {
    world.config({});
    world.model.child = ({ turn }) => (turn === 0 ? { calls: [bash(`echo ask ${TITLE}`)] } : `said ${TITLE}`);
    await terminal.ask('=(await spawn({ prompt: "p", text: true, tools: ["bash"] })).text', /Go on\?\s+echo ask/);
    expect(terminal.screen()).toContain("echo ask ␛]0;taken␇");
    await terminal.press(["Escape"], /\$\d said/);
    await terminal.ask("/cx --send", /The user shares[\s\S]*said ␛\]0;taken␇/);
    expect(title()).not.toContain("taken");
  });
});
