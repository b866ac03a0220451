import * as fc from "fast-check";
import { expect, test } from "vitest";
import { NEVER } from "../support/model.ts";
import { startPi } from "../support/rpc.ts";
import { ownWorld } from "../support/suite.ts";
import { HOSTS, list, readLines, until } from "../support/world.ts";

const each = (prompts, options = "") =>
  `await Promise.all(${JSON.stringify(prompts)}.map((prompt) => spawn({ prompt, text: true, ${options} })))`;

test.each(HOSTS)("on Pi %s, a run whose journal cannot be written says that it cannot be resumed", async (host) => {
  const world = await ownWorld(host);
  world.agentFile("codemode/runs", "a file where a folder should be");
  const { text, isError } = await (await startPi(world)).run(`(${each(["a"])})[0].text`);
  expect([isError, text]).toEqual([false, expect.stringMatching(/^echo: a[\s\S]*cannot be resumed/)]);
});

test("a run that is still going is not resumed", async () => {
  const world = await ownWorld();
  world.model.child = () => NEVER;
  void Promise.allSettled([(await startPi(world)).run(each(["a"]))]);
  await until(() => world.model.open === 1);
  const { text } = await (await startPi(world)).run(undefined, { resume: world.runIds()[0] });
  expect(text).toContain("still going");
});

test.each(HOSTS)("after SIGKILL at random moments, Pi %s repeats no journalled child", async (host) => {
  const world = await ownWorld(host);
  const code = `const { outcomes } = await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "a", foreach: [...Array(60).keys()] },
    { id: "b", foreach: { from: "a", pick: (o) => o.items.map((i) => i.output) }, prompt: "b" }] }); JSON.parse(outcomes.b.output)`;
  const journalled = new Set();
  let resume;
  for (const [after, lagMs] of await fc.sample(fc.tuple(fc.integer({ min: 1, max: 20 }), fc.nat(8)), {
    seed: 7,
    numRuns: 5,
  })) {
    const pi = await startPi(world);
    const known = world.runIds();
    let asked = 0;
    const killed = Promise.withResolvers();
    world.model.child = ({ prompt }) => {
      if (++asked === after) setTimeout(() => killed.resolve(pi.kill()), lagMs);
      return asked > after + 3 ? NEVER : { text: `echo: ${prompt}`, delayMs: asked % 7 };
    };
    await Promise.allSettled([pi.run(resume ? undefined : code, { resume }), killed.promise]);
    expect(world.model.requests.splice(0).filter(({ prompt }) => journalled.has(`echo: ${prompt}`))).toEqual([]);
    resume = world.runIds().find((id) => !known.includes(id));
    if (list(world.runFile(resume, ".")).includes("journal.jsonl"))
      for (const { result } of readLines(world.runFile(resume, "journal.jsonl")))
        if (result) journalled.add(result.text);
  }
  world.model.reset();
  const outputs = await (await startPi(world)).value(undefined, { resume });
  expect(outputs).toEqual(Array.from({ length: 60 }, (_, n) => `echo: b\n\necho: a\n\n${n}`));
  expect(journalled.size).toBeGreaterThan(10);
  // An answer that is on disk is not asked for again, even if the process died before it was journalled.
  expect(world.model.requests.filter(({ prompt }) => journalled.has(`echo: ${prompt}`))).toEqual([]);
  expect(world.model.requests.length).toBeLessThanOrEqual(120 - journalled.size);
});
