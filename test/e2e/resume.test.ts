import { rmSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { NEVER } from "../support/model.ts";
import { startPi } from "../support/rpc.ts";
import { ENGINES, ownWorld, sharedPi } from "../support/suite.ts";
import { HOSTS, list, readLines, until } from "../support/world.ts";

const SETUPS = HOSTS.flatMap((host) => ENGINES.map((each) => ({ host, ...each })));
const each = (prompts, options = "") =>
  `await Promise.all(${JSON.stringify(prompts)}.map((prompt) => spawn({ prompt, text: true, ${options} })))`;

describe.each(SETUPS)("never paying twice on Pi $host in the $engine engine", ({ host, on }) => {
  const it = sharedPi(host, (world) => world.repository({ "a.txt": "one\n" }));
  /** The prompts that were sent since the last call. */
  const sent = () =>
    it.model.requests
      .splice(0)
      .flatMap(({ prompt, turn }) => (turn === 0 ? [prompt] : []))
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

  test("runs a stage again after a sharesTree stage that ran again", async () => {
    const code = (task) =>
      `await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "${task}", sharesTree: true }, { id: "b", prompt: "check" }, { id: "c", prompt: "aside", needs: [] }] })`;
    await it.pi.value(on(code("build")));
    sent();
    await resume();
    expect(sent()).toEqual([]);
    await resume(code("rebuild"));
    expect(sent()).toEqual(["check", "rebuild"]);
    await resume();
    expect(sent()).toEqual([]);
  });

  /** A child that can write does so to the file that its prompt ends with. */
  const building = (bad) => {
    it.model.child = ({ prompt, turn, tools }) => {
      const path = /\w+\.txt$/.exec(prompt)?.[0];
      if (prompt === bad) return { status: 400 };
      return path && turn === 0 && tools.includes("write")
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
    rmSync(join(it.world.cwd, "one.txt"));
    await resume();
    expect(sent()).toEqual(["last", expect.stringMatching(/^see /)]);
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

  test("after a cancel in the middle of an edit, runs that edit alone; after a revert, looks again", async () => {
    building();
    const { child } = it.model;
    it.model.child = (request) => (request.prompt === "c.txt" && request.turn === 1 ? NEVER : child(request));
    const stages = `{ id: "a", prompt: "x.txt", ${EDITS}, gate: (_, ctx) => !ctx.treeDiffs.a.includes("y.txt") },
      { id: "b", prompt: (ctx) => ctx.treeDiffs.a + " y.txt", ${EDITS} }, { id: "c", prompt: "c.txt", ${EDITS} },
      { id: "d", prompt: (ctx) => "see " + ctx.treeDiffs.c }`;
    const running = it.pi.run(on(`(await runWorkflow({ name: "w", stages: [${stages}] })).ok`));
    await until(() => it.world.has("c.txt"));
    await it.pi.send("abort");
    it.pi.lastRunId = (await running).details.runId;
    await until(() => it.model.open === 0);
    sent();
    building();
    expect([await resume(), sent()]).toEqual([true, ["c.txt", expect.stringMatching(/^see /)]]);
    rmSync(join(it.world.cwd, "c.txt"));
    expect([await resume(), sent()]).toEqual([true, [expect.not.stringContaining("c.txt")]]);
  });

  test("takes up a workflow of the same run without editing again", async () => {
    building("last");
    const code = `const spec = { name: "w", stages: [{ id: "a", prompt: "plan" }, { id: "b", prompt: "p", foreach: [1, 2], sharesTree: true }, { id: "c", prompt: "last" }] };
      let r; for (const _ of [1, 2, 3]) r = await runWorkflow(spec, { resumeFrom: r?.runDir }); r.ok`;
    await it.pi.value(on(code));
    expect(sent()).toEqual(["last", "last", "last", "p\n\n1", "p\n\n2", "plan"]);
  });

  test("runs a later spawn again only after an edit that ran again", async () => {
    const edit = (task) =>
      `await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "${task}", sharesTree: true }] });`;
    await it.pi.value(on(`${each(["aside"])}; ${edit("build")} 1`));
    sent();
    await resume(`${edit("build")} ${each(["aside"])}`);
    await resume(`${edit("rebuild")} 1`);
    expect(sent()).toEqual(["rebuild"]);
    await resume(`${edit("rebuild")} ${each(["aside"])}`);
    expect(sent()).toEqual(["aside"]);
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

test.each(HOSTS)("on Pi %s, a run whose journal cannot be written says that it cannot be resumed", async (host) => {
  const world = await ownWorld(host);
  world.agentFile("codemode/runs", "a file where a folder should be");
  const { text, isError } = await (await startPi(world)).run(`(${each(["a"])})[0].text`);
  expect([isError, text]).toEqual([false, expect.stringMatching(/^echo: a[\s\S]*cannot be resumed/)]);
});

test("a run that is still going is not resumed", async () => {
  const world = await ownWorld();
  world.model.child = () => NEVER;
  void Promise.allSettled([(await startPi(world)).run(each(["a"]))]);
  await until(() => world.model.open === 1);
  const { text } = await (await startPi(world)).run(undefined, { resume: world.runIds()[0] });
  expect(text).toContain("still going");
});

test.each(HOSTS)("after SIGKILL at random moments, Pi %s repeats no journalled child", async (host) => {
  const world = await ownWorld(host);
  const code = `const { outcomes } = await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "a", foreach: [...Array(60).keys()] },
    { id: "b", foreach: { from: "a", pick: (o) => o.items.map((i) => i.output) }, prompt: "b" }] }); JSON.parse(outcomes.b.output)`;
  const journalled = new Set();
  let resume;
  for (const [after, lagMs] of await fc.sample(fc.tuple(fc.integer({ min: 1, max: 20 }), fc.nat(8)), {
    seed: 7,
    numRuns: 5,
  })) {
    const pi = await startPi(world);
    const known = world.runIds();
    let asked = 0;
    const killed = Promise.withResolvers();
    world.model.child = ({ prompt }) => {
      if (++asked === after) setTimeout(() => killed.resolve(pi.kill()), lagMs);
      return asked > after + 3 ? NEVER : { text: `echo: ${prompt}`, delayMs: asked % 7 };
    };
    await Promise.allSettled([pi.run(resume ? undefined : code, { resume }), killed.promise]);
    expect(world.model.requests.splice(0).filter(({ prompt }) => journalled.has(`echo: ${prompt}`))).toEqual([]);
    resume = world.runIds().find((id) => !known.includes(id));
    if (list(world.runFile(resume, ".")).includes("journal.jsonl"))
      for (const { result } of readLines(world.runFile(resume, "journal.jsonl"))) journalled.add(result.text);
  }
  world.model.reset();
  const outputs = await (await startPi(world)).value(undefined, { resume });
  expect(outputs).toEqual(Array.from({ length: 60 }, (_, n) => `echo: b\n\necho: a\n\n${n}`));
  expect(journalled.size).toBeGreaterThan(10);
  expect(world.model.requests).toHaveLength(120 - journalled.size);
});
