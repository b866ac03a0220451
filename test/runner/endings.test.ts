import { expect, test } from "vitest";
import { timeOutWhen } from "../support/deadline.ts";
import { ownFake } from "../support/fake-host.ts";
import { answerFirst, expectFanOutStopped, FAN_OUT } from "../support/fan-out.ts";
import { NEVER } from "../support/model.ts";
import { until } from "../support/world.ts";

const WAIT = "while (!(await tools.ls({})).includes('go')) await new Promise((r) => setTimeout(r, 20));";

const timeOut = ({ pi, model }) => timeOutWhen(pi, `${FAN_OUT} await all`, () => model.open === 6);
const endWith =
  (last) =>
  async ({ pi, model, world }) => {
    const ended = pi.run(`${FAN_OUT} ${WAIT} ${last}`);
    await until(() => model.open === 6);
    world.write("go", "");
    return ended;
  };

test.each([
  ["a timeout", timeOut, /timed out[\s\S]*Finished: "first"[\s\S]*resume: "\w{10}"/],
  ["a throw", endWith('throw new Error("boom")'), /boom[\s\S]*Finished: "first"/],
  ["a return", endWith("return 1"), /so stopped: "0", "1".* and 12 more\. Use await/],
])("%s stops running children, and queued ones never start", async (_name, end, message) => {
  const it = await ownFake();
  it.model.child = answerFirst;
  const { text } = await end(it);
  expect(text).toMatch(message);
  expect(text).toMatch(/Children: 1 succeeded, 0 failed, 6 cancelled, 14 never started; 110 tokens, \$0.0020.$/);
  expect(text).not.toContain("aborted");
  await expectFanOutStopped(it.world, () => it.pi.entries("codemode-runscope"));
});

test("a cancelled workflow gives the reason once, and still tells of the child that had really failed", async () => {
  const { pi, model } = await ownFake();
  model.child = ({ prompt }) => (prompt === "bad" ? { status: 400 } : NEVER);
  const ended = pi.run(`await spawn({ prompt: "bad", text: true });
    await runWorkflow({ name: "w", stages: [{ id: "s", prompt: "do", foreach: [...Array(20).keys()] }] })`);
  await until(() => model.open === 6);
  await pi.abort();
  const { text } = await ended;
  expect(text).toContain("To go on from here, call codemode with resume");
  expect(text.match(/Cancelled by the user/g)).toHaveLength(1);
  expect(text).toMatch(/"s" was cut short[\s\S]*1 crashed \("bad"\).*\n.*1 failed, 6 cancelled, 14 never started;/);
});

test("a run whose journal cannot be written says that it cannot be resumed", async () => {
  const { world, pi } = await ownFake();
  world.agentFile("codemode/runs", "a file where a folder should be");
  const { text, isError } = await pi.run('(await spawn({ prompt: "a", text: true })).text');
  expect([isError, text]).toEqual([false, expect.stringMatching(/^echo: a[\s\S]*cannot be resumed/)]);
});
