import { expect, test } from "vitest";
import { diligentChild, headlineJobs, prose } from "../../bench/bill/jobs.ts";
import { startBilling } from "../../bench/bill/server.ts";
import { startPi } from "../support/rpc.ts";
import { ownWorld } from "../support/suite.ts";
import { startTerminal } from "../support/terminal.ts";

const [QUESTIONS, AUDIT] = headlineJobs({ count: 8, textTokens: 6000, fileTokens: 1500, studied: 2 });

test.each([
  ["1.12", "anthropic"],
  ["0.73", "anthropic"],
  ["1.12", "openai-5.6"],
])("on Pi %s, by the rules of %s, shared text is paid for once", async (host, rules) => {
  const world = await ownWorld(host);
  for (const [path, text] of Object.entries(AUDIT.files)) world.write(path, text);
  const billing = await startBilling(world, rules, diligentChild);
  billing.firstTokenMs = 20;
  const pi = await startPi(world);

  const results = await pi.value(`(${QUESTIONS.code}).map(({ usage }) => usage.cacheReadTokens > 6000)`);
  expect(results.filter(Boolean)).toHaveLength(7);
  const received = billing.requests.splice(0).map(({ asked }) => asked);
  for (const text of received) expect(text.split("\n\nJOB")[0]).toBe(prose("text", 6000));

  // The default tools and the system prompt are long enough to be cached by themselves.
  await pi.value(`(${AUDIT.code}).length`);
  expect(billing.requests.filter(({ usage }) => usage.read < 1024)).toHaveLength(1);
});

const FAN_OUT = `(await Promise.all(Array.from({ length: 12 }, (_, n) => spawn({ prompt: "n" + n, text: true })))).filter((r) => r.ok).length`;

async function dearWorld(host) {
  const world = await ownWorld(host);
  world.config({ maxConcurrency: 1 });
  world.model.child = () => ({ text: "done", usage: { input: 100_000, output: 0 } });
  return world;
}

test.each(["1.12", "0.73"])("on Pi %s the user names an amount, and later stops", async (host) => {
  const world = await dearWorld(host);
  const terminal = await startTerminal(world, [], { columns: 80, rows: 24, ready: "main" });
  const { child } = world.model;
  world.model.child = ({ prompt }) => (prompt === "n0" ? terminal.see("11 queued").then(child) : child());
  const screen = await terminal.ask(`=${FAN_OUT}`, "Likely total: about $12.00");
  expect(screen).toMatch(/→ Stop.*\n.*up to \$5.00.*\n.*up to \$15.00/);
  await terminal.press(["Down", "Down", "Down", "Enter"], "what total");
  await terminal.ask("2", "Type a number above");
  await terminal.ask("$7", "have reached $7.00");
  await terminal.press(["Escape"], "You chose to stop spending at $7.00");
  expect(world.model.requests).toHaveLength(7);
});

test("in print mode the run stops at askAboveUsd", async () => {
  const world = await dearWorld("1.12");
  await world.print(`CALL ${JSON.stringify([{ name: "codemode", args: { code: FAN_OUT } }])}`);
  expect(world.model.requests).toHaveLength(5);
  expect(world.model.parentRequests.at(-1).last.text).toMatch(/askAboveUsd.*ask the user/);
});
