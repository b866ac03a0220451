import { statSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test } from "vitest";
import { ANSWER_COST } from "../support/model.ts";
import { checkSpans } from "../support/spans.ts";
import { ENGINES, sharedPi } from "../support/suite.ts";
import { fixture, HOSTS, until } from "../support/world.ts";

const COUNT = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };

describe.each(HOSTS)("spawn on Pi %s", (host) => {
  const it = sharedPi(host, () => ["-e", fixture("provider.ts"), "--model", "scripted/main", "--api-key", "from-flag"]);
  afterEach(async () => checkSpans(await it.pi.entries("codemode-runscope")));
  const spawn = (options) =>
    it.pi.value(`return await spawn(${JSON.stringify({ prompt: "task", text: true, ...options })})`);
  const script = (...replies) => {
    it.model.child = () => replies.shift();
  };

  test.each(ENGINES)("fans out thirty children that read files, in the $engine engine", async ({ on }) => {
    for (let n = 0; n < 30; n++) it.world.write(`f${n}.txt`, `${n}`);
    const queued = it.pi.next(({ partialResult }) => partialResult?.details?.counts.queued > 0);
    it.model.child = async ({ prompt, results }) => {
      await Promise.all([queued, until(() => it.model.peak >= 6)]);
      return results.length === 0
        ? { calls: [{ name: "read", args: { path: prompt } }] }
        : { answer: { n: Number(results[0]) } };
    };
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

  test("sends requests with the key from --api-key and none of the project's prompts", async () => {
    it.world.write("AGENTS.md", "HOUSE RULES");
    await spawn({});
    await spawn({ tools: [] });
    await spawn({ tools: ["READ"], includeContextFiles: true, systemPrompt: "BE BRIEF" });
    const [plain, bare, fuller] = it.model.requests;
    expect(plain.tools).toEqual(["find", "grep", "ls", "read"]);
    expect(plain.system).not.toContain("HOUSE RULES");
    expect(plain.headers.authorization).toBe("Bearer from-flag");
    expect(bare.tools).toEqual([]);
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

  test("is crashed before any request for an unknown model", async () => {
    const error = expect.stringMatching(/Unknown model.*scripted\/main/);
    expect(await spawn({ model: "scripted/absent" })).toMatchObject({ ok: false, kind: "crashed", error });
    expect(it.model.requests).toEqual([]);
  });

  test("does not take arguments that were cut off for an answer", async () => {
    script({ calls: [{ name: "submit_answer", raw: '{"n": 12' }] }, { answer: { n: 123 } });
    expect((await spawn({ outputSchema: COUNT })).data).toEqual({ n: 123 });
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
});
