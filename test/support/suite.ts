import { afterAll, beforeAll, beforeEach, onTestFinished } from "vitest";
import { startPi } from "./rpc.ts";
import { createWorld } from "./world.ts";

/** A world that ends with the test. */
export async function ownWorld(host) {
  const world = await createWorld(host);
  onTestFinished(() => world.close());
  return world;
}

/** One Pi for a whole suite, which also shows that each run leaves it fit for the next. */
export function sharedPi(host, prepare = () => []) {
  const shared = {};
  beforeAll(async () => {
    shared.world = await createWorld(host);
    shared.model = shared.world.model;
    shared.pi = await startPi(shared.world, prepare(shared.world) ?? []);
  });
  beforeEach(() => {
    shared.model.reset();
    shared.world.config({});
  });
  afterAll(() => shared.world.close());
  return shared;
}

/** Touching `process` sends a model's snippet to Node. On the first line, it shifts no line number. */
export const ENGINES = [
  { engine: "sandbox", on: (code) => code },
  { engine: "node", on: (code) => `process.pid; ${code}` },
];

export const NEVER = new Promise(() => {});

/** A promise with its resolver, to hold a scripted answer back. */
export const latch = () => Promise.withResolvers();

export function isRunning(pid) {
  try {
    return !/\) Z /.test(process.getBuiltinModule("fs").readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

/** Throws unless each span starts once and ends once, in that order. */
export function checkSpans(ledger) {
  const open = new Set();
  for (const { kind, runId, spanId } of ledger) {
    const key = `${kind.split("_")[0]} ${runId} ${spanId}`;
    if (kind.endsWith("_start") && open.size === open.add(key).size) throw new Error(`${key} started twice`);
    if (kind.endsWith("_end") && !open.delete(key)) throw new Error(`${key} ended without a start`);
  }
  if (open.size > 0) throw new Error(`never ended: ${[...open].join(", ")}`);
  return ledger.length;
}
