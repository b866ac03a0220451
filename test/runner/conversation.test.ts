import { readdirSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { sharedFake, startFake } from "../support/fake-host.ts";
import { NEVER } from "../support/model.ts";
import { readJson, until, write } from "../support/world.ts";

const it = sharedFake((world) => world.repository({ "a.txt": "bug\n" }));
beforeEach(() => {
  it.world.git("checkout", "-q", ".");
  it.world.git("clean", "-fdq");
  Object.assign(it.pi, { modelName: "scripted/main", level: "off", contextWindow: 1_000_000, guard: undefined });
});
const spawn = (options) => `await spawn(${JSON.stringify({ prompt: "task", text: true, ...options })})`;
const resume = (code) => it.pi.value(code, { resume: it.pi.lastRunId });
const said = (request) => request.messages.map(({ text }) => text);
const READ = { calls: [{ name: "read", args: { path: "a.txt" } }] };
const reading = () => {
  it.model.child = ({ results }) => results[0] ?? READ;
};
/** Starts a run, and cancels it once `isDue`. */
async function cutShort(code, isDue) {
  const running = it.pi.run(code);
  await until(isDue);
  await it.pi.abort();
  it.pi.lastRunId = (await running).details.runId;
  it.model.reset();
}

describe("follow-ups and forks", () => {
  test("each goes on from a copy, inherits the set-up and states its own contract", async () => {
    it.model.child = ({ last, turn }) =>
      turn === 0 ? READ : turn === 1 ? "studied" : { answer: { value: last.text } };
    const code = `const study = ${spawn({ model: "other/big:high", tools: ["read"], systemPrompt: "BE BRIEF" })};
      (await Promise.all(["q1", "q2"].map((prompt) => spawn({ from: study, prompt, outputSchema: z.string() })))).map((r) => [r.data, r.model])`;
    expect(await it.pi.value(code)).toEqual([
      ["q1", "other/big"],
      ["q2", "other/big"],
    ]);
    const fork = it.model.requests.at(-1);
    expect(said(fork)).toEqual(["task", "", "bug\n", "studied", "q2"]);
    expect(fork).toMatchObject({
      tools: ["read", "give_up", "submit_answer"],
      system: expect.stringMatching(/BE BRIEF$/),
    });
  });

  test("from an earlier run's replayed, cached or failed child", async () => {
    it.model.child = ({ last }) => (last.text === "fail" ? READ : `echo: ${last.text}`);
    const code = `[${spawn({ prompt: "one" })}, ${spawn({ prompt: "two", cache: true })}, ${spawn({ prompt: "fail", maxToolCalls: 0 })}]`;
    await it.pi.value(code);
    const [replayed] = await resume();
    const [, cached, failed] = await it.pi.value(code);
    expect([replayed.replayed, cached.cached, failed.ok]).toEqual([true, true, false]);
    for (const { runId } of [replayed, cached, failed]) await it.pi.value(spawn({ from: runId, prompt: "more" }));
    expect(it.model.requests.slice(-3).map(said)).toEqual([
      ["one", "echo: one", "more"],
      ["two", "echo: two", "more"],
      ["fail", "", "This call was not made.", "more"],
    ]);
  });

  test("the model cannot go on from the user's child, an unknown one or a path", async () => {
    const { report } = await it.pi.run(spawn({}), { entry: "console" });
    const errors = [];
    for (const from of [report.children[0].runId, "0123456789-1", "../../x"])
      errors.push((await it.pi.value(spawn({ from }))).error);
    expect(errors).toEqual([
      expect.stringContaining("cannot use its work"),
      expect.stringContaining("no child"),
      expect.stringContaining("no child"),
    ]);
    expect(it.model.requests).toHaveLength(1);
  });

  test("inherited tools are checked afresh", async () => {
    const { runId } = await it.pi.value(spawn({ tools: ["write"] }));
    it.world.config({ readOnly: true });
    expect((await it.pi.value(spawn({ from: runId }))).error).toContain("readOnly is set");
  });

  test("in a stage, from implies the need, and items go on from their counterparts", async () => {
    const { ok } =
      await it.pi.value(`await runWorkflow({ name: "w", stages: [{ id: "b", needs: [], from: "a", foreach: [1, 2], prompt: "b" },
      { id: "a", needs: [], prompt: "a" }, { id: "c", from: "b", foreach: { from: "b", pick: (o) => o.items }, prompt: () => "c" }] })`);
    expect([
      ok,
      ...it.model.requests.slice(-2).map((request) => said(request).filter((_, index) => index % 2 === 0)),
    ]).toEqual([true, ["a", "b\n\n1", "c"], ["a", "b\n\n2", "c"]]);
  });

  test("forks of a long conversation take little room on disk", async () => {
    it.pi.conversation = [{ role: "user", content: [{ type: "text", text: "long ".repeat(40_000) }] }];
    it.model.child = () => "short";
    await it.pi.value(
      `await Promise.all(Array.from({ length: 20 }, (_, n) => spawn({ from: "parent", prompt: "q" + n, text: true }))); 1`,
    );
    expect(new Set(it.model.requests.map(({ prompt }) => prompt.length))).toEqual(new Set([200_000]));
    const folder = it.world.runFile(it.pi.lastRunId, "conversations");
    expect(readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0)).toBeLessThan(230_000);
  });
});

describe("files", () => {
  test("come before the prompt with line numbers, and count as read", async () => {
    it.model.child = ({ prompt }) => prompt;
    const code = `(${spawn({ files: ["a.txt"], cache: true })}).text`;
    expect(await it.pi.value(code)).toBe('<file path="a.txt">\n1\tbug\n</file>\n\ntask');
    await resume();
    await it.pi.value(code);
    expect(it.model.requests).toHaveLength(1);
    it.world.write("a.txt", "fixed\r\n");
    expect(await resume()).toContain("1\tfixed\n");
  });

  test("a stage takes a function of the item", async () => {
    await it.pi.value(
      'await runWorkflow({ name: "w", stages: [{ id: "a", foreach: ["a.txt"], files: (file) => [file], prompt: "p" }] })',
    );
    expect(it.model.requests[0].prompt).toContain("1\tbug");
  });

  test.each([
    ["absent", /does not exist/],
    [".", /is not a file/],
    ["big", /over the 3.2k tokens that fit/],
    ["binary", /neither text nor an image/],
  ])("%s is crashed before any request", async (file, error) => {
    it.pi.contextWindow = 4000;
    it.world.write("big", "word ".repeat(4000));
    it.world.write("binary", new Uint8Array([1, 0, 0, 0, 0, 2, 0]));
    expect(await it.pi.value(spawn({ files: [file] }))).toMatchObject({
      kind: "crashed",
      error: expect.stringMatching(error),
    });
    expect(it.model.requests).toEqual([]);
  });
});

describe("resume, turn by turn", () => {
  const building =
    (stopAt) =>
    ({ turn }) =>
      turn === stopAt
        ? NEVER
        : turn < 39
          ? { calls: [{ name: "write", args: { path: `f${turn % 5}`, content: `${turn}` } }] }
          : "built";

  test("a child that is cut at turn 38 of 40 pays for the last two", async () => {
    it.model.child = building(38);
    await cutShort(spawn({ tools: ["write"] }), () => it.model.requests.length === 39);
    it.model.child = building();
    expect([(await resume()).text, it.model.requests.map(({ turn }) => turn)]).toEqual(["built", [38, 39]]);
  });

  test("a command with no saved result is not repeated, and the child is told", async () => {
    const commands = ["echo 1 >> log", "echo 2 >> log; exec sleep 60"];
    const script = ({ turn, last }) =>
      turn < 2 ? { calls: [{ name: "bash", args: { command: commands[turn] } }] } : last.text;
    it.model.child = script;
    await cutShort(spawn({ tools: ["bash"] }), () => it.world.has("log") && it.world.read("log") === "1\n2\n");
    it.model.child = script;
    expect([(await resume()).text, it.world.read("log")]).toEqual([
      expect.stringContaining("outcome is unknown"),
      "1\n2\n",
    ]);
    expect([(await resume()).replayed, it.model.requests.length]).toEqual([true, 1]);
  });

  test("a builder whose edit was stashed makes it again", async () => {
    it.model.child = ({ turn }) =>
      turn === 0 ? { calls: [{ name: "write", args: { path: "a.txt", content: "fixed" } }] } : "done";
    await it.pi.value(spawn({ tools: ["write"] }));
    it.world.git("stash", "-q");
    const { text } = await it.pi.run(undefined, { resume: it.pi.lastRunId });
    expect([text.includes("replayed"), it.world.read("a.txt")]).toEqual([false, "fixed"]);
    expect(text).toContain("Ran again, since what they read or wrote has changed (such as write a.txt)");
  });

  test.each([false, true])("a reader looks again at a file that was fixed, with cache: %s", async (cache) => {
    reading();
    await it.pi.value(spawn({ cache }));
    await it.pi.value(spawn({ cache }));
    it.world.write("a.txt", "fixed");
    expect((await resume()).text).toBe("fixed");
  });

  test("a denied write is replayed as denied, until writing is allowed", async () => {
    it.model.child = ({ results }) => results[0] ?? { calls: [{ name: "write", args: { path: "new", content: "x" } }] };
    it.pi.guard = () => "not now";
    await it.pi.value(spawn({ tools: ["write"] }));
    expect(await resume()).toMatchObject({ replayed: true, denied: [{ call: "write new" }] });
    it.pi.guard = undefined;
    expect([(await resume()).denied, it.world.has("new")]).toEqual([undefined, true]);
  });

  test("after a change of model, children that named none replay, and their forks take the new one", async () => {
    it.model.child = ({ turn }) => (turn === 0 ? "studied" : { status: 400 });
    await it.pi.value(`const study = ${spawn({})}; [study, await spawn({ from: study, prompt: "q", text: true })]`);
    it.model.reset();
    Object.assign(it.pi, { modelName: "other/model", level: "high" });
    expect(await resume()).toMatchObject([
      { replayed: true, model: "scripted/main" },
      { ok: true, model: "other/model" },
    ]);
  });

  test("the cache tells inherited thinking levels apart", async () => {
    const cached = [];
    for (const level of ["low", "high", "low"]) {
      it.pi.level = level;
      cached.push((await it.pi.value(spawn({ prompt: "levels", cache: true }))).cached);
    }
    expect(cached).toEqual([undefined, undefined, true]);
  });

  test("the first id uses what later resumes finished, and is not resumed twice at once", async () => {
    const code = (prompts) =>
      `await Promise.all(${JSON.stringify(prompts)}.map((prompt) => spawn({ prompt, text: true })))`;
    await it.pi.value(code(["a"]));
    const first = it.pi.lastRunId;
    await resume(code(["a", "b"]));
    it.model.child = () => ({ text: "slow", delayMs: 100 });
    const both = await Promise.all(
      [it.pi, startFake(it.world)].map((pi) => pi.run(code(["a", "b", "c"]), { resume: first })),
    );
    expect(both.map(({ text }) => text.includes("still going")).sort()).toEqual([false, true]);
    expect(it.model.requests.map(({ prompt }) => prompt)).toEqual(["a", "b", "c"]);
  });

  test("a run from another machine can be resumed once it has been silent for a minute", async () => {
    await it.pi.value(spawn({}));
    const path = it.world.runFile(it.pi.lastRunId, "run.json");
    write(path, { ...readJson(path), status: "running", hostname: "elsewhere" });
    await expect(resume()).rejects.toThrow("still going");
    utimesSync(path, new Date(), new Date(Date.now() - 61_000));
    expect((await resume()).replayed).toBe(true);
  });

  test("finished classify calls are not paid for again", async () => {
    const choices = ["a", "b"].map((value) => ({ value, description: value }));
    it.world.agentFile("taxonomies/t.json", { instructions: "i", choices, model: "scripted/main" });
    it.model.child = () => ({ answer: { label: "a", confidence: 1 } });
    const code = (texts) =>
      `await Promise.all(${JSON.stringify(texts)}.map((text) => tools.classify({ taxonomy: "t", text })))`;
    await it.pi.value(code(["x"]));
    expect((await resume(code(["x", "y"]))).map(({ label }) => label)).toEqual(["a", "a"]);
    expect(it.model.requests.map(({ prompt }) => prompt)).toEqual(["x", "y"]);
    rmSync(join(it.world.agentDir, "taxonomies"), { recursive: true });
  });

  test("the snippet's own commands are announced, and outdate no child", async () => {
    reading();
    const { text, details } = await it.pi.run(
      `${spawn({})}; await tools.bash({ command: "echo more >> a.txt" }); throw new Error("typo")`,
    );
    expect(text).toContain("repeats its own calls of bash");
    await it.pi.run(undefined, { resume: details.runId });
    expect(it.model.requests).toHaveLength(2);
  });
});

describe("long children", () => {
  const sizeOf = ({ given }) => JSON.stringify(given.map(({ content }) => content)).length / 3.5;

  test("a builder that writes large files works far past a 32k window", async () => {
    it.pi.contextWindow = 32_000;
    let turns = 0;
    it.model.child = () =>
      ++turns < 190
        ? {
            text: "Next. ".repeat(100),
            calls: [{ name: "write", args: { path: `f${turns}`, content: "x".repeat(12_000) } }],
          }
        : "built";
    expect(await it.pi.value(spawn({ tools: ["write"] }))).toMatchObject({ ok: true, text: "built" });
    expect(Math.max(...it.model.requests.map(sizeOf))).toBeLessThan(32_000 * 0.85);
    const { messages, given } = it.model.requests.at(-1);
    expect([messages[0].text, messages[1].text]).toEqual([
      "task",
      expect.stringMatching(/earlier turns were dropped[\s\S]*write \{"path":"f1"/),
    ]);
    const ids = (role, idsOf) => given.filter((message) => message.role === role).flatMap(idsOf);
    expect(ids("toolResult", ({ toolCallId }) => toolCallId)).toEqual(
      ids("assistant", ({ content }) => content.flatMap(({ id }) => id ?? [])),
    );
  });

  test("reads that do not fit together are named to the child and in the result", async () => {
    it.pi.contextWindow = 32_000;
    const calls = Array.from({ length: 14 }, (_, n) => ({ name: "read", args: { path: `big${n}` } }));
    for (const { args } of calls) it.world.write(args.path, "word ".repeat(2800));
    it.model.child = ({ turn }) => (turn === 0 ? { calls } : "done");
    const { text, report } = await it.pi.run(spawn({}));
    expect(it.model.requests[1].results.map((result) => result.includes("you have not seen it"))).toEqual(
      calls.map((_, n) => n >= 6),
    );
    expect([JSON.parse(report.json).dropped, text.includes("dropped unseen")]).toEqual([{ seen: 0, unseen: 8 }, true]);
  });

  test("a child that goes round in circles is told, and then stopped", async () => {
    it.model.child = ({ turn }) => ({ calls: [{ name: "read", args: { path: `absent${turn % 2}` } }] });
    expect(await it.pi.value(spawn({}))).toMatchObject({
      kind: "aborted",
      error: expect.stringContaining("same call of read"),
    });
    expect(it.model.requests.some(({ last }) => last.text.includes("Do something else"))).toBe(true);
    expect(it.model.requests.length).toBeLessThan(25);
  });

  test("turn 200 asks for the answer, and the result says so", async () => {
    it.model.child = ({ turn, last }) =>
      last.text.includes("last turn") ? "so far" : { calls: [{ name: "read", args: { path: `absent${turn}` } }] };
    const { text, report } = await it.pi.run(spawn({}));
    expect([it.model.requests.length, JSON.parse(report.json).outOfTurns]).toEqual([200, true]);
    expect(text).toMatch(/Every tool call failed[\s\S]*maxTurns was up/);
  });

  test("paid text stays in reach", async () => {
    const replies = [
      { text: "The long report.", ...READ },
      "See above.",
      { text: "Prose.", answer: { n: "x" } },
      { answer: { n: "y" } },
    ];
    it.model.child = () => replies.shift();
    const first = await it.pi.value(spawn({}));
    expect(first).toMatchObject({ text: "See above.", earlierText: "The long report." });
    const outputSchema = { type: "object", properties: { n: { type: "integer" } } };
    expect(await it.pi.value(spawn({ outputSchema }))).toMatchObject({
      kind: "schema_invalid",
      text: '{"n":"y"}',
      earlierText: "Prose.",
    });
    const { transcript } = await it.pi.value(`await fleet.get("${first.runId}")`);
    expect(transcript.map(({ type }) => type)).toEqual(["prompt", "text", "call", "result", "text"]);
  });

  test("a child with a schema can give up", async () => {
    it.model.child = () => ({ calls: [{ name: "give_up", args: { reason: "There is no such folder." } }] });
    expect(await it.pi.value(spawn({ outputSchema: { type: "array" } }))).toMatchObject({
      ok: false,
      kind: "empty",
      error: expect.stringContaining("There is no such folder."),
    });
  });
});

test.each([
  [1, true],
  [0.25, true],
  [0.2, false],
  [undefined, false],
])("with maxFailures %s, one failure in four lets later stages go on: %s", async (maxFailures, goesOn) => {
  it.model.child = ({ prompt }) => (prompt.endsWith("2") ? "" : prompt.at(-1));
  const { outcomes } = await it.pi.value(`await runWorkflow({ name: "w", stages: [
    { id: "a", prompt: "p", foreach: [1, 2, 3, 4], maxFailures: ${maxFailures} }, { id: "b", prompt: (ctx) => ctx.results.a.output }] })`);
  expect(outcomes.b.ok).toBe(goesOn);
  expect(goesOn ? it.model.requests.at(-1).prompt : outcomes.b.error).toContain(
    goesOn ? '["1","3","4"]' : "maxFailures",
  );
});

test("an item that failed its gate and was let go is in the closing lines", async () => {
  const { text } = await it.pi.run(`await runWorkflow({ name: "w", stages: [
    { id: "a", prompt: "p", foreach: [1, 2], maxFailures: 1, gate: ({ output }) => output.endsWith("1") }] }); 0`);
  expect(text).toContain('Stage "a" went on without 1 failed item.');
});
