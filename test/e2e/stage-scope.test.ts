import { describe, expect, test } from "vitest";
import { ENGINES, sharedPi } from "../support/suite.ts";
import { HOSTS } from "../support/world.ts";

describe.each(ENGINES)("a gate that waits for something from outside it, in the $engine engine", ({ on }) => {
  const it = sharedPi(HOSTS[0], (world) => world.repository({ "a.txt": "one\n" }));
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
});
