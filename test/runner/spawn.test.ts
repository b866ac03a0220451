import { afterEach, expect, test, vi } from "vitest";
import { sharedFake } from "../support/fake-host.ts";
import { NEVER } from "../support/model.ts";
import { checkSpans } from "../support/spans.ts";
import { ENGINES, latch } from "../support/suite.ts";
import { until } from "../support/world.ts";

const COUNT = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };

const it = sharedFake();
afterEach(() => checkSpans(it.pi.entries("codemode-runscope")));

const spawn = (options) =>
  it.pi.value(`return await spawn(${JSON.stringify({ prompt: "task", text: true, ...options })})`);
const script = (...replies) => {
  it.model.child = () => replies.shift();
};

test("throws at once without a contract", async () => {
  expect(await it.pi.value('try { spawn({ prompt: "x" }) } catch (e) { return [e.message] }')).toEqual([
    expect.stringMatching(/outputSchema.*text: true/),
  ]);
});

test.each([
  [{ modle: "x" }, /unknown key "modle" \(did you mean "model"\?\).*Valid keys: prompt/],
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

const many = (count, options = "") =>
  `(await Promise.all(Array.from({ length: ${count} }, (_, n) => spawn({ prompt: "job " + n, text: true, ${options} }))))`;

test("raises concurrency past the process ceiling by config", async () => {
  it.world.config({ maxConcurrency: 12 });
  const full = latch();
  it.model.child = () => full.promise;
  const ended = it.pi.run(many(60));
  await until(() => it.model.open >= 12);
  full.resolve({ text: "ok", delayMs: 5 });
  await ended;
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
  const code = `await Promise.all([spawn({ prompt: "hang", text: true, timeoutMs: 400 }), spawn({ prompt: "quick", text: true, timeoutMs: 300 })])`;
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

test.each(["PI_SUBAGENT_DEPTH", "PI_SUBAGENT_CHILD"])(
  "a Pi that is itself a child by %s cannot spawn",
  async (name) => {
    vi.stubEnv(name, "1");
    expect(await spawn({})).toMatchObject({ kind: "crashed", error: expect.stringContaining(name) });
    vi.stubEnv(name, "0");
    expect((await spawn({})).ok).toBe(true);
  },
);
