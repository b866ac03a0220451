// A run to cut short: one child has finished, six are at work and fourteen are queued.
import { expect } from "vitest";
import { NEVER } from "./model.ts";
import { checkSpans } from "./spans.ts";
import { readJson, until } from "./world.ts";

export const FAN_OUT = `await spawn({ prompt: "first", text: true });
  const all = Promise.all(Array.from({ length: 20 }, (_, n) => spawn({ prompt: "hang " + n, text: true })));`;

export const answerFirst = ({ prompt }) => (prompt === "first" ? "done" : NEVER);

export async function expectFanOutStopped(world, readLedger, earlierRuns = []) {
  const hasEnded = (id) => !earlierRuns.includes(id) && readJson(world.runFile(id, "run.json")).endedAt;
  const id = await until(() => world.runIds().find(hasEnded));
  await until(() => world.model.open === 0);
  expect(world.model.requests).toHaveLength(7);
  expect(checkSpans(readLedger())).toBe(42);
  expect([2, 21].map((n) => world.childRecord(`${id}-${n}`).status)).toEqual(["aborted", "aborted"]);
}
