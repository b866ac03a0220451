import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { NEVER } from "../support/model.ts";
import { startPi } from "../support/rpc.ts";
import { sharedPi } from "../support/suite.ts";
import { HOSTS, list, readLines, until } from "../support/world.ts";

const each = (prompts, options = "") =>
  `await Promise.all(${JSON.stringify(prompts)}.map((prompt) => spawn({ prompt, text: true, ${options} })))`;

describe.each(HOSTS)("on Pi %s", (host) => {
  const it = sharedPi(host);

  test("/cx --resume reads the snippet's file as it is now", async () => {
    const file = (end) => it.world.agentFile("snippets/job.ts", `const rs = ${each(["{{1}}"])};\n${end}`);
    file("rs[0].txet.length");
    expect(await it.pi.command("/cx job a")).toContain("TypeError");
    file("rs[0].text");
    expect([await it.pi.command("/cx --resume"), it.model.requests.length]).toEqual([
      expect.stringMatching(/^echo: a\n.*1 replayed/),
      1,
    ]);
  });

  test("a child starts from the parent's conversation, without the call that started it", async () => {
    await it.pi.turn("The password is swordfish.");
    await it.pi.value('await spawn({ from: "parent", prompt: "What was it?", text: true })');
    expect(it.model.requests[0].messages.map(({ text }) => text.slice(0, 26))).toEqual([
      "The password is swordfish.",
      "done",
      expect.stringMatching(/^CALL/),
      "What was it?",
    ]);
  });

  test.each(["scripted/main", "claude/sonnet"])("files and a follow-up reach %s", async (model) => {
    it.world.write("a.txt", "one\ntwo");
    it.world.write(
      "dot.png",
      Buffer.from(
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
        "base64",
      ),
    );
    it.model.child = ({ turn }) => (turn === 0 ? { answer: { value: 1 } } : "more");
    const code = `const first = await spawn({ model: "${model}", prompt: "p", files: ["a.txt", "dot.png"], outputSchema: z.int() });
      [(await spawn({ from: first, prompt: "why?", text: true })).text]`;
    expect(await it.pi.value(code)).toEqual(["more"]);
    const { prompt, body, results } = it.model.requests[1];
    expect([prompt, results]).toEqual([expect.stringMatching(/1\tone\n2\ttwo[\s\S]*dot.png/), ["Recorded."]]);
    expect(JSON.stringify(body)).toContain("iVBORw0KGg");
  });

  test("after a trim, the next request still has room for an answer", async () => {
    it.world.write("big.txt", "word ".repeat(2000));
    it.model.child = ({ turn, bytes }) =>
      turn < 8
        ? {
            calls: [{ name: "read", args: { path: "big.txt", limit: turn + 1 } }],
            usage: { input: Math.round(bytes / 3.5), output: 10 },
          }
        : "done";
    const { ok, dropped } = await it.pi.value(
      'await spawn({ prompt: "p", text: true, model: "scripted/local", tools: ["read"] })',
    );
    expect([ok, dropped.seen > 0]).toEqual([true, true]);
    expect(it.model.requests.map(({ body }) => body.max_completion_tokens ?? body.max_tokens)).not.toContain(1);
  });

  // The journal is the same on both releases, and the next test kills each.
  test.runIf(host === "1.12")("after SIGKILL at random moments, no journalled child is repeated", async () => {
    const { world } = it;
    const code = `const { outcomes } = await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "a", foreach: [...Array(60).keys()] },
    { id: "b", foreach: { from: "a", pick: (o) => o.items.map((i) => i.output) }, prompt: "b" }] }); JSON.parse(outcomes.b.output)`;
    const journalled = new Set();
    let resume;
    for (const [after, lagMs] of await fc.sample(fc.tuple(fc.integer({ min: 8, max: 20 }), fc.nat(8)), {
      seed: 7,
      numRuns: 3,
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
    const outputs = await it.pi.value(undefined, { resume });
    expect(outputs).toEqual(Array.from({ length: 60 }, (_, n) => `echo: b\n\necho: a\n\n${n}`));
    expect(journalled.size).toBeGreaterThan(10);
    // An answer that is on disk is not asked for again, even if the process died before it was journalled.
    expect(world.model.requests.filter(({ prompt }) => journalled.has(`echo: ${prompt}`))).toEqual([]);
    expect(world.model.requests.length).toBeLessThanOrEqual(120 - journalled.size);
  });

  test("a builder is not resumed while it is going, and after SIGKILL it goes on from its last turn", async () => {
    const pi = await startPi(it.world);
    const build =
      (stopAt) =>
      ({ turn }) =>
        turn === stopAt
          ? NEVER
          : turn < 5
            ? { calls: [{ name: "bash", args: { command: `echo ${turn} >> log` } }] }
            : "built";
    it.model.child = build(4);
    const known = it.world.runIds();
    void Promise.allSettled([pi.run('await spawn({ prompt: "p", text: true, tools: ["bash"] })')]);
    await until(() => it.model.requests.length === 5);
    const resume = it.world.runIds().find((id) => !known.includes(id));
    expect((await it.pi.run(undefined, { resume })).text).toContain("still going");
    await pi.kill();
    it.model.child = build();
    await it.pi.value(undefined, { resume });
    expect([it.model.requests.slice(5).map(({ turn }) => turn), it.world.read("log")]).toEqual([
      [4, 5],
      "0\n1\n2\n3\n4\n",
    ]);
  });
});
