import { statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ANSWER_COST, NEVER } from "../support/model.ts";
import { checkSpans } from "../support/spans.ts";
import { ENGINES, sharedPi } from "../support/suite.ts";
import { fixture, HOSTS } from "../support/world.ts";

const COUNT = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };

describe.each(HOSTS)("spawn on Pi %s", (host) => {
  const it = sharedPi(host, () => ["-e", fixture("provider.ts"), "--model", "scripted/main", "--api-key", "from-flag"]);
  const spawn = (options) =>
    it.pi.value(`return await spawn(${JSON.stringify({ prompt: "task", text: true, ...options })})`);
  const script = (...replies) => {
    it.model.child = () => replies.shift();
  };

  test.each(ENGINES)("fans out thirty children that read files, in the $engine engine", async ({ on }) => {
    for (let n = 0; n < 30; n++) it.world.write(`f${n}.txt`, `${n}`);
    it.model.child = ({ prompt, results }) =>
      results.length === 0
        ? { delayMs: 60, calls: [{ name: "read", args: { path: prompt } }] }
        : { answer: { n: Number(results[0]) } };
    const before = (await it.pi.send("get_session_stats")).cost;
    const { text, events, details } = await it.pi.run(
      on(`const rs = await Promise.all(Array.from({ length: 30 }, (_, n) => spawn({ prompt: \`f\${n}.txt\`, outputSchema: z.object({ n: z.int() }) })));
      export default rs.reduce((sum, r) => sum + r.data.n, 0)`),
    );
    expect(text).toBe("435\n\nChildren: 30 succeeded, 0 failed; 6.6k tokens, $0.1200.");
    expect(it.model.peak).toBe(6);
    expect(events.some(({ partialResult }) => partialResult?.details?.counts.queued > 0)).toBe(true);
    expect(new Set(it.model.requests.map(({ body, system }) => system + JSON.stringify(body.tools))).size).toBe(1);
    expect(details.usage.cost).toBeCloseTo(60 * ANSWER_COST);
    expect((await it.pi.send("get_session_stats")).cost - before).toBeCloseTo(host === "1.12" ? 60 * ANSWER_COST : 0);
  });

  test("writes the ledger and a private record, and keeps both from the model", async () => {
    const { runId, ...result } = await spawn({ agent: "scout" });
    const usage = {
      inputTokens: 100,
      cacheReadTokens: 0,
      cacheWriteTokens: 0,
      outputTokens: 10,
      totalTokens: 110,
      cost: ANSWER_COST,
    };
    expect(result).toEqual({
      ok: true,
      text: "echo: task",
      model: "scripted/main",
      usage,
      durationMs: expect.any(Number),
    });
    const span = { version: 1, runId, spanId: runId, parentSpanId: null, ts: expect.any(Number) };
    const ledger = await it.pi.entries("codemode-runscope");
    expect(ledger.slice(-2)).toEqual([
      { ...span, kind: "spawn_start" },
      { ...span, kind: "spawn_end", ok: true },
    ]);
    expect(it.world.childRecord(runId)).toMatchObject({
      runId,
      usage,
      namespace: "codemode",
      agent: "scout",
      model: "scripted/main",
      status: "completed",
      promptPreview: "task",
      output: "echo: task",
      hostPid: it.pi.pid,
      ownerSession: await it.pi.sessionFile(),
    });
    expect(statSync(join(it.world.agentDir, "subagent-runs/codemode", `${runId}.json`)).mode & 0o077).toBe(0);
    expect(JSON.stringify(it.model.parentRequests.at(-1).body)).not.toContain("spawn_start");
  });

  test("sends small requests, with the key from --api-key and none of the project's prompts", async () => {
    it.world.write("AGENTS.md", "HOUSE RULES");
    await spawn({});
    await spawn({ tools: [] });
    await spawn({ tools: ["READ"], includeContextFiles: true, systemPrompt: "BE BRIEF" });
    const [plain, bare, fuller] = it.model.requests;
    expect(plain.tools).toEqual(["find", "grep", "ls", "read"]);
    expect(plain.system).not.toContain("HOUSE RULES");
    expect(plain.headers.authorization).toBe("Bearer from-flag");
    expect(plain.bytes).toBeLessThanOrEqual(3600);
    expect(bare.bytes).toBeLessThanOrEqual(600);
    expect(fuller).toMatchObject({ tools: ["read"], system: expect.stringMatching(/HOUSE RULES[\s\S]*BE BRIEF$/) });
  });

  test("chooses the model by option, then config, then session", async () => {
    it.world.config({ childModel: "scripted/thinker", childThinkingLevel: "low" });
    expect((await spawn({})).model).toBe("scripted/thinker");
    await spawn({ model: "Scripted/THINK:high" });
    await spawn({ thinkingLevel: "medium" });
    expect(it.model.requests.map(({ body }) => body.reasoning_effort)).toEqual(["low", "high", "medium"]);
    expect(await spawn({ model: "claude/sonnet" })).toMatchObject({ model: "claude/sonnet", text: "echo: task" });
    expect(await spawn({ model: "custom/parrot" })).toMatchObject({ ok: true, text: "from an extension's provider" });
  });

  test("throws at once without a contract", async () => {
    expect(await it.pi.value('try { spawn({ prompt: "x" }) } catch (e) { return [e.message] }')).toEqual([
      expect.stringMatching(/outputSchema.*text: true/),
    ]);
  });

  test.each([
    [{ modle: "x" }, /unknown key "modle" \(did you mean "model"\?\).*Valid keys: prompt/],
    [{ model: "scripted/absent" }, /Unknown model.*scripted\/main/],
    [{ tools: ["raed"] }, /Did you mean read\? Available: .*bash/],
    [{ tools: ["codemode"] }, /cannot start other snippets/],
    [{ outputSchema: { verdict: "string" } }, /"verdict" is not a JSON Schema keyword/],
    [{ outputSchema: { type: "object", properties: { a: "string" } } }, /"a" must be a schema/],
    [{ outputSchema: { type: "strng" } }, /malformed/],
    [{ cwd: "absent" }, /absent is not a directory/],
    [{ prompt: " " }, /prompt: must not be empty/],
    [{ maxTurns: 0 }, /maxTurns/],
  ])("is crashed before any request for %j", async (options, error) => {
    expect(await spawn(options)).toMatchObject({ ok: false, kind: "crashed", error: expect.stringMatching(error) });
    expect(it.model.requests).toEqual([]);
  });

  test.each([
    ["a tool call", [{ answer: { n: 3 } }], undefined],
    ["JSON in prose", ['As [1] shows:\n```json\n{"n": 3}\n```'], undefined],
    ["a number as a string", [{ answer: { n: "3" } }], "normalized"],
    ["a payload as a string", [{ answer: { result: '{"n": 3}' } }], "normalized"],
    ["null, then right", [{ answer: { n: null } }, { answer: { n: 3 } }], "corrected"],
    ["a fraction, then right", [{ answer: { n: 3.9 } }, '{"n":3}'], "corrected"],
    ["two values, then right", ['{"n":1} or {"n":2}', { answer: { n: 3 } }], "corrected"],
  ])("accepts %s", async (_name, replies, repaired) => {
    script(...replies);
    const result = await spawn({ outputSchema: COUNT });
    expect([result.ok, result.data, result.repaired]).toEqual([true, { n: 3 }, repaired]);
    expect(it.model.requests).toHaveLength(replies.length);
  });

  test("gives up after one corrective turn that names the field", async () => {
    script({ answer: { n: "many" } }, "I cannot count.");
    expect(await spawn({ outputSchema: COUNT })).toMatchObject({
      ok: false,
      kind: "schema_invalid",
      text: "I cannot count.",
    });
    expect(it.model.requests.map(({ last }) => last.text)).toEqual([
      "task",
      expect.stringContaining('n: must be integer, got "many"'),
    ]);
  });

  test("does not take arguments that were cut off for an answer", async () => {
    script({ calls: [{ name: "submit_answer", raw: '{"n": 12' }] }, { answer: { n: 123 } });
    expect((await spawn({ outputSchema: COUNT })).data).toEqual({ n: 123 });
  });

  test("takes back an answer that came with a failed tool call", async () => {
    script(
      { calls: [{ name: "read", args: { path: "absent" } }], answer: { n: 1 } },
      { calls: [{ name: "ls", args: {} }], answer: { n: 2 } },
    );
    expect((await spawn({ outputSchema: COUNT })).data).toEqual({ n: 2 });
  });

  test.each(ENGINES)("honours zod's refinements and transforms, in the $engine engine", async ({ on }) => {
    script({ answer: { value: [1] } }, { answer: { value: [2, 4] } });
    const schema = 'z.array(z.number().refine((n) => n % 2 === 0, "must be even")).transform((all) => all.join("+"))';
    expect(await it.pi.value(on(`await spawn({ prompt: "x", outputSchema: ${schema} })`))).toMatchObject({
      data: "2+4",
      repaired: "corrected",
    });
    expect(it.model.requests[1].last.text).toContain("0: must be even");
  });

  test("takes patterns as JavaScript means them", async () => {
    it.model.child = () => ({ answer: { value: "ABC-1" } });
    const schemas = String.raw`[z.xor([z.string().regex(/^[a-z]+-\d$/i), z.email()]), { type: "string", pattern: "^[A-Z]+\\-" }, z.string().regex(/^x/)]`;
    const code = `(await Promise.all(${schemas}.map((outputSchema) => spawn({ prompt: "p", outputSchema })))).map((r) => r.ok)`;
    expect(await it.pi.value(code)).toEqual([true, true, false]);
  });

  describe.each(["scripted/main", "claude/sonnet"])("over the wire of %s", (model) => {
    const working = { text: "Looking.", calls: [{ name: "ls", args: {} }] };
    test.each([
      ["an error after prose", [working, { status: 400, error: "bad thing" }], "crashed", /bad thing/],
      ["a length stop", [{ text: "half", finish: "length" }], "crashed", /length/],
      ["a content filter", [{ text: "half", finish: "content_filter" }], "crashed", /./],
      ["nothing", [" "], "empty", /without an answer/],
    ])("does not take %s for success", async (_name, replies, kind, error) => {
      script(...replies);
      expect(await spawn({ model })).toMatchObject({ ok: false, kind, error: expect.stringMatching(error) });
      expect(it.model.requests).toHaveLength(replies.length);
    });

    test.each([{ status: 503 }, { text: "half", fault: "cut" }, { text: "half", fault: "ended" }])(
      "retries %j",
      async (fault) => {
        script(fault, "whole");
        expect(await spawn({ model })).toMatchObject({ ok: true, text: "whole" });
      },
    );

    test("honours Retry-After", async () => {
      script({ status: 429, error: "Allocated quota exceeded", headers: { "retry-after": "1" } }, "fine");
      expect((await spawn({ model })).ok).toBe(true);
      const [first, second] = it.model.requests;
      expect(second.at).toBeGreaterThanOrEqual(first.at + 1000);
    });
  });

  test("is crashed when the stream keeps breaking", async () => {
    it.model.child = () => ({ text: "half", fault: "ended" });
    expect(await spawn({})).toMatchObject({ ok: false, kind: "crashed", text: "half" });
    expect(it.model.requests).toHaveLength(4);
  });

  const many = (count, options = "") =>
    `(await Promise.all(Array.from({ length: ${count} }, (_, n) => spawn({ prompt: "job " + n, text: true, ${options} }))))`;

  test("loses nothing to a provider that allows two at a time, and speeds up again", async () => {
    it.model.child = () =>
      it.model.open > 2 ? { status: 429, headers: { "retry-after": "0.05" } } : { text: "ok", delayMs: 30 };
    expect(await it.pi.value(`${many(30)}.filter((r) => r.ok).length`)).toBe(30);
    expect(it.model.requests.length).toBeLessThan(45);
    it.model.reset();
    it.model.child = () => ({ text: "ok", delayMs: 20 });
    await it.pi.run(many(150));
    expect(it.model.peak).toBe(6);
  });

  test.each([
    { status: 401, error: "Incorrect API key" },
    { status: 429, error: "You exceeded your current quota", headers: { "retry-after": "1" } },
  ])("fails the waiting siblings at once on $error", async (failure) => {
    it.model.child = ({ model }) => (model === "main" ? failure : "other provider");
    const { text } = await it.pi.run(
      `const other = spawn({ prompt: "x", text: true, model: "claude/sonnet" }); ${many(40)}; (await other).text`,
    );
    expect(text).toMatch(
      new RegExp(`^other provider[\\s\\S]*\n40 crashed .*${failure.error}.*\nChildren: 1 succeeded, 40 failed`),
    );
    expect(it.model.requests.length).toBeLessThanOrEqual(7);
  });

  test("raises concurrency past the process ceiling by config", async () => {
    it.world.config({ maxConcurrency: 12 });
    it.model.child = () => ({ text: "ok", delayMs: 250 });
    await it.pi.run(many(60));
    expect(it.model.peak).toBe(12);
  });

  test("stops a child at its own limits, and does not count queue time", async () => {
    it.model.child = ({ prompt }) =>
      prompt === "hang" ? NEVER : prompt === "task" ? { calls: [{ name: "ls", args: {} }] } : "ok";
    expect(await spawn({ maxTurns: 2 })).toMatchObject({
      kind: "aborted",
      error: expect.stringContaining("maxTurns (2)"),
      usage: { totalTokens: 220 },
    });
    expect(await spawn({ maxToolCalls: 1 })).toMatchObject({
      kind: "aborted",
      error: expect.stringContaining("maxToolCalls (1)"),
    });
    it.world.config({ maxConcurrency: 1 });
    const code = `await Promise.all([spawn({ prompt: "hang", text: true, timeoutMs: 1500 }), spawn({ prompt: "quick", text: true, timeoutMs: 1200 })])`;
    expect(await it.pi.value(code)).toMatchObject([
      { kind: "aborted", error: expect.stringContaining("timed out") },
      { ok: true },
    ]);
  });

  test.each(ENGINES)("cancels the loser of a race, in the $engine engine", async ({ on }) => {
    it.model.child = ({ prompt }) => (prompt === "slow" ? NEVER : "won");
    const code = `const stop = new AbortController(); const ask = (prompt) => spawn({ prompt, text: true, signal: stop.signal });
      const both = [ask("slow"), ask("fast")]; await Promise.race(both); stop.abort();
      return (await Promise.all([...both, ask("late")])).map((r) => r.kind ?? r.text)`;
    expect(await it.pi.value(on(code))).toEqual(["aborted", "won", "aborted"]);
    expect(it.model.requests.map(({ prompt }) => prompt)).not.toContain("late");
  });

  test("drops its oldest tool output near the context window, and when the provider says so", async () => {
    it.world.write("big.txt", "word ".repeat(1000));
    const read = { calls: [{ name: "read", args: { path: "big.txt" } }] };
    it.model.child = ({ turn }) => (turn < 8 ? read : "done");
    expect((await spawn({ model: "scripted/small" })).ok).toBe(true);
    const { results } = it.model.requests.at(-1);
    expect([results[0], results.at(-1)]).toEqual([
      expect.stringContaining("dropped"),
      expect.stringContaining("word word"),
    ]);
    script(read, read, { status: 400, error: "This model's maximum context length is 4000 tokens." }, "done");
    expect((await spawn({})).ok).toBe(true);
    expect(it.model.requests.at(-1).results[0]).toContain("dropped");
  });

  test("has paired every span of this suite", async () => {
    expect(checkSpans(await it.pi.entries("codemode-runscope"))).toBeGreaterThan(0);
  });
});
