import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers";

// The console's thread serves many runs. This file removes the timers, globals and environment variables that a run
// leaves behind, so that the next run sees only its result.

const { setTimeout, clearTimeout } = timers;
const started = new Set<NodeJS.Timeout>();
let globalsBefore = new Map<PropertyKey, PropertyDescriptor | undefined>();
let envBefore: NodeJS.ProcessEnv = {};
let resourcesBefore = 0;

export function trackTimers(): void {
  for (const name of ["setTimeout", "setInterval"] as const) {
    const tracked = new Proxy(timers[name], {
      apply(create, self, [run, ...rest]) {
        const once = function (this: unknown, ...args: unknown[]): void {
          started.delete(timer);
          Reflect.apply(run, this, args);
        };
        const callback = name === "setTimeout" && typeof run === "function" ? once : run;
        const timer: NodeJS.Timeout = Reflect.apply(create, self, [callback, ...rest]);
        started.add(timer);
        return timer;
      },
    });
    Object.assign(globalThis, { [name]: tracked });
  }
  // Node's own timeout does not keep the thread alive, so a snippet that waits for it would be reported as stuck.
  AbortSignal.timeout = (ms) => {
    const controller = new AbortController();
    globalThis.setTimeout(() => controller.abort(new DOMException("The operation timed out", "TimeoutError")), ms);
    return controller.signal;
  };
  syncBuiltinESMExports();
}

function countResources(): number {
  return process.getActiveResourcesInfo().filter((kind) => kind !== "MessagePort" && kind !== "Immediate").length;
}

/** Notes what `cleanUp` has to restore. Looking at each global makes Node load a hundred modules. */
export function rememberState(): void {
  const keys = Reflect.ownKeys(globalThis);
  globalsBefore = new Map(keys.map((key) => [key, Object.getOwnPropertyDescriptor(globalThis, key)]));
  envBefore = { ...process.env };
  resourcesBefore = countResources();
}

/** Returns false if something of the run is still at work, such as a server. The thread must then be replaced. */
export async function cleanUp(): Promise<boolean> {
  const clearTimers = (): void => {
    for (const timer of started) clearTimeout(timer);
    started.clear();
  };
  clearTimers();
  for (let waits = 0; countResources() > resourcesBefore; waits++) {
    if (waits === 20) return false;
    await new Promise((resolve) => setTimeout(resolve, 5));
    clearTimers();
    // The timer above counts as a resource until its callback has returned.
    await new Promise(timers.setImmediate);
  }
  // Globals under symbols stay, because Node keeps its own state there, such as the connections of `fetch`.
  for (const key of Object.getOwnPropertyNames(globalThis)) {
    if (!globalsBefore.has(key) && !Reflect.deleteProperty(globalThis, key)) return false;
  }
  for (const [key, descriptor] of globalsBefore) if (descriptor) Reflect.defineProperty(globalThis, key, descriptor);
  for (const key of Object.keys(process.env)) if (!(key in envBefore)) delete process.env[key];
  Object.assign(process.env, envBefore);
  return true;
}
