import { describe, expect, test } from "vitest";
import { sharedFake } from "../support/fake-host.ts";
import { ENGINES } from "../support/suite.ts";

describe.each(ENGINES)("a gate that waits for something from outside it, in the $engine engine", ({ on }) => {
  const it = sharedFake((world) => world.repository({ "a.txt": "one\n" }));
  const prompts = () => it.model.requests.map(({ prompt }) => prompt);

  /** The promise from `rubric()` is settled by a heartbeat that was started outside any stage. */
  const RUBRIC = `let reached;
    const heartbeat = setInterval(() => reached?.(), 5);
    const rubric = () => new Promise((done) => { reached = done });`;

  test("starts no judge after its workflow was cancelled", async () => {
    const code = `${RUBRIC} const stop = new AbortController(), judged = Promise.withResolvers();
      const gate = async () => { stop.abort(); await rubric(); judged.resolve(spawn({ prompt: "judge", text: true })); return true };
      await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "draft", gate }] }, { signal: stop.signal });
      await judged.promise`;
    expect(await it.pi.value(on(code))).toMatchObject({ ok: false, kind: "aborted" });
    expect(prompts()).toEqual(["draft"]);
  });

  test("does not replay an old approval for a new build", async () => {
    const code = (task) => `${RUBRIC}
      const gate = async () => { await rubric(); clearInterval(heartbeat); return (await spawn({ prompt: "judge", text: true })).text === "good" || { revise: "no" } };
      (await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "${task}", sharesTree: true, maxGateAttempts: 1, gate }] })).ok`;
    it.model.child = () => "good";
    expect(await it.pi.value(on(code("build")))).toBe(true);
    it.model.child = () => "broken";
    expect(await it.pi.value(on(code("build again")), { resume: it.pi.lastRunId })).toBe(false);
    expect(prompts()).toEqual(["build", "judge", "build again", "judge"]);
  });

  test("spawns inside its sharesTree stage while a heartbeat runs", async () => {
    const code = `${RUBRIC}
      const gate = async () => { await rubric(); return (await spawn({ prompt: "judge", text: true })).ok };
      (await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "build", sharesTree: true, gate }] })).ok`;
    expect(await it.pi.value(on(code), { timeoutMs: 15_000 })).toBe(true);
    expect(prompts()).toEqual(["build", "judge"]);
  });

  test("gets the answer of a spawn that was made outside its sharesTree stage", async () => {
    const code = `const wanted = Promise.withResolvers();
      const verdict = wanted.promise.then(() => spawn({ prompt: "judge", text: true }));
      const gate = async () => { wanted.resolve(); return (await verdict).ok };
      (await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "build", sharesTree: true, gate }] })).ok`;
    expect(await it.pi.value(on(code), { timeoutMs: 15_000 })).toBe(true);
    expect(prompts()).toEqual(["build", "judge"]);
    const { parentSpanId } = it.pi.entries("codemode-runscope").findLast(({ kind }) => kind === "spawn_start");
    expect(parentSpanId).toBeNull();
  });
});
