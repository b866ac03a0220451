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

/** A promise with its resolver, to hold a scripted answer back. */
export const latch = () => Promise.withResolvers();

export function isRunning(pid) {
  try {
    return !/\) Z /.test(process.getBuiltinModule("fs").readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
