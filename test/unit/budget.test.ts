import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { Slots } from "../../src/base/slots.ts";
import { readAmount } from "../../src/budget/amounts.ts";
import { Budgets } from "../../src/budget/budgets.ts";
import { configSchema } from "../../src/config/settings.ts";
import { askToSpend, liveSelector } from "../../src/pi/spend-question.ts";
import { noUsage } from "../../src/snippet-api/usage.ts";
import { RunState } from "../../src/state/run-state.ts";
import { drawn, useTheme } from "../support/drawing.ts";
import { ownFake } from "../support/fake-host.ts";
import { latch } from "../support/suite.ts";
import { until } from "../support/world.ts";

afterEach(() => vi.unstubAllEnvs());

const fanOut = (count, name = "a") =>
  `(await Promise.all(Array.from({ length: ${count} }, (_, n) => spawn({ prompt: "${name}" + n, text: true })))).filter((r) => r.ok).length`;

/** Children cost a dollar each and go one at a time. `answers` are the user's, in turn. */
async function setUp(config, ...answers) {
  const it = await ownFake();
  it.world.config({ maxConcurrency: 1, ...config });
  it.model.child = () => ({ text: "done", usage: { input: 100_000, output: 0 } });
  it.asked = [];
  it.pi.askToSpend = (question) => {
    it.asked.push({ ...question });
    return answers.shift();
  };
  return it;
}

test("a forecast asks long before the money is spent, and the run goes on up to the answer", async () => {
  const { pi, model, asked } = await setUp({}, { upTo: 8 }, { upTo: 30 });
  const { child } = model;
  model.child = () => until(() => [...pi.session.runs][0].state.children.length === 20).then(child);
  expect(await pi.value(fanOut(20))).toBe(20);
  expect(asked).toHaveLength(2);
  expect(asked[0].spent).toBeLessThan(5);
  expect(asked[0].text).toMatch(
    /likely to pass \$5.00.*\nSpent: \$\d.00\nLeft: 1\d subagents\nLikely total: about \$20.00/,
  );
  expect(asked[0].offers).toEqual([5, 24]);
  expect(asked[1].text).toContain("have reached $8.00");
});

test("one dear child, which wrote the shared text, does not bring a question", async () => {
  const { pi, model, asked } = await setUp({});
  model.child = ({ prompt }) => ({ text: "done", usage: { input: prompt === "a0" ? 100_000 : 8000, output: 0 } });
  expect(await pi.value(fanOut(30))).toBe(30);
  expect(asked).toEqual([]);
});

test("a stop keeps the work, and holds for the model's next run until the user speaks", async () => {
  const { pi, model, asked } = await setUp({}, "stop");
  const { text, details } = await pi.run(fanOut(7));
  const paid = model.requests.length;
  expect(paid).toBe(asked[0].spent);
  expect(text).toMatch(/The user chose to stop.*askAboveUsd.*ask the user/);
  expect(details.limited).toBe(true);
  expect(await pi.value(undefined, { resume: details.runId })).toBe(paid);
  pi.session.budgets.renew();
  expect(await pi.value(undefined, { resume: details.runId })).toBe(7);
  expect([model.requests.length, asked.length]).toEqual([7, 1]);
});

test("with nobody to ask, the run stops at the amount really spent and names the settings", async () => {
  const { pi, model } = await setUp({});
  const { text } = await pi.run(fanOut(20));
  expect(model.requests).toHaveLength(5);
  expect(text).toMatch(/askAboveUsd \(\$5.00\).*ask the user.*maxCostUsd.*CODEMODE_MAX_COST_USD/);
});

test("a question that cannot be shown counts as nobody to ask", async () => {
  const { pi } = await setUp({});
  pi.askToSpend = () => Promise.reject(new Error("no screen"));
  expect((await pi.run(fanOut(9))).text).toMatch(/could not be asked.*no screen[\s\S]*5 succeeded/);
});

test("one long child is stopped between its turns", async () => {
  const { pi, model, asked } = await setUp({}, "stop");
  model.child = ({ turn }) => ({ calls: [{ name: "ls", args: { turn } }], usage: { input: 100_000, output: 0 } });
  expect(await pi.value(fanOut(1))).toBe(0);
  expect(model.requests).toHaveLength(5);
  expect(asked[0].text).toContain("Likely total: not known yet");
});

test.each([{ maxCostUsd: 7 }, { maxSpawns: 7, askAboveUsd: 100 }, { maxTokens: 700_000, askAboveUsd: 100 }])(
  "the model's runs share %j without a question, and the user's run has its own",
  async (config) => {
    const { pi, asked } = await setUp(config);
    expect(await pi.value(fanOut(4))).toBe(4);
    const { text } = await pi.run(fanOut(9, "b"));
    expect(text).toMatch(new RegExp(`${Object.keys(config)[0]}.*ask the user[\\s\\S]*3 succeeded`));
    expect(await pi.value(fanOut(9, "c"), { entry: "console" })).toBe(7);
    expect(asked).toEqual([]);
  },
);

test("CODEMODE_MAX_COST_USD wins over the file, and a bad value stops the run", async () => {
  const { pi, model } = await setUp({ maxCostUsd: 2 });
  vi.stubEnv("CODEMODE_MAX_COST_USD", "6");
  expect((await pi.run(fanOut(9))).text).toMatch(/raise it in CODEMODE_MAX_COST_USD[\s\S]*6 succeeded/);
  pi.session.budgets.renew();
  vi.stubEnv("CODEMODE_MAX_COST_USD", "6,50");
  expect((await pi.run(fanOut(9))).text).toContain('CODEMODE_MAX_COST_USD is "6,50"');
  expect(model.requests).toHaveLength(6);
});

test("a cancel ends a run that is asking, and a late answer spends nothing", async () => {
  const answer = latch();
  const { pi, model, asked } = await setUp({ maxConcurrency: 3 }, answer.promise);
  const run = pi.start(fanOut(20));
  await until(() => asked.length > 0 && model.open === 0);
  expect(run.state.run.asking).toBe(true);
  const paid = model.requests.length;
  run.cancel();
  answer.resolve({ upTo: 100 });
  expect((await run.done).run.status).toBe("aborted");
  expect(model.requests).toHaveLength(paid);
});

function twoRuns(config) {
  const budgets = new Budgets();
  const questions = [];
  const askToSpend = (question, signal) =>
    new Promise((answer) => questions.push({ ...question, live: question, signal, answer }));
  const open = () => {
    const state = new RunState({ entry: "tool", usage: noUsage(), counts: { queued: 0, running: 0 } });
    const budget = budgets.open(state, { ...configSchema.parse({}), ...config }, { askToSpend });
    return { budget, controller: new AbortController() };
  };
  return { questions, runs: [open(), open()] };
}

test("runs side by side share one question, which is withdrawn when the last of them is cancelled", async () => {
  const { questions, runs } = twoRuns();
  for (const { budget } of runs) budget.charge({ ...noUsage(), cost: 3 });
  const waits = runs.map(({ budget, controller }) => budget.refusal(controller.signal));
  for (const [index, { controller }] of runs.entries()) {
    expect(questions.map(({ signal }) => signal.aborted)).toEqual([false]);
    controller.abort(new Error("cancelled"));
    await expect(waits[index]).rejects.toThrow("cancelled");
  }
  expect(questions[0].signal.aborted).toBe(true);
});

test("the open question follows the spending, and offers no amount that has been passed", async () => {
  useTheme("dark");
  const { questions, runs } = twoRuns();
  const [{ budget, controller }] = runs;
  const spend = (cost) => budget.charge({ ...noUsage(), cost });
  spend(5);
  const waiting = budget.refusal(controller.signal);
  const dialog = liveSelector(questions[0].live, questions[0].answer);
  expect(drawn(dialog)).toMatch(/Spent: \$5.00[\s\S]*→ Stop/);
  dialog.handleInput("j");
  spend(2);
  expect(drawn(dialog)).toMatch(/Spent: \$7.00[\s\S]*→ Go on up to \$10.00/);
  spend(4);
  expect(drawn(dialog)).toMatch(/Spent: \$11.00[\s\S]*→ Stop.*\n +Go on up to \$22.00\n.*another/);
  dialog.handleInput("j");
  // An amount that is passed at the very moment of choosing it is no stop: the user is asked again.
  spend(12);
  dialog.handleInput("\n");
  await until(() => questions.length === 2);
  expect(questions[1]).toMatchObject({ text: expect.stringContaining("have reached $22.00"), offers: [46] });
  questions[1].answer({ upTo: 46 });
  expect(await waiting).toBeUndefined();
});

test("a model without prices asks at five million tokens, also under maxCostUsd", async () => {
  const { questions, runs } = twoRuns({ maxCostUsd: 50 });
  const [{ budget, controller }] = runs;
  const use = (tokens) => {
    budget.charge({ ...noUsage(), totalTokens: tokens, unpricedTokens: tokens });
    return budget.refusal(controller.signal);
  };
  expect(await use(4_999_999)).toBeUndefined();
  const waiting = use(1);
  expect(questions[0]).toMatchObject({ unit: "tokens", offers: [10_000_000] });
  expect(questions[0].text).toMatch(/^[^$]*cost unknown[^$]*$/);
  questions[0].answer(undefined);
  expect(await waiting).toContain("maxTokens");
});

test("a program that leaves the question unanswered for five minutes counts as nobody", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const select = (_title, _labels, { signal }) => new Promise((done) => signal.addEventListener("abort", () => done()));
  const ctx = { hasUI: true, mode: "rpc", ui: { select } };
  const question = { text: "Go on?", unit: "usd", spent: 5, offers: [10] };
  const answers = [];
  askToSpend({ dialogs: { screen: new Slots(1) } }, ctx, question, new AbortController().signal).then((answer) =>
    answers.push(answer),
  );
  await vi.advanceTimersByTimeAsync(299_000);
  expect(answers).toEqual([]);
  await vi.advanceTimersByTimeAsync(1000);
  expect(answers).toEqual([undefined]);
});

test("amounts are read as people type them, and never guessed", () => {
  expect([" $12.50 ", "1,200", "20M", "500k tokens", ".5", "8 USD"].map(readAmount)).toEqual([
    12.5, 1200, 2e7, 5e5, 0.5, 8,
  ]);
  for (const typed of ["", "12,50", "-3", "1e9", "ten", "Infinity"]) expect(readAmount(typed)).toBeUndefined();
});
