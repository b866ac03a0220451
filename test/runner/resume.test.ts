import { rmSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { sharedFake } from "../support/fake-host.ts";
import { NEVER } from "../support/model.ts";
import { ENGINES } from "../support/suite.ts";
import { until } from "../support/world.ts";

const each = (prompts, options = "") =>
  `await Promise.all(${JSON.stringify(prompts)}.map((prompt) => spawn({ prompt, text: true, ${options} })))`;

describe.each(ENGINES)("never paying twice in the $engine engine", ({ on }) => {
  const it = sharedFake((world) => world.repository({ "a.txt": "one\n" }));
  beforeEach(() => void it.world.git("clean", "-fdq"));
  /** The prompts that were sent since the last call. */
  const sent = () =>
    it.model.requests
      .splice(0)
      .flatMap(({ last }) => (last.role === "user" ? [last.text] : []))
      .sort();
  const resume = (code) => it.pi.value(code && on(code), { resume: it.pi.lastRunId });
  const failing = (bad) => {
    it.model.child = ({ prompt }) => (prompt.endsWith(bad) ? { status: 400 } : `echo: ${prompt}`);
  };

  test("replays what succeeded, with no code, edited code, and from a resumed run", async () => {
    failing("b");
    const first = await it.pi.run(on(each(["a", "b", "c"])));
    expect(first.text).toContain(`resume: "${first.details.runId}"`);
    it.model.reset();
    expect(await it.pi.value(undefined, { resume: first.details.runId })).toMatchObject([
      { replayed: true, text: "echo: a", usage: { cost: 0 } },
      { ok: true, text: "echo: b" },
      { replayed: true },
    ]);
    expect(sent()).toEqual(["b"]);
    await resume(each(["d", "c"]));
    await resume(each(["b", "a", "d", "c"]));
    expect(sent()).toEqual(["d"]);
  });

  test("tells equal requests apart by their occurrence, and changed ones by their content", async () => {
    let count = 0;
    it.model.child = () => `${++count}`;
    await it.pi.value(on(each(["same", "same"])));
    const texts = (await resume(each(["same", "same", "same"]))).map(({ text }) => text);
    expect(texts.sort()).toEqual(["1", "2", "3"]);
    for (const change of [
      'model: "claude/sonnet"',
      'model: "scripted/main:high"',
      "tools: []",
      'systemPrompt: "x"',
      'cwd: ".git"',
    ])
      expect((await resume(each(["same"], change)))[0].replayed).toBeUndefined();
    expect((await resume(each(["same"], 'agent: "renamed", timeoutMs: 9e5')))[0].replayed).toBe(true);
  });

  test("resumes a workflow item by item, and judges replayed results again", async () => {
    const code = (items, gate, from) =>
      `await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "p", foreach: ${items}, gate: ${gate} }, { id: "b", prompt: "last" }] }, { resumeFrom: ${JSON.stringify(from)} })`;
    failing("2");
    const { runDir } = await it.pi.value(on(code("[1, 2, 3]", "() => true")));
    it.model.reset();
    const second = await it.pi.value(on(code("[3, 2, 1]", "() => true", runDir)));
    expect([second.ok, sent()]).toEqual([true, ["last", "p\n\n2"]]);
    const third = await it.pi.value(on(code("[1, 2, 3]", '() => { throw new Error("stricter") }', second.runDir)));
    expect([third.outcomes.a.kind, sent()]).toEqual(["gate_failed", []]);
    expect((await it.pi.value(on(code("[1]", "() => true", "/etc")))).error).toContain("not the runDir");
  });

  /** A child whose prompt is "write <text>" puts that text into b.txt, and any other reads it. */
  const writingAndReading = () => {
    it.model.child = ({ prompt, results, tools }) => {
      const [verb, content] = prompt.split(" ");
      if (results.length > 0 || tools.length === 0) return results[0] ?? "nothing read";
      return { calls: [{ name: verb === "write" ? "write" : "read", args: { path: "b.txt", content } }] };
    };
  };

  test.each(["sharesTree: true,", ""])("runs a checker again after a builder that ran again, with %j", async (more) => {
    writingAndReading();
    const code = (text) =>
      `(await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "write ${text}", ${more} tools: ["write"] }, { id: "b", prompt: "check" },
        { id: "c", prompt: "aside", needs: [], tools: [] }] })).outcomes.b.output`;
    await it.pi.value(on(code("old")));
    it.model.reset();
    writingAndReading();
    expect([await resume(), it.model.requests.length]).toEqual(["old", 0]);
    expect([
      await resume(code("new")),
      it.model.requests.splice(0).map(({ prompt, turn }) => `${prompt} ${turn}`),
    ]).toEqual(["new", ["write new 0", "write new 1", "check 1"]]);
    expect([await resume(), it.model.requests.length]).toEqual(["new", 0]);
  });

  /** A child that can write does so to the file that its prompt ends with. */
  const building = (bad) => {
    it.model.child = ({ messages, last, tools }) => {
      const prompt = messages.findLast(({ role }) => role === "user").text;
      const path = /\w+\.txt$/.exec(prompt)?.[0];
      if (prompt === bad) return { status: 400 };
      return path && last.role === "user" && tools.includes("write")
        ? { calls: [{ name: "write", args: { path, content: "x" } }] }
        : `made ${path}`;
    };
  };
  const EDITS = 'sharesTree: true, tools: ["write"]';

  test("judges the last draft of a sharesTree stage, whatever the gate's words are now", async () => {
    building();
    const gate = '(_, ctx) => ctx.treeDiffs.a.includes("second.txt") || { revise: Date.now() + " second.txt" }';
    const code = `(await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "try", ${EDITS}, gate: ${gate} }] })).outcomes.a.output.split(" ")`;
    expect([await it.pi.value(on(code)), sent().length]).toEqual([["made", "second.txt"], 2]);
    expect([await resume(), await resume(), sent()]).toEqual([["made", "second.txt"], ["made", "second.txt"], []]);
  });

  test("quotes a replayed stage's own diff, unless somebody else has changed the tree", async () => {
    building("last");
    const stages = `{ id: "a", prompt: "one.txt", ${EDITS} }, { id: "b", prompt: (ctx) => "see " + ctx.treeDiffs.a },
      { id: "c", prompt: "two.txt", ${EDITS} }, { id: "d", prompt: "last" }`;
    await it.pi.value(on(`(await runWorkflow({ name: "w", stages: [${stages}] })).ok`));
    sent();
    await resume();
    expect(sent()).toEqual(["last"]);
    it.world.write("a.txt", "somebody else's\n");
    await resume();
    expect(sent()).toEqual(["last", expect.stringMatching(/^see [\s\S]*somebody else/)]);
    it.world.git("checkout", "a.txt");
  });

  test("replays a gate's critic with the draft that it judged", async () => {
    const verdicts = ["bad", "good"];
    it.model.child = ({ prompt }) => (prompt === "critic" ? verdicts.shift() : "draft");
    const gate = 'async () => (await spawn({ prompt: "critic", text: true })).text === "good" || { revise: "again" }';
    await it.pi.value(
      on(`(await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "p", sharesTree: true, gate: ${gate} }] })).ok`),
    );
    expect([sent().length, await resume(), sent()]).toEqual([4, true, []]);
  });

  test("after a cancel in the middle of an edit, goes on from that edit; after a revert, makes it again", async () => {
    building();
    const { child } = it.model;
    it.model.child = (request) => (request.prompt === "c.txt" && request.turn === 1 ? NEVER : child(request));
    const stages = `{ id: "a", prompt: "x.txt", ${EDITS}, gate: (_, ctx) => !ctx.treeDiffs.a.includes("y.txt") },
      { id: "b", prompt: (ctx) => ctx.treeDiffs.a + " y.txt", ${EDITS} }, { id: "c", prompt: "c.txt", ${EDITS} },
      { id: "d", prompt: (ctx) => "see " + ctx.treeDiffs.c }`;
    const running = it.pi.run(on(`(await runWorkflow({ name: "w", stages: [${stages}] })).ok`));
    await until(() => it.model.requests.some(({ prompt, turn }) => prompt === "c.txt" && turn === 1));
    await it.pi.abort();
    it.pi.lastRunId = (await running).details.runId;
    await until(() => it.model.open === 0);
    sent();
    building();
    expect([await resume(), sent()]).toEqual([true, [expect.stringMatching(/^see /)]]);
    rmSync(join(it.world.cwd, "c.txt"));
    expect([await resume(), it.world.has("c.txt"), sent()]).toEqual([true, true, []]);
  });

  test("takes up a workflow of the same run without editing again", async () => {
    building("last");
    const code = `const spec = { name: "w", stages: [{ id: "a", prompt: "plan" }, { id: "b", prompt: "p", foreach: [1, 2], sharesTree: true }, { id: "c", prompt: "last" }] };
      let r; for (const _ of [1, 2, 3]) r = await runWorkflow(spec, { resumeFrom: r?.runDir }); r.ok`;
    await it.pi.value(on(code));
    expect(sent()).toEqual(["last", "last", "last", "p\n\n1", "p\n\n2", "plan"]);
  });

  test("runs a reader again that edited code has moved behind a builder, and only then", async () => {
    writingAndReading();
    const [look, build] = [`const seen = (${each(["check"])})[0].text;`, `${each(["write x"], 'tools: ["write"]')};`];
    expect(await it.pi.value(on(`${look} ${build} seen`))).toContain("ENOENT");
    it.model.requests.length = 0;
    expect([await resume(), it.model.requests.length]).toEqual([expect.stringContaining("ENOENT"), 0]);
    expect(await resume(`${build} ${look} seen`)).toBe("x");
  });

  test("refuses an unknown id", async () => {
    expect(await it.pi.run(on(each(["a"])), { resume: "0123456789" })).toMatchObject({
      isError: true,
      text: expect.stringContaining('no run "0123456789"'),
    });
    expect(sent()).toEqual([]);
  });

  test("runs three children when three of 200 files have changed", async () => {
    const files = Array.from({ length: 200 }, (_, n) => `audit/${n}.txt`);
    for (const file of files) it.world.write(file, file);
    it.model.child = ({ prompt, results }) => results[0] ?? { calls: [{ name: "read", args: { path: prompt } }] };
    const code = on(`(${each(files, "cache: true")}).filter((r) => !r.cached).map((r) => r.text)`);
    expect(await it.pi.value(code)).toEqual(files);
    sent();
    for (const n of [3, 50, 199]) it.world.write(files[n], "edited");
    expect(await it.pi.value(code)).toEqual(["edited", "edited", "edited"]);
    expect(sent()).toHaveLength(3);
  });

  test.each([
    ["ls", { path: "seen" }],
    ["find", { pattern: "*.txt", path: "seen" }],
    ["grep", { pattern: "x", path: "seen" }],
    ["read", { path: "seen/new.txt" }],
  ])("runs a cached child again when a file comes or goes where %s looked", async (name, args) => {
    it.world.write("seen/old.txt", "x");
    it.model.child = ({ turn }) => (turn === 0 ? { calls: [{ name, args }] } : "looked");
    const cached = async () => (await it.pi.value(on(each([name], "cache: true"))))[0].cached === true;
    const history = [await cached(), await cached()];
    it.world.write("seen/new.txt", "x");
    history.push(await cached(), await cached());
    rmSync(join(it.world.cwd, "seen/new.txt"));
    expect([...history, await cached()]).toEqual([false, true, false, true, false]);
  });

  test("refuses the cache to a child that can write", async () => {
    expect((await it.pi.value(on(each(["a"], 'cache: true, tools: ["bash"]'))))[0].error).toMatch(/cache.*bash/);
  });

  test.each([{ maxSpawns: 2 }, { maxCostUsd: 0.004 }, { maxTokens: 220 }])(
    "stops at %j, and runs only the rest under a higher limit",
    async (limit) => {
      it.world.config({ ...limit, maxConcurrency: 1 });
      const results = await it.pi.value(on(each(["a", "b", "c", "d"])));
      expect(results.map(({ kind }) => kind)).toEqual([undefined, undefined, "aborted", "aborted"]);
      expect(results[3].error).toContain(Object.keys(limit)[0]);
      sent();
      it.world.config({});
      await resume();
      expect(sent()).toEqual(["c", "d"]);
    },
  );

  test("ends a snippet that keeps asking past a limit", async () => {
    it.world.config({ maxSpawns: 3 });
    const { text } = await it.pi.run(on('for (let n = 0; ; n++) await spawn({ prompt: "n" + n, text: true })'));
    expect(text).toMatch(/kept spawning.*maxSpawns[\s\S]*3 succeeded/);
  });
});
