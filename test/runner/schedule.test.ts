import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { sharedFake } from "../support/fake-host.ts";
import { checkSpans } from "../support/spans.ts";
import { ENGINES } from "../support/suite.ts";

const stage = fc.record({
  needs: fc.uniqueArray(fc.nat(6), { maxLength: 3 }),
  items: fc.option(fc.integer({ min: 0, max: 4 })),
  delayMs: fc.nat(4),
  fails: fc.nat(5).map((n) => n === 0),
  sharesTree: fc.nat(4).map((n) => n === 0),
  gated: fc.boolean(),
});
const graph = fc.record({
  stages: fc.array(stage, { minLength: 1, maxLength: 7 }),
  concurrency: fc.integer({ min: 1, max: 4 }),
  reversed: fc.boolean(),
});

describe.each(ENGINES)("random graphs in the $engine engine", ({ engine, on }) => {
  const it = sharedFake();

  test("keep order, exclusion and limits, and pair their spans", async () => {
    const check = async ({ stages: drawn, concurrency, reversed }) => {
      const stages = drawn.map((each, id) => ({ ...each, id, needs: each.needs.filter((need) => need < id) }));
      const open = new Set();
      const started = new Set();
      const violations = [];
      it.model.child = async ({ prompt }) => {
        const self = { ...stages[Number.parseInt(prompt, 10)] };
        const others = [...open];
        if (others.length > 0 && [self, ...others].some(({ sharesTree }) => sharesTree)) violations.push("shared tree");
        if (others.length >= concurrency) violations.push("concurrency");
        if (stages.some(({ id, needs }) => started.has(id) && needs.includes(self.id))) violations.push("late need");
        if (others.some(({ id }) => self.needs.includes(id))) violations.push("early start");
        started.add(self.id);
        open.add(self);
        await new Promise((resolve) => setTimeout(resolve, self.delayMs));
        open.delete(self);
        return self.fails ? { status: 400 } : "fine";
      };
      const specs = stages.map(
        ({
          id,
          needs,
          items,
          sharesTree,
          gated,
        }) => `{ id: "${id}", prompt: "${id} ", needs: ${JSON.stringify(needs.map(String))},
          sharesTree: ${sharesTree}, foreach: ${items === null ? null : `[...Array(${items}).keys()]`},
          gate: ${gated ? `async () => (await spawn({ prompt: "${id} critic", text: true })).ok` : null} }`,
      );
      const listed = reversed ? specs.reverse() : specs;
      const result = await it.pi.value(
        on(`await runWorkflow({ name: "w", concurrency: ${concurrency}, stages: [${listed}] })`),
      );

      const expected = [];
      for (const { needs, fails, items } of stages) {
        const own = fails && items !== 0 ? "crashed" : "ok";
        expected.push(needs.every((need) => expected[need] === "ok") ? own : "skipped");
      }
      expect(stages.map(({ id }) => result.outcomes[id].kind ?? "ok")).toEqual(expected);
      expect(result.ok).toBe(expected.every((kind) => kind === "ok"));
      expect([...started].filter((id) => expected[id] === "skipped")).toEqual([]);
      expect(violations).toEqual([]);
    };
    // The scheduler is the same code in both engines, and each run on Node has to start a thread.
    const numRuns = engine === "node" ? 15 : 50;
    await fc.assert(fc.asyncProperty(graph, check), { seed: 4, numRuns, endOnFailure: true });
    expect(checkSpans(it.pi.entries("codemode-runscope"))).toBeGreaterThan(10 * numRuns);
  });
});
