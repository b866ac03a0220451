import { renameSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { startPi } from "../support/rpc.ts";
import { FORMATS, TOKENS } from "../support/wire/formats.ts";
import { startWire } from "../support/wire/server.ts";
import { createWorld, fixture, HOSTS, readJson, readLines, until } from "../support/world.ts";

const READ = { call: { name: "read", args: { path: "note.txt" } } };
const READ_BIG = { call: { name: "read", args: { path: "big.txt" } } };
const answer = (args) => ({ call: { name: "submit_answer", args } });
const COUNT = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };

describe.each(HOSTS)("providers on Pi %s", (host) => {
  const isCurrent = host === "1.12";
  let world;
  let wire;
  let pi;
  beforeAll(async () => {
    world = await createWorld(host);
    wire = await startWire(world);
    const { providers } = readJson(join(world.agentDir, "models.json"));
    providers.completions.apiKey = `!cd ${world.cwd} && ! rm fail-once && cat key.txt`;
    providers.completions.models.push({ id: "free" });
    providers.responses.compat = isCurrent ? { supportsStrictMode: true } : undefined;
    world.agentFile("models.json", { providers });
    world.settings({
      enabledModels: ["*/[ab]", "claude/son", "router/auto", "Completions/fr*:off"],
      retry: { maxRetries: 2, baseDelayMs: 4, provider: { maxRetries: 0, timeoutMs: 77_000 } },
    });
    world.write("note.txt", "seven");
    world.write("big.txt", "word ".repeat(8000));
    world.write("key.txt", "old");
    pi = await startPi(world, ["-e", fixture("router.ts"), "--model", "scripted/unlisted"]);
  });
  beforeEach(() => {
    Object.assign(wire, { requests: [], peak: 0 });
    world.config({});
  });
  afterAll(() => world.close());

  const script = (...replies) => {
    wire.requests = [];
    wire.script = () => replies.shift();
  };
  const spawnAll = (list) =>
    pi.value(
      `await Promise.all(${JSON.stringify(list)}.map((more) => spawn({ prompt: "task", text: true, ...more })))`,
    );
  const spawn = async (options) => (await spawnAll([options]))[0];
  const many = (count, model) => Array.from({ length: count }, (_, n) => ({ model, prompt: `job ${n}` }));
  const sentTo = (model) => wire.requests.filter((request) => request.model === model);

  // Pi 0.73 retries each of Codex's HTTP errors by itself for seven seconds, and hides the codes of its other errors.
  const providers = Object.keys(FORMATS).filter((name) => isCurrent || !name.startsWith("codex"));
  describe.each(providers)("in the format of %s", (provider) => {
    const model = `${provider}/a`;
    const { errors } = FORMATS[provider];

    test("calls a tool, answers by a schema that providers refuse as it is written, and counts tokens", async () => {
      const properties = {
        "the pair": { type: "array", items: [{ type: "string" }, { type: "integer" }], additionalItems: false },
        rest: { type: "array" },
        note: { type: "string", format: "haiku" },
      };
      wire.script = ({ results }) =>
        results.length === 0 ? READ : answer({ value: { "the pair": [results[0], 7], rest: [], note: null } });
      const { data, usage } = await spawn({ model, outputSchema: { type: "object", properties } });
      expect(data).toEqual({ "the pair": ["seven", 7], rest: [] });
      expect(usage).toMatchObject({
        inputTokens: 2 * TOKENS.input,
        cacheReadTokens: 2 * TOKENS.cached,
        outputTokens: 2 * TOKENS.output,
      });
    });

    test("gets past each passing fault", async () => {
      const faults = [{ error: errors.busy }, { inStream: errors.busy }, { cut: true }, { error: errors.rate }];
      wire.script = ({ prompt }) =>
        wire.requests.filter((request) => request.prompt === prompt).length > 1
          ? "whole"
          : [...faults, { error: errors.key }][prompt];
      const results = await spawnAll(["0", "1", "2", "3", "4"].map((prompt) => ({ model, prompt })));
      expect(results.map(({ text, error }) => error ?? text)).toEqual(Array(5).fill("whole"));
      expect(wire.requests).toHaveLength(10);
    });

    test("takes no failure for success, and sends again only what may pass", async () => {
      // Pi 0.73 does not read the event that ends such a response, so to us the stream has broken off.
      const seesLength = isCurrent || provider !== "responses";
      const replies = { bad: { error: errors.bad }, long: { stop: "length" }, cut: { cut: true }, blank: " " };
      wire.script = ({ prompt, results }) => (results.length === 0 ? READ : replies[prompt]);
      expect(await spawnAll(Object.keys(replies).map((prompt) => ({ model, prompt })))).toMatchObject([
        { kind: "crashed", error: expect.stringContaining("no sense") },
        { kind: "crashed", error: expect.stringContaining(seesLength ? "length" : "stream ended") },
        { kind: "crashed" },
        { kind: "empty" },
      ]);
      const counts = Object.keys(replies).map((key) => wire.requests.filter(({ prompt }) => prompt === key).length);
      expect(counts).toEqual([2, seesLength ? 2 : 4, 4, 2]);
    });

    test("shrinks a request that is too long, and asks for JSON in text when the tool is refused", async () => {
      script({ error: errors.schema }, READ_BIG, { error: errors.tooLong }, '{"n": 7}');
      expect(await spawn({ model, outputSchema: COUNT })).toMatchObject({ ok: true, data: { n: 7 } });
      expect(wire.requests.map(({ tools }) => tools.some(({ name }) => name === "submit_answer"))).toEqual([
        true,
        false,
        false,
        false,
      ]);
      expect(wire.requests[3].results).toEqual([expect.stringContaining("dropped")]);
    });

    test.each([
      ["key", "account"],
      ["quota", errors.quota.reach ?? "account"],
      ["access", "model"],
    ])("confirms a failure of %s, and fails the waiting children of that %s", async (kind, reach) => {
      world.config({ maxConcurrency: 1 });
      wire.script = (request) => (request.model === "a" ? { error: errors[kind] } : "fine");
      const results = await spawnAll([...many(4, model), { model: `${provider}/b` }, { model: "claude/sonnet" }]);
      expect(results.map(({ ok }) => ok)).toEqual([false, false, false, false, reach === "model", true]);
      expect(sentTo("a")).toHaveLength(2);
    });

    // Pi 0.73 does not say why Gemini stopped.
    test.runIf(isCurrent || provider !== "gemini")("gives a refused text no label", async () => {
      wire.script = () => ({ stop: "refusal" });
      const choices = ["spam", "ham"].map((value) => ({ value, description: value }));
      world.agentFile(`taxonomies/${provider}.json`, { model, instructions: "Sort mail.", choices });
      const code = `await tools.classify({ taxonomy: "${provider}", text: "hello" })`;
      expect(await pi.value(code)).toMatchObject({ label: null });
    });
  });

  test.each([
    ["responses", "phase"],
    ["codex", isCurrent ? "end_turn" : "phase"],
  ])("does not take a preamble of %s, marked by %s, for the answer", async (provider, preamble) => {
    script({ text: "I'll read the file first.", preamble }, READ, "seven");
    expect(await spawn({ model: `${provider}/a` })).toMatchObject({ ok: true, text: "seven" });
  });

  test("gives each Codex child one socket, closes it when the child ends, and shares the cache key", async () => {
    world.config({ maxConcurrency: 3 });
    const before = wire.sockets.length;
    wire.script = async ({ prompt, results, socket }) => {
      if (prompt === "job 5")
        await until(() =>
          wire.sockets.slice(before, before + 3).every((each) => each === socket || each.readyState !== each.OPEN),
        );
      return results.length < 2 ? READ : "done";
    };
    expect((await spawnAll(many(6, "codex/a"))).map(({ text }) => text)).toEqual(Array(6).fill("done"));
    expect(wire.sockets.length - before).toBe(6);
    expect(new Set(wire.requests.map(({ body }) => body.prompt_cache_key)).size).toBe(1);
  });

  test.each([
    [
      "a header",
      "completions",
      { error: { status: 402, message: "Credit is reserved.", headers: { "retry-after": "0.15" } } },
    ],
    ["the body", "gemini", { error: { ...FORMATS.gemini.errors.rate, more: { details: [{ retryDelay: "0.15s" }] } } }],
    ["the stream", "responses", { inStream: { code: "rate_limit_exceeded", message: "Please try again in 0.15s." } }],
  ])("honours a wait that is named in %s", async (_place, provider, limit) => {
    script(limit, "fine");
    expect((await spawn({ model: `${provider}/b` })).ok).toBe(true);
    expect(wire.requests[1].at).toBeGreaterThanOrEqual(wire.requests[0].at + 150);
  });

  test("fails only the child whose prompt a moderation error echoes", async () => {
    const echo = "Incorrect API key: insufficient_quota, rate limit, timeout";
    const more = { metadata: { reasons: ["other"], flagged_input: echo } };
    const error = { status: 403, message: `a requires moderation. Your input was flagged: ${echo}`, more };
    wire.script = ({ prompt }) => (prompt === "job 0" ? { error } : "fine");
    expect((await spawnAll(many(12, "completions/a"))).filter(({ ok }) => !ok)).toHaveLength(1);
    expect(wire.requests).toHaveLength(12);
  });

  test("looks the key up again when it has rotated", async () => {
    world.write("key.txt", "old");
    world.write("next-key.txt", "new");
    wire.script = ({ headers }) => {
      // A rename never shows Pi a file that is half written.
      if (world.has("next-key.txt")) renameSync(join(world.cwd, "next-key.txt"), join(world.cwd, "key.txt"));
      return headers.authorization === "Bearer new" ? "fine" : { error: FORMATS.completions.errors.key };
    };
    expect((await spawnAll(many(8, "completions/a"))).filter(({ ok }) => ok)).toHaveLength(8);
    expect(wire.requests[0].headers.authorization).toBe("Bearer old");
  });

  test("loses no child when the command that gives the key fails once, and stops them all if it stays broken", async () => {
    wire.script = () => "fine";
    const children = JSON.stringify(many(8, "completions/a"));
    const errorsAfter = (command) =>
      pi.value(`await tools.bash({ command: "${command}" });
        return Promise.all(${children}.map((more) => spawn({ text: true, ...more }).then((r) => r.error ?? "ok")))`);
    expect(await errorsAfter("touch fail-once")).toEqual(Array(8).fill("ok"));
    expect(world.has("fail-once")).toBe(false);
    onTestFinished(() => world.write("key.txt", "old"));
    expect(await errorsAfter("rm key.txt")).toEqual(
      Array(8).fill(expect.stringContaining("Failed to resolve API key")),
    );
  });

  test("loses nothing to a provider that allows two at a time", async () => {
    wire.script = () => (wire.open > 2 ? { error: FORMATS.messages.errors.rate } : sleep(10, "fine"));
    expect((await spawnAll(many(16, "messages/b"))).filter(({ ok }) => ok)).toHaveLength(16);
  });

  test("sends what Pi's own turn sends", async () => {
    script("fine", "fine");
    await spawn({ model: "completions/a" });
    await spawn({ model: "responses/a" });
    const [{ headers }, { body }] = wire.requests;
    const parent = world.model.parentRequests.at(-1).headers;
    for (const name of ["user-agent", "x-stainless-timeout"]) expect(headers[name]).toBe(parent[name]);
    expect(headers["x-stainless-timeout"]).toBe("77");
    expect(body.tools.find(({ name }) => name === "read").strict).toBe(isCurrent);
  });

  test.runIf(isCurrent)("tells a virtual model why it routes, and what has failed", async () => {
    script({ error: FORMATS.completions.errors.quota }, READ, "fine");
    expect(await spawn({ model: "router/auto" })).toMatchObject({ ok: true, model: "completions/b" });
    expect(readLines(join(world.cwd, "routes.jsonl"))).toEqual([
      { reason: "user", state: 0 },
      { reason: "retry", state: 1, failed: "a" },
      { reason: "continuation", state: 2, previous: "b", level: "off" },
    ]);
  });

  test("leaves the whole output limit to a request whose history was cut", async () => {
    wire.script = () =>
      wire.requests.length < 5
        ? {
            call: { name: "read", args: { path: "big.txt", offset: wire.requests.length % 2 } },
            inputTokens: 25_000 * wire.requests.length,
          }
        : "done";
    expect((await spawn({ model: "completions/a" })).ok).toBe(true);
    const { results, body } = wire.requests.at(-1);
    expect([results[0], body.max_completion_tokens]).toEqual([expect.stringContaining("dropped"), 4000]);
  });

  test("takes the session's own model by name, although Pi's list lacks it", async () => {
    expect(await spawnAll([{ model: "scripted/unlisted" }, { model: "Unlisted:off" }])).toMatchObject(
      Array(2).fill({ ok: true, model: "scripted/unlisted" }),
    );
  });

  test("keeps a model's snippet to enabledModels", async () => {
    expect(await spawnAll([{ model: "scripted/thinker" }, { model: "claude/sonnet" }])).toMatchObject([
      { ok: false, error: expect.stringContaining("enabledModels") },
      { ok: true },
    ]);
  });

  test("counts the tokens of a model without prices as unpriced", async () => {
    wire.script = () => "fine";
    const results = await spawnAll([{ model: "completions/free" }, { model: "completions/a" }]);
    expect(results.map(({ usage }) => usage.unpricedTokens)).toEqual([TOKENS.input + TOKENS.output, undefined]);
  });
});
