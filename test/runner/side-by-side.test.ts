import { describe, expect, test } from "vitest";
import { ownFake } from "../support/fake-host.ts";
import { checkSpans } from "../support/spans.ts";
import { ENGINES, latch } from "../support/suite.ts";
import { until } from "../support/world.ts";

const fanOut = (name, count) =>
  `(await Promise.all(Array.from({ length: ${count} }, () => spawn({ prompt: "${name}", text: true })))).filter((r) => r.ok).length`;
const edit = (name) =>
  `(await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "${name}", sharesTree: true }] })).ok`;

/** Each child waits for its answer until the test gives it. */
async function begin() {
  const { pi, model, world } = await ownFake();
  const held = [];
  model.child = ({ prompt }) => {
    held.push({ prompt, ...latch() });
    return held.at(-1).promise;
  };
  return {
    pi,
    model,
    world,
    working: () =>
      held
        .map(({ prompt }) => prompt)
        .sort()
        .join(""),
    answer: (name) =>
      held
        .splice(
          held.findIndex(({ prompt }) => prompt === name),
          1,
        )[0]
        .resolve("fine"),
    answerAll() {
      model.child = () => "fine";
      for (const { resolve } of held.splice(0)) resolve("fine");
    },
  };
}

const valuesOf = async (...runs) =>
  (await Promise.all(runs.map(({ done }) => done))).map(({ json }) => JSON.parse(json));

describe.each(ENGINES)("two runs in the $engine engine", ({ on }) => {
  test("take turns until the first detaches, and then share the slots evenly", async () => {
    const { pi, model, working, answer, answerAll } = await begin();
    const [first, second] = ["a", "b"].map((name) => pi.start(on(fanOut(name, 20))));
    await until(() => working() === "aaaaaa");
    expect(second.state.run.status).toBe("queued");
    first.detach();
    await until(() => second.state.children.length === 20);
    for (const [finished, then] of [
      ["a", "aaaaab"],
      ["a", "aaaabb"],
      ["a", "aaabbb"],
      ["a", "aaabbb"],
      ["b", "aaabbb"],
    ]) {
      answer(finished);
      await until(() => working().length === 6);
      expect(working()).toBe(then);
    }
    answerAll();
    expect(await valuesOf(first, second)).toEqual([20, 20]);
    expect([model.peak, checkSpans(pi.entries("codemode-runscope"))]).toEqual([6, 80]);
  });

  test("share the lock on the tree", async () => {
    const { pi, model, world, working, answer } = await begin();
    world.repository({ "a.txt": "one\n" });
    const runs = [];
    for (const code of [fanOut("a", 1), edit("b"), fanOut("c", 1)]) {
      const run = pi.start(on(code));
      runs.push(run);
      await until(() => run.state.children.length + run.state.run.stages.length > 0);
      run.detach();
    }
    for (let left = 3; left > 0; left--) answer((await until(working))[0]);
    expect(await valuesOf(...runs)).toEqual([1, true, 1]);
    expect([model.peak, model.requests.map(({ prompt }) => prompt)]).toEqual([1, ["a", "b", "c"]]);
  });

  test("are cancelled apart, and the cancelled one frees the tree", async () => {
    const { pi, world, working, answerAll } = await begin();
    world.repository({ "a.txt": "one\n" });
    const [editor, reader] = [edit("a"), fanOut("b", 2)].map((code) => pi.start(on(code)));
    await until(() => working() === "a");
    editor.detach();
    await until(() => reader.state.children.length === 2);
    expect(working()).toBe("a");
    editor.cancel();
    expect((await editor.done).run.status).toBe("aborted");
    answerAll();
    expect(await valuesOf(reader)).toEqual([2]);
  });
});
