import { expect, test } from "vitest";
import { timeOutWhen } from "../support/deadline.ts";
import { ownFake } from "../support/fake-host.ts";
import { answerFirst, expectFanOutStopped, FAN_OUT } from "../support/fan-out.ts";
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
  expect(text).toMatch(/Children: 1 succeeded, 20 failed; 110 tokens, \$0.0020.$/);
  await expectFanOutStopped(it.world, () => it.pi.entries("codemode-runscope"));
});
