import * as fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { RULES } from "../../bench/bill/rules.ts";
import { WIRES } from "../../bench/bill/wire.ts";
import { partsOf } from "../../src/agent/prompt-cache/parts.ts";
import { emptyPrefix, hold, prefixesOf, release } from "../../src/agent/prompt-cache/prefix-tree.ts";
import { PromptCache } from "../../src/agent/prompt-cache/prompt-cache.ts";
import { userMessage } from "../../src/agent/transcript.ts";
import { sleep } from "../../src/base/abort.ts";
import { withCachePlan } from "../../src/pi/cache-marks.ts";
import { noUsage } from "../../src/snippet-api/usage.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const long = (name, tokens = 5000) => `${name} has a line\n`.repeat(tokens).slice(0, tokens * 4);
const said = (text) => ({ role: "assistant", content: [{ type: "text", text }] });
const READ = [{ name: "read", description: "Reads.", parameters: {} }];
const opening = (prompt, more) => ({ systemPrompt: "Be brief.", tools: [], messages: [userMessage(prompt)], ...more });

/** A provider with Anthropic's rules, whose answers begin after `firstTokenMs`. */
function provider({ cost = { input: 3, cacheRead: 0.3 }, ttl } = {}) {
  const bill = RULES.anthropic.open();
  const cache = new PromptCache();
  const it = { sent: [], firstTokenMs: 500, fails: () => false, caches: true };
  const model = {
    name: "p/m",
    level: "off",
    async send(request) {
      const built = {
        prompt_cache_key: "the run's",
        system: [
          { type: "text", text: request.systemPrompt, cache_control: { type: "ephemeral", ...(ttl && { ttl }) } },
        ],
        messages: request.messages,
      };
      const failed = { usage: noUsage(), failure: { message: "failed" } };
      const body = await withCachePlan({}, { cost }, request)
        .onPayload(built)
        .catch((error) => expect(error).toBe(request.signal.reason));
      if (request.signal.aborted) return failed;
      const { blocks } = WIRES["anthropic-messages"].read(body);
      const used = bill({ blocks, settings: "" });
      const index = it.sent.push({ ...used, at: Date.now(), body, blocks, request }) - 1;
      await sleep(it.firstTokenMs);
      if (it.fails(index)) return failed;
      used.begin();
      request.onStart();
      await sleep(1000);
      return {
        usage: { ...noUsage(), ...(it.caches && { cacheReadTokens: used.read, cacheWriteTokens: used.write }) },
      };
    },
  };
  /** Joins now. The function that it returns takes the child's turns, each with a long new message. */
  it.join = (first, { turns = 1, signal = new AbortController().signal, pauseMs = 0 } = {}) => {
    const member = cache.join(model, first);
    return async () => {
      const messages = [...first.messages];
      for (let turn = 0; turn < turns; turn++) {
        await member.model.send({ ...first, messages: [...messages], signal });
        messages.push(said("More?"), userMessage(long(`turn ${turn}`, 3000)));
        await sleep(pauseMs);
      }
      member.leave();
    };
  };
  it.finish = async (...work) => {
    let done = false;
    const all = Promise.all(work).finally(() => {
      done = true;
    });
    while (!done) await vi.advanceTimersByTimeAsync(500);
    await all;
  };
  it.together = (openings, options) => it.finish(...openings.map((each) => it.join(each, options)).map((go) => go()));
  it.inTurn = async (openings, options) => {
    for (const each of openings) await it.together([each], options);
  };
  /** In thousands of tokens. */
  it.each = (kind) => it.sent.map((request) => Math.round(request[kind] / 1000));
  it.delays = () => it.sent.map(({ at }) => at - it.sent[0].at);
  return it;
}

const questions = (count, text = long("text")) =>
  Array.from({ length: count }, (_, n) => opening(`${text}\nQuestion ${10 + n}?`));

test("one sibling writes the shared text, and the others go when its answer begins", async () => {
  const it = provider();
  await it.together(questions(4));
  expect(it.each("write")).toEqual([5, 0, 0, 0]);
  expect(it.each("read")).toEqual([0, 5, 5, 5]);
  expect(it.delays()).toEqual([0, 500, 500, 500]);
});

test("the first child waits a moment for siblings that have not joined yet", async () => {
  const it = provider();
  await it.finish(...questions(3).map((each, n) => sleep(n * 120).then(() => it.join(each)())));
  expect(it.each("write")).toEqual([5, 0, 0]);
  expect(it.each("read")).toEqual([0, 5, 5]);
});

test("text is shared at several depths, and in the system prompt", async () => {
  const it = provider();
  const within = (section) => questions(2, `${long("book")}\n${long(section, 3000)}`);
  await it.together([...within("one"), ...within("two")]);
  expect(it.each("write").sort()).toEqual([0, 0, 3, 8]);
  expect(it.each("plain")).toEqual([0, 0, 0, 0]);

  const roles = provider();
  await roles.together(
    ["a", "b", "c"].map((role) => opening("Go.", { systemPrompt: `${long("rules")}\n${long(role)}` })),
  );
  expect(roles.each("write")).toEqual([5, 0, 0]);
  expect(roles.each("read")).toEqual([0, 5, 5]);
});

test("forks read their conversation, under its cuts and its key", async () => {
  const it = provider();
  const studies = questions(2).map((each) => ({ ...each, tools: READ }));
  await it.together(studies, { turns: 4 });
  const last = it.sent.splice(0).at(-1);
  const fork = (n) => ({
    ...last.request,
    messages: [...last.request.messages, said(long("notes", 2000)), userMessage(`${n}?`)],
  });
  await it.together([1, 2, 3].map(fork));
  expect(it.each("read")).toEqual([14, 16, 16]);
  expect(it.each("write")).toEqual([2, 0, 0]);
  expect(new Set(it.sent.map(({ body }) => body.prompt_cache_key))).toEqual(new Set([last.body.prompt_cache_key]));
});

test("siblings share a key, unless those before them grew far past what they share", async () => {
  const it = provider();
  const keysOfWave = async (prompts) => {
    await it.together(
      prompts.map((prompt) => opening(prompt, { systemPrompt: long("rules", 1200), tools: READ })),
      { turns: 4 },
    );
    return new Set(it.sent.splice(0).map(({ body }) => body.prompt_cache_key));
  };
  const first = await keysOfWave(["a", "b"]);
  expect(first.size).toBe(1);
  expect(first).not.toContain("the run's");
  const second = await keysOfWave(["c", "d"]);
  expect([second.size, second.union(first).size]).toEqual([2, 3]);
});

test("a child that keeps missing the cache beside its siblings takes a key of its own, once", async () => {
  const it = provider();
  it.caches = false;
  await it.together(
    ["a", "b"].map((prompt) => opening(prompt, { tools: READ })),
    { turns: 6 },
  );
  const keys = it.sent.map(({ body }) => body.prompt_cache_key);
  expect([keys.slice(0, 6), keys.slice(6), keys].map((some) => new Set(some).size)).toEqual([1, 2, 3]);
});

test("children that come one after another share from the second on, until the entry has expired", async () => {
  const it = provider();
  await it.inTurn(questions(4));
  await vi.advanceTimersByTimeAsync(6 * 60_000);
  await it.inTurn(questions(1));
  expect(it.each("write")).toEqual([0, 5, 0, 0, 0]);
  expect(it.each("read")).toEqual([0, 0, 5, 5, 0]);
});

test("a long prompt that is written anyway serves the next child's question", async () => {
  const it = provider();
  await it.inTurn(questions(2).map((each) => ({ ...each, tools: READ })));
  expect(it.each("read")).toEqual([0, 5]);
});

test("a child's own text is written only while another turn is likely", async () => {
  const texts = (from, tools) => Array.from({ length: 6 }, (_, n) => opening(long(from + n), { tools }));
  const bare = provider();
  await bare.together(texts(0, [{ ...READ[0], name: "submit_answer" }]));
  expect(bare.each("write")).toEqual([0, 0, 0, 0, 0, 0]);
  expect(bare.delays()).toEqual([0, 0, 0, 0, 0, 0]);

  const it = provider();
  await it.inTurn(texts(0, READ));
  expect(it.each("write")).toEqual([5, 5, 5, 0, 0, 0]);
  it.sent.length = 0;
  await it.inTurn(texts(10, READ).slice(0, 2), { turns: 2 });
  expect(it.each("read")).toEqual([0, 0, 0, 5]);
});

test("small children that ended say nothing about a far larger one", async () => {
  const it = provider();
  await it.inTurn([2, 2, 2, 2, 2, 9].map((size, n) => opening(long(n, size * 1000), { tools: READ })));
  expect(it.each("write")).toEqual([2, 2, 2, 0, 0, 9]);
});

test("a sibling takes over from a writer that failed", async () => {
  const it = provider();
  it.fails = (index) => index === 0;
  await it.together(questions(4));
  expect(it.each("read")).toEqual([0, 0, 5, 5]);
});

test("siblings wait five seconds at most, and then do not pay to write the text again", async () => {
  const it = provider();
  it.firstTokenMs = 60_000;
  await it.together(questions(3).map((each) => ({ ...each, tools: READ })));
  expect(it.delays()).toEqual([0, 5000, 5000]);
  expect(it.each("write")).toEqual([5, 0, 0]);
});

test("a child that is cancelled while it is held sends nothing", async () => {
  const it = provider();
  const controller = new AbortController();
  const [first, second] = questions(2);
  const children = [it.join(first), it.join(second, { signal: controller.signal })];
  await it.finish(
    ...children.map((go) => go()),
    sleep(200).then(() => controller.abort()),
  );
  expect(it.sent).toHaveLength(1);
});

test("nobody is held where it cannot pay", async () => {
  const free = provider({ cost: { input: 0, cacheRead: 0 } });
  await free.together(questions(3));
  const short = provider();
  await short.together(questions(3, long("text", 800)));
  const declining = provider();
  declining.caches = false;
  await declining.together(questions(2, long("first", 3000)));
  declining.sent.length = 0;
  await declining.together(questions(3, long("second", 2500)));
  for (const it of [free, short, declining]) expect(it.delays()).toEqual([0, 0, 0]);
});

test("an hour's entries are only for a child that has paused for longer than five minutes", async () => {
  const it = provider({ ttl: "1h" });
  await it.together([opening(long("text"), { tools: READ })], { turns: 2, pauseMs: 6 * 60_000 });
  expect(it.sent.map(({ body }) => JSON.stringify(body).includes('"ttl":"1h"'))).toEqual([false, true]);
});

const PIECES = [long("a", 700), long("b", 1200), "😀".repeat(1500), "😁", "x".repeat(3000), " ".repeat(300), "\n", "?"];
const texts = fc.array(fc.constantFrom(...PIECES), { maxLength: 5 }).map((pieces) => `.${pieces.join("")}`);

test("whatever siblings share, each sends its own text in order, in valid blocks whose past never changes", async () => {
  const child = fc.record({
    system: fc.oneof(fc.constant("."), texts),
    prompt: texts,
    turns: fc.integer({ min: 1, max: 3 }),
    at: fc.nat(4000),
  });
  const property = fc.asyncProperty(fc.array(child, { minLength: 2, maxLength: 7 }), async (children) => {
    const it = provider();
    const go = ({ system, prompt, turns, at }, id) =>
      sleep(at).then(() => it.join(opening(prompt, { systemPrompt: system, tools: READ, id }), { turns })());
    await it.finish(...children.map(go));
    const earlier = new Map();
    for (const { request, blocks } of it.sent) {
      const sent = blocks.map(({ text }) => text);
      const given = request.systemPrompt + request.messages.map(({ content }) => content[0].text).join("");
      expect(sent.join("") === given).toBe(true);
      expect(sent.every((text) => text.trim() !== "" && text.isWellFormed())).toBe(true);
      expect(blocks.filter(({ marked }) => marked).length).toBeLessThanOrEqual(4);
      const before = earlier.get(request.id) ?? [];
      expect(sent.slice(0, before.length).map(({ length }) => length)).toEqual(before);
      earlier.set(
        request.id,
        sent.map(({ length }) => length),
      );
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

test("the tree counts the requests that begin with each prefix, and keeps nothing once they are released", () => {
  const words = fc.array(fc.stringMatching(/^[ab]{1,12}$/), { minLength: 1, maxLength: 10 });
  const property = fc.property(words, (prompts) => {
    const root = emptyPrefix();
    const ends = prompts.map((prompt) => hold(root, partsOf(opening(prompt))));
    for (const [index, end] of ends.entries())
      for (const { offset, holders } of prefixesOf(end).filter(({ part }) => part === 2)) {
        const shares = (other) =>
          offset ? other.startsWith(prompts[index].slice(0, offset)) : other === prompts[index];
        expect(holders).toBe(prompts.filter(shares).length);
      }
    for (const end of ends) release(end);
    expect(root.next.size).toBe(0);
  });
  fc.assert(property, { seed: 1 });
});
