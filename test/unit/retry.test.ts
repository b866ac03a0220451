import * as fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Outages } from "../../src/agent/outages.ts";
import { sendWithRetries } from "../../src/agent/retry.ts";
import { sleep } from "../../src/base/abort.ts";
import { noUsage } from "../../src/snippet-api/usage.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const DOWN = { message: "503 down" };
const LIMITED = { message: "429 slow down" };
const BAD_KEY = { message: "401 bad key" };
const FULL = { message: "Context size has been exceeded.", status: 500 };
const SETTINGS = { maxRetries: 3, baseDelayMs: 2000, maxDelayMs: 60_000, providerRetries: 0, maxNamedWaitMs: 60_000 };

/** `respond` gives a request's failure, or nothing for an answer, which takes a second. Times are on the fake clock. */
function provider(respond, settings = {}) {
  const start = Date.now();
  const it = {
    requests: [],
    open: 0,
    limits: { budget: { refusal: async () => undefined, charge() {} }, paces: new Map(), outages: new Outages() },
    model: (name) => ({ name, provider: name.split("/")[0], retry: { ...SETTINGS, ...settings } }),
    times: () => it.requests.map(({ at }) => at),
    /** Resolves to "ok" or to why not. */
    turn({ name = "p/a", id, ...more } = {}) {
      const send = async () => {
        const request = { name, id, at: Date.now() - start, open: ++it.open, count: it.requests.length };
        it.requests.push(request);
        const failure = await respond(request);
        if (!failure) await sleep(1000);
        it.open--;
        await sleep(10);
        return { usage: noUsage(), failure };
      };
      const setup = { model: it.model(name), signal: new AbortController().signal, limits: it.limits };
      return sendWithRetries(send, {
        ...setup,
        shrink: () => false,
        dropAnswerTool: () => false,
        onWait() {},
        ...more,
      }).then(
        () => "ok",
        (error) => error.failure ?? error,
      );
    },
    turns: (count, more) => Array.from({ length: count }, (_, id) => it.turn({ id, ...more })),
  };
  return it;
}

async function settle(turns) {
  await vi.runAllTimersAsync();
  return Promise.all([turns].flat());
}

const allOk = (count) => Array(count).fill("ok");

test.each([
  [{}, [2000, 4000, 8000]],
  [{ maxRetries: 0 }, []],
  [{ maxRetries: 5, baseDelayMs: 100, maxDelayMs: 500 }, [100, 200, 400, 500, 500]],
  [{ maxRetries: 1, providerRetries: 2 }, [500, 1000, 2000, 500, 1000]],
])("under the settings %j, a fault is retried after Pi's waits %j", async (settings, waits) => {
  const it = provider(() => DOWN, settings);
  expect(await settle(it.turn())).toEqual([{ kind: "crashed", error: "503 down" }]);
  const times = it.times();
  expect(times).toHaveLength(waits.length + 1);
  for (const [index, wait] of waits.entries()) {
    const waited = times[index + 1] - times[index] - 10;
    expect(waited >= wait && waited <= wait * 1.25).toBe(true);
  }
});

test("every child outlives a network that is down for ten seconds", async () => {
  const it = provider(({ at }) => at < 10_000 && { message: "Connection error.", transient: true });
  expect(await settle(it.turns(24))).toEqual(allOk(24));
});

test("a limit pauses its own model for as long as it names, and no other model", async () => {
  const it = provider(({ count }) => count === 0 && { ...LIMITED, retryAfterMs: 30_000 });
  const onWait = vi.fn();
  const first = it.turn({ onWait });
  await vi.advanceTimersByTimeAsync(100);
  expect(await settle([first, it.turn(), it.turn({ name: "p/b" })])).toEqual(allOk(3));
  expect(it.requests.filter(({ at }) => at < 30_000).map(({ name }) => name)).toEqual(["p/a", "p/b"]);
  expect(onWait.mock.calls).toEqual([["rate limit"], [undefined]]);
});

test.each([undefined, 1000])(
  "children wait out one minute of 429s together, where Retry-After is %s",
  async (retryAfterMs) => {
    const it = provider(() => ({ ...LIMITED, retryAfterMs }));
    expect(await settle(it.turns(6))).toEqual(Array(6).fill({ kind: "crashed", error: LIMITED.message }));
    expect(Math.floor(it.times().at(-1) / 10_000)).toBe(6);
  },
);

test("no child is lost to a provider that takes only some at once", async () => {
  const refusals = fc.constantFrom(LIMITED, FULL, { message: "402 reserved", retryAfterMs: 1000 });
  await fc.assert(
    fc.asyncProperty(
      fc.integer({ min: 1, max: 8 }),
      fc.integer({ min: 1, max: 40 }),
      refusals,
      fc.nat(3),
      async (room, count, refusal, maxRetries) => {
        const it = provider(({ open }) => open > room && refusal, { maxRetries });
        expect(await settle(it.turns(count))).toEqual(allOk(count));
        expect(it.requests.length).toBeLessThanOrEqual(3 * count);
      },
    ),
    { seed: 18, numRuns: 60 },
  );
});

test("the pace widens again once the limit has gone", async () => {
  const it = provider(({ count }) => count < 6 && LIMITED);
  await settle(it.turns(6));
  it.requests.length = 6;
  await settle(it.turns(60));
  expect(Math.max(...it.requests.slice(6).map(({ open }) => open))).toBeGreaterThanOrEqual(6);
});

test("with retries off, a limit that the fan-out did not cause is final", async () => {
  const it = provider(() => LIMITED, { maxRetries: 0 });
  expect(await settle(it.turn())).toMatchObject([{ kind: "crashed" }]);
  expect(it.requests).toHaveLength(1);
});

test.each([FULL, { message: "429 Request too large" }])("a request alone shrinks at once on %j", async (failure) => {
  const it = provider(({ count }) => count === 0 && failure);
  expect(await settle(it.turn({ shrink: () => true }))).toEqual(["ok"]);
  expect(it.times()).toEqual([0, 10]);
});

test("a request that is too large and cannot shrink is not sent again, and stalls nobody", async () => {
  const it = provider(
    ({ count }) => count === 0 && { message: "429 Request too large", retryAfterMs: 9000, transient: true },
  );
  expect(await settle(it.turn())).toMatchObject([{ kind: "crashed" }]);
  await settle(it.turn());
  expect(it.times()).toEqual([0, 10]);
});

test("one request confirms an outage, which then fails the account's waiting children until it is forgotten", async () => {
  const it = provider(({ name }) => name.startsWith("p/") && BAD_KEY);
  const [fail, failOther] = [vi.fn(), vi.fn()];
  for (const signal of it.limits.outages.signalsOf(it.model("p/b"))) signal.addEventListener("abort", fail);
  for (const signal of it.limits.outages.signalsOf(it.model("q/a"))) signal.addEventListener("abort", failOther);
  const turns = it.turns(6);
  await vi.advanceTimersByTimeAsync(100);
  expect(fail).not.toHaveBeenCalled();
  expect(await settle([...turns, it.turn({ name: "p/b" })])).toEqual(
    Array(7).fill({ kind: "crashed", error: BAD_KEY.message, final: true }),
  );
  expect([it.requests.length, fail.mock.calls.length, failOther.mock.calls.length]).toEqual([7, 1, 0]);
  it.limits.outages.forget();
  await settle(it.turn());
  expect(it.requests).toHaveLength(9);
});

test("401s while a token rotates fail nobody", async () => {
  const it = provider(({ at }) => at < 200 && BAD_KEY);
  expect(await settle(it.turns(24))).toEqual(allOk(24));
});

test("when the child that tests an outage is cancelled, the others go on", async () => {
  const it = provider(({ at }) => at === 0 && BAD_KEY);
  const stop = new AbortController();
  const turns = [it.turn({ signal: stop.signal }), it.turn()];
  await vi.advanceTimersByTimeAsync(100);
  stop.abort("cancelled");
  expect(await settle(turns)).toEqual(["cancelled", "ok"]);
  expect(it.requests).toHaveLength(3);
});

test.each([DOWN, LIMITED])("nothing is sent after a cancel during the wait for %j", async (failure) => {
  const it = provider(() => failure);
  const stop = new AbortController();
  const turn = it.turn({ signal: stop.signal });
  await vi.advanceTimersByTimeAsync(100);
  stop.abort("cancelled");
  expect(await settle(turn)).toEqual(["cancelled"]);
  expect(it.requests).toHaveLength(1);
});

test("a budget that ran out during a pause stops the request, and holds no slot while it asks the user", async () => {
  const it = provider(({ count }) => count === 0 && LIMITED);
  const answer = Promise.withResolvers();
  let isSpent = false;
  const budget = { refusal: async () => (isSpent ? answer.promise : undefined), charge() {} };
  const asking = it.turn({ limits: { ...it.limits, budget } });
  await vi.advanceTimersByTimeAsync(100);
  isSpent = true;
  await vi.advanceTimersByTimeAsync(1000);
  expect(await settle(it.turn({ id: "other run" }))).toEqual(["ok"]);
  answer.resolve("The user said no.");
  expect(await settle(asking)).toMatchObject([{ kind: "aborted", limited: true }]);
  expect(it.requests.map(({ id }) => id)).toEqual([undefined, "other run"]);
});
