// Pi's own example guards, and test/fixtures/policy.ts, against every way that a call or a request can be made.
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import {
  allGuards,
  bash,
  ENTRIES,
  examples,
  expectGuardsToHold,
  expectProviderHooks,
  guardedProject,
  makeCalls,
  read,
  runAs,
  writeTo,
} from "../support/guarded.ts";
import { startPi } from "../support/rpc.ts";
import { ownWorld, sharedPi } from "../support/suite.ts";
import { fixture, HOSTS, readLines, write } from "../support/world.ts";

const ON_NODE = 'require("fs").writeFileSync("by-node", "x"); return "ran"';
const grep = (pattern, more) => ({ name: "grep", args: { pattern, ...more } });

describe.each(HOSTS)("with guards on Pi %s", (host) => {
  const it = sharedPi(host, (world) => {
    guardedProject(world, {
      "sub/customers.csv": "classified",
      "sub/anonymous.csv": "nobody",
      "notes/diary.txt": "needle classified",
      "notes/open.txt": "needle in the open",
      "notes/odd-1- name:2: .txt": "above hunter2\nneedle hunter2",
      "AGENTS.md": "House rules: hunter3",
      "@private/AGENTS.md": "classified",
    });
    world.agentFile("mcp.json", {
      mcpServers: { calc: { command: process.execPath, args: [fixture("mcp-server.mjs")] } },
    });
    const choices = ["spam", "ham"].map((value) => ({ value, description: value }));
    world.agentFile("taxonomies/mail.json", { instructions: "Sort it.", choices, model: "scripted/small" });
    return allGuards(host);
  });
  beforeEach(() => {
    it.world.git("clean", "-fdq");
    it.pi.answer = () => undefined;
  });

  describe.each(ENTRIES)("$entry", (entry) => {
    test("is blocked, asked about, rewritten and redacted, and says what was denied", () =>
      expectGuardsToHold(it, entry));

    test("obeys plan mode from the moment that it is switched on", async ({ onTestFinished }) => {
      it.pi.answer = async ({ title }) => {
        if (!title.includes("Go on?")) return undefined;
        await it.pi.command("/plan");
        return true;
      };
      onTestFinished(() => it.pi.command("/plan").then(() => it.pi.command("/with-codemode")));
      const calls = [writeTo("early"), bash("echo ask"), writeTo("late"), bash("touch later"), bash("ls")];
      const { results, outcomes } = await makeCalls(it, entry, calls);
      expect(outcomes).toEqual(["ok", "ok", "refused", "refused", "ok"]);
      expect(results.slice(2, 4)).toEqual([
        expect.stringContaining("no longer active"),
        expect.stringContaining("Plan mode"),
      ]);
      expect(results[4].match(/early|late/g)).toEqual(["early"]);
    });

    test("finds with our grep no more than read would show", async () => {
      const path = entry.child?.cwd ? "../notes" : "notes";
      const calls = [
        grep("needle", { path, context: 1 }),
        grep("class", { path }),
        grep("class", { path: `${path}/diary.txt` }),
      ];
      const [all, ...guesses] = (await makeCalls(it, entry, calls)).results;
      expect(all.split("\n").sort()).toEqual([
        "odd-1- name:2: .txt-1- above [password]",
        "odd-1- name:2: .txt:2: needle [password]",
        "open.txt:1: needle in the open",
      ]);
      expect(guesses).toEqual(Array(2).fill(entry.child ? "No matches found" : ""));
    });

    // Pi 0.73 has no MCP.
    test.runIf(host !== "0.73")("reaches MCP tools, under the hooks", async () => {
      const add = (a) => ({ name: "mcp__calc__add", args: { a, b: 1 } });
      const { results, outcomes } = await makeCalls(it, entry, [add(41), add(13)]);
      expect([results, outcomes]).toEqual([
        [expect.stringContaining("42"), "Unlucky."],
        ["ok", "refused"],
      ]);
    });
  });

  test("a guard written for the session's paths holds for a child that spells them otherwise", async () => {
    const inside = (child, ...calls) => makeCalls(it, { by: "model", child }, calls).then(({ results }) => results);
    expect(await inside({ cwd: "./@private" }, read("plan.txt"))).toEqual(["That folder is private."]);
    expect(await inside({ cwd: "./@private", worktree: true }, read("plan.txt"))).toEqual(["That folder is private."]);
    expect(await inside({ worktree: true }, read("@private/plan.txt"))).toEqual(["That folder is private."]);
    expect(await inside({ cwd: "sub" }, read("customers.csv"))).toEqual(["nobody"]);
    expect(await inside({ cwd: "sub", worktree: true }, read("customers.csv"))).toEqual(["nobody"]);
  });

  test("the user is asked once about a path that has two spellings", async () => {
    const asked = [];
    it.pi.answer = ({ message }) => asked.push(message) > 0;
    const { outcomes } = await makeCalls(it, { by: "model", child: { cwd: "sub" } }, [writeTo("careful.txt")]);
    expect([asked, outcomes, it.world.has("sub/careful.txt")]).toEqual([["sub/careful.txt"], ["ok"], true]);
  });

  test.each(ENTRIES.filter(({ by }) => by === "model"))(
    "a yes after a cancel does nothing for $entry",
    async ({ child }) => {
      const call = bash(`echo sudo > ${JSON.stringify(join(it.world.cwd, "too-late"))}`);
      it.model.child = () => ({ calls: [call] });
      it.pi.answer = undefined;
      const asked = it.pi.next(({ method }) => method === "select");
      const options = JSON.stringify({ prompt: "p", text: true, tools: ["bash"], ...child });
      const ended = it.pi.run(child ? `await spawn(${options})` : `await tools.bash(${JSON.stringify(call.args)})`);
      const { id } = await asked;
      await it.pi.send("abort");
      expect((await ended).text).toContain("Cancelled");
      it.pi.reply({ id, value: "Yes" });
      // The next question gets its turn, so the first one has closed.
      it.pi.answer = () => "Yes";
      expect((await makeCalls(it, ENTRIES[0], [bash("echo sudo")])).outcomes).toEqual(["ok"]);
      expect(it.world.has("too-late")).toBe(false);
    },
  );

  test.each(["model", "user"])("provider hooks see the requests of the %s's children and of classify", async (by) => {
    const responses = join(it.world.home, "responses.jsonl");
    write(responses, "");
    it.model.child = ({ tools }) =>
      tools.includes("submit_answer") ? { answer: { label: "ham", confidence: 1 } } : "ok";
    const code = `const text = "use sk-" + "live";
      for (const model of ["claude/sonnet", "scripted/thinker"]) await spawn({ prompt: text, text: true, model });
      return [(await tools.classify({ taxonomy: "mail", text })).label]`;
    expect((await runAs(it, by, code)).value()).toEqual(["ham"]);
    expectProviderHooks(it, 3);
    expect(readLines(responses).filter(({ model }) => model !== "main")).toEqual(
      ["sonnet", "thinker", "small"].map((model) => ({ status: 200, model })),
    );
  });

  test.each(["model", "user"])("context files reach the %s's children only as read would show them", async (by) => {
    const code = `return await Promise.all([".", "./@private"].map((cwd) => spawn({ prompt: "p", text: true, cwd, includeContextFiles: true })))`;
    expect((await runAs(it, by, code)).value()).toMatchObject([
      { ok: true },
      { kind: "crashed", error: expect.stringContaining("That folder is private.") },
    ]);
    expect(it.model.requests.map(({ system }) => system)).toEqual([expect.stringContaining("House rules: [password]")]);
  });

  describe("a model's snippet that needs Node", () => {
    async function tryNode(choice, by = "model") {
      const asked = [];
      it.pi.answer = ({ title }) => asked.push(title) && choice;
      it.world.git("clean", "-fdq");
      const { text } = await runAs(it, by, ON_NODE);
      return { asked, text, wrote: it.world.has("by-node") };
    }
    const question = expect.stringMatching(
      /permission-gate.ts, protected-paths.ts, plan-mode, policy.ts\.\n\nrequire.*"ran"$/,
    );

    test.each(["No", undefined])("does not start after the answer %s", async (choice) => {
      const text = expect.stringMatching(/the user said no.*tools\.read/);
      expect(await tryNode(choice)).toEqual({ asked: [question], text, wrote: false });
    });

    test("is asked about each time after a yes for once, and no more in this session after a yes for it", async () => {
      expect(await tryNode("Yes, this once")).toEqual({ asked: [question], text: "ran", wrote: true });
      expect(await tryNode("Yes, for this session")).toEqual({ asked: [question], text: "ran", wrote: true });
      expect(await tryNode("No")).toEqual({ asked: [], text: "ran", wrote: true });
      await it.pi.send("new_session");
      expect(await tryNode("No")).toMatchObject({ asked: [question], wrote: false });
    });

    test('is not asked about with node: "always", and nor is the user\'s own', async () => {
      expect(await tryNode("No", "user")).toEqual({ asked: [], text: "ran", wrote: true });
      it.world.config({ node: "always" });
      expect(await tryNode("No")).toEqual({ asked: [], text: "ran", wrote: true });
    });

    test("is refused when there is nobody to ask", async () => {
      await it.world.print(
        `CALL ${JSON.stringify([{ name: "codemode", args: { code: ON_NODE } }])}`,
        ...allGuards(host),
      );
      expect(it.model.parentRequests.at(-1).results).toEqual([expect.stringMatching(/nobody to ask.*tools\.read/)]);
      expect(it.world.has("by-node")).toBe(false);
    });
  });
});

describe.each(HOSTS)("with a replaced read on Pi %s", (host) => {
  const it = sharedPi(host, (world) => {
    guardedProject(world, {
      ".aws/AGENTS.md": "classified",
      "sub/AGENTS.md": "Sub rules",
      "sub/here.txt": "in sub",
      "here.txt": "on top",
    });
    return examples(host, "tool-override.ts");
  });

  test.each(ENTRIES)("$entry reads through it, in its own directory", async (entry) => {
    const { results, outcomes, text } = await makeCalls(it, entry, [read("secrets.json"), read("here.txt")]);
    expect(results).toEqual([expect.stringContaining("Access denied"), entry.child?.cwd ? "in sub" : "on top"]);
    expect(outcomes).toEqual(["refused", "ok"]);
    expect(text).toMatch(/^Denied to .*: read secrets.json/m);
  });

  test("context files go through it, and there is no grep beside it", async () => {
    const code = `await Promise.all(["sub", ".aws"].map((cwd) => spawn({ prompt: "p", text: true, cwd, includeContextFiles: true })))`;
    expect(await it.pi.value(code)).toMatchObject([{ ok: true }, { error: expect.stringContaining("Access denied") }]);
    expect(it.model.requests).toMatchObject([{ system: expect.stringContaining("Sub rules"), tools: ["read"] }]);
  });

  test("Node needs no question, since no extension has a hook on tools", async () => {
    it.pi.answer = () => "No";
    expect((await it.pi.run(ON_NODE)).text).toBe("ran");
  });
});

test.each(HOSTS)("if Pi %s hid its hooks, nothing would be called or sent", async (host) => {
  const world = await ownWorld(host);
  const it = { world, pi: await startPi(world, ["-e", fixture("hidden-runner.ts")]) };
  const attempts = [
    'await tools.write({ path: "made", content: "x" })',
    'await spawn({ prompt: "p", text: true, tools: [] })',
  ];
  for (const [by, code] of [
    ...attempts.flatMap((code) => [
      ["model", code],
      ["user", code],
    ]),
    ["model", ON_NODE],
  ])
    expect((await runAs(it, by, code)).text).toMatch(
      /does not let .* reach the session's hooks.*Update pi-subagent-codemode/,
    );
  expect([world.has("made"), world.has("by-node"), world.model.requests]).toEqual([false, false, []]);
});
