import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { timeOutWhen } from "../support/deadline.ts";
import { sharedFake } from "../support/fake-host.ts";
import { NEVER } from "../support/model.ts";
import { checkSpans } from "../support/spans.ts";
import { ENGINES, latch } from "../support/suite.ts";
import { list, readJson } from "../support/world.ts";

describe.each(ENGINES)("runWorkflow in the $engine engine", ({ on }) => {
  const it = sharedFake((world) => world.repository({ "a.txt": "one\n" }));
  const flow = (stages, spec = "", options = "{}") =>
    it.pi.value(on(`await runWorkflow({ name: "w", stages: [${stages}], ${spec} }, ${options})`));
  const prompts = () => it.model.requests.map(({ prompt }) => prompt);
  const kinds = ({ outcomes }) => Object.values(outcomes).map(({ kind }) => kind ?? "ok");
  const ledgerOf = ({ runDir }) => it.pi.entries("codemode-runscope").filter(({ runId }) => runDir.endsWith(runId));

  test("chains stages, and keeps a folder with a file for each", async () => {
    const result = await flow(
      `{ id: "../a", prompt: "first" }, { id: "__proto__", prompt: async (ctx) => ctx.results["../a"].output + "!" }`,
    );
    expect(Object.entries(result.outcomes)).toMatchObject([
      ["../a", { ok: true, output: "echo: first", attempts: 1, usage: { totalTokens: 110 } }],
      ["__proto__", { ok: true, output: "echo: echo: first!" }],
    ]);
    expect(result).toMatchObject({ ok: true, usage: { totalTokens: 220 } });
    expect(result.runDir).toContain(join(it.world.agentDir, "workflow-runs"));
    expect(list(result.runDir)).toEqual(["1-___a.json", "2-__proto__.json", "status.json"]);
    expect(readJson(join(result.runDir, "status.json")).status).toBe("completed");
  });

  test("starts a stage as soon as its needs are met, and parents each child to its own stage", async () => {
    const third = latch();
    it.model.child = async ({ prompt }) => {
      if (prompt === "c") third.resolve();
      if (prompt === "slow") await third.promise;
      return prompt;
    };
    const result = await flow(
      `{ id: "slow", prompt: "slow" }, { id: "c", prompt: "c", needs: ["b"] }, { id: "b", prompt: "b", needs: [] }`,
    );
    const ledger = ledgerOf(result);
    expect(checkSpans(ledger)).toBe(12);
    const starts = (kind) => ledger.filter((entry) => entry.kind === kind);
    expect(Object.fromEntries(starts("stage_start").map((each) => [each.spanId, each.parentSpanId]))).toEqual({
      slow: null,
      b: null,
      c: "b",
    });
    for (const { spanId, parentSpanId } of starts("spawn_start"))
      expect(it.world.childRecord(spanId).output).toBe(parentSpanId);
  });

  test("skips a failure's dependents and nothing else, and says so although the snippet does not", async () => {
    it.model.child = ({ prompt }) => (prompt === "bad" ? { status: 400, error: "no" } : "fine");
    const stages = `{ id: "a", prompt: "bad" }, { id: "b", prompt: "b" }, { id: "c", prompt: "c" }, { id: "d", prompt: "d", needs: [] }`;
    const result = await flow(stages);
    expect([result.ok, ...kinds(result)]).toEqual([false, "crashed", "skipped", "skipped", "ok"]);
    expect(ledgerOf(result)).toContainEqual(
      expect.objectContaining({ kind: "stage_end", spanId: "c", ok: false, failureKind: "skipped" }),
    );
    const { text } = await it.pi.run(on(`await runWorkflow({ name: "w", stages: [${stages}] }); "all good"`));
    expect(text).toMatch(/Stage "a" crashed[\s\S]*1 succeeded, 1 failed/);
  });

  test("fans out over an array, another stage's data, or a pick", async () => {
    it.model.child = ({ prompt, tools }) =>
      tools.includes("submit_answer") ? { answer: { value: ["x", "y"] } } : prompt.replace(/\s+/, " ");
    const { outcomes } = await flow(`{ id: "list", prompt: "list", outputSchema: z.array(z.string()) },
      { id: "each", prompt: "see", foreach: { from: "list" } },
      { id: "picked", needs: [], foreach: { from: "list", pick: async (o) => o.data.slice(1) }, prompt: (_, item, index) => index + item },
      { id: "data", foreach: [{ n: 1 }], prompt: "p", outputSchema: z.array(z.string()) },
      { id: "none", foreach: [], prompt: "never" }`);
    expect(outcomes).toMatchObject({
      each: { output: '["see x","see y"]', items: [{ ok: true }, { ok: true }] },
      picked: { output: '["0y"]' },
      data: { data: [["x", "y"]] },
      none: { ok: true, output: "[]", data: [] },
    });
    expect(prompts()).toContain('p\n\n{"n":1}');
  });

  test("keeps the other items when one fails", async () => {
    it.model.child = ({ prompt }) => (prompt.endsWith("2") ? "" : "fine");
    expect((await flow(`{ id: "a", prompt: "p", foreach: [1, 2, 3] }`)).outcomes.a).toMatchObject({
      ok: false,
      kind: "empty",
      output: '["fine",null,"fine"]',
      items: [{ ok: true }, { ok: false }, { ok: true }],
    });
  });

  test("has a child revise with its draft and the feedback in view", async () => {
    it.model.child = ({ last }) => (last.text.includes("longer") ? "a long one" : "short");
    const result = await flow(
      `{ id: "a", prompt: "write", gate: async (o) => o.output.length > 5 || { revise: "longer" } }`,
    );
    expect(result.outcomes.a).toMatchObject({ ok: true, output: "a long one", attempts: 2 });
    expect(it.model.requests[1].messages.map(({ text }) => text)).toEqual([
      "write",
      "short",
      expect.stringContaining("longer"),
    ]);
    expect(ledgerOf(result).filter(({ kind }) => kind === "gate_result")).toMatchObject([
      { passed: false, feedback: "longer", spanId: "a" },
      { passed: true },
    ]);
  });

  test.each([
    ['() => ({ revise: "no" }), maxGateAttempts: 3', 3],
    ['() => { throw new Error("broke") }', 1],
    ["() => false", 1],
    ["() => {}", 1],
  ])("fails the gate %s", async (gate, attempts) => {
    const { outcomes } = await flow(`{ id: "a", prompt: "p", gate: ${gate} }`);
    expect(outcomes.a).toMatchObject({ ok: false, kind: "gate_failed", attempts });
    expect(it.model.requests).toHaveLength(attempts);
  });

  test.each(["", "sharesTree: true,"])(
    "lets gates spawn with one slot and %j, and counts what they spend",
    async (more) => {
      it.world.config({ maxConcurrency: 1 });
      const gate = `async () => (await spawn({ prompt: "critic", text: true })).ok && (await runWorkflow({ name: "inner", stages: [{ id: "i", prompt: "i", sharesTree: true }] })).ok`;
      const result = await flow(`{ id: "a", prompt: "p", foreach: [1, 2], ${more} gate: ${gate} }`, "concurrency: 1");
      expect(result).toMatchObject({ ok: true, usage: { totalTokens: 660 } });
    },
  );

  test("retries what may pass, but not a bad key", async () => {
    const replies = ["", { status: 400 }, "fine"];
    it.model.child = () => replies.shift() ?? { status: 401, error: "bad key" };
    const { outcomes } = await flow(`{ id: "a", prompt: "a", retries: 2 }, { id: "b", prompt: "b", retries: 5 }`);
    expect(outcomes).toMatchObject({ a: { ok: true, attempts: 3 }, b: { kind: "crashed", attempts: 1 } });
  });

  test("gives a sharesTree stage the tree alone, and its diff afterwards", async () => {
    it.world.write("staged.txt", "staged\n");
    it.world.git("add", "staged.txt");
    const index = it.world.git("ls-files", "--stage");
    let crowded = 0;
    it.model.child = async ({ prompt, turn }) => {
      await new Promise((resolve) => setTimeout(resolve, 20));
      if (!prompt.startsWith("build")) return "fine";
      crowded = Math.max(crowded, it.model.open);
      const content = prompt.endsWith("z") ? "big\n".repeat(30_000) : "new\n";
      return turn === 0 ? { calls: [{ name: "write", args: { path: `${prompt.at(-1)}.txt`, content } }] } : "built";
    };
    const code = `const loose = Promise.all([1, 2, 3].map((n) => spawn({ prompt: "loose" + n, text: true })));
      await runWorkflow({ name: "w", stages: [{ id: "side", prompt: "side", foreach: [1, 2, 3, 4, 5, 6, 7, 8] },
        { id: "build", needs: [], prompt: "build", foreach: ["n", "z"], tools: ["write"], sharesTree: true },
        { id: "look", prompt: (ctx) => "diff " + ctx.treeDiffs.build }] }); await loose; 1`;
    await it.pi.value(on(code));
    const diff = prompts().at(-1).startsWith("diff") ? prompts().at(-1) : prompts().find((p) => p.startsWith("diff"));
    expect(diff).toMatch(/\+\+\+ b\/n.txt[\s\S]*\+staged[\s\S]*\[z.txt added; diff truncated\]/);
    expect(diff.length).toBeLessThanOrEqual(65536 + 5);
    expect([crowded, it.world.git("ls-files", "--stage")]).toEqual([1, index]);
  });

  test("checks the token budget inside a foreach and a gate loop", async () => {
    const each = await flow(`{ id: "a", prompt: "p", foreach: [1, 2, 3, 4] }`, "tokenBudget: 200, concurrency: 1");
    expect(each.outcomes.a.items.map(({ kind }) => kind)).toEqual([
      undefined,
      undefined,
      "budget_exceeded",
      "budget_exceeded",
    ]);
    const loop = await flow(
      `{ id: "a", prompt: "p", maxGateAttempts: 9, gate: () => ({ revise: "x" }) }`,
      "tokenBudget: 200",
    );
    expect(loop.outcomes.a).toMatchObject({ kind: "budget_exceeded", attempts: 2 });
  });

  test("obeys its signal and reports progress", async () => {
    it.model.child = ({ prompt }) => (prompt === "hang" ? NEVER : "fine");
    const code = `const stop = new AbortController(); const seen = [];
      const onProgress = ({ kind, stage }) => { seen.push(kind + " " + stage); if (seen.length === 3) stop.abort() };
      const { outcomes } = await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "a" }, { id: "b", prompt: "hang" }, { id: "c", prompt: "c" }] }, { signal: stop.signal, onProgress });
      [seen.slice(0, 3), outcomes.b.kind, outcomes.c.kind]`;
    expect(await it.pi.value(on(code))).toEqual([
      ["stage_start a", "stage_end a", "stage_start b"],
      "aborted",
      "skipped",
    ]);
    expect(prompts()).toEqual(["a"]);
  });

  test.each([
    [`{ id: "a", prompt: "p", needs: ["b"] }, { id: "b", prompt: "p" }`, /cycle.*"a" → "b" → "a"/],
    [`{ id: "a", prompt: "p" }, { id: "b", prompt: "p", needs: ["aa"] }`, /stages\[1\].*unknown stage "aa"/],
    [`{ id: "a", prompt: "p" }, { id: "a", prompt: "p" }`, /stages\[1\].*duplicate/],
    [`{ id: "a", prompt: "p" }, { id: "b", prompt: "p", retries: NaN }`, /stages\[1\].retries/],
    [`{ id: "a", prompt: "p", gat: () => true }`, /did you mean "gate"/],
    ["null", /stages\[0\]/],
    [`...Array.from({ length: 5001 }, (_, n) => ({ id: "s" + n, prompt: "p" }))`, /limit is 5000/],
  ])("spends nothing on the spec %s", async (stages, error) => {
    expect(await flow(stages)).toMatchObject({ ok: false, error: expect.stringMatching(error) });
    expect(it.model.requests).toEqual([]);
  });

  test("closes the spans of a workflow that a timeout cuts short", async () => {
    it.model.child = () => NEVER;
    const code = `await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "a" }, { id: "b", prompt: "b" }] })`;
    expect((await timeOutWhen(it.pi, on(code), () => it.model.open === 1)).isError).toBe(true);
    expect(checkSpans(it.pi.entries("codemode-runscope"))).toBeGreaterThan(0);
  });
});
