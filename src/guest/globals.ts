import { remember } from "../base/objects.ts";
import type { Start } from "../engine/protocol.ts";
import { ask, call, engine } from "./host-calls.ts";
import { merge } from "./merge.ts";
import { image, log, text } from "./output.ts";
import { spawn } from "./spawn.ts";
import { load, store } from "./store.ts";
import { createTools, hostMethods } from "./tools.ts";
import { runWorkflow } from "./workflow/workflow.ts";

/** The console's values, by the run that made them. They live as long as its thread. */
export const liveValues = new Map<string, unknown>();

function define(name: string, value: unknown): void {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}

/** Most snippets never touch these, and each costs a trip to the host or a large script. */
function defineLazy(name: string, make: () => unknown): void {
  Object.defineProperty(globalThis, name, {
    configurable: true,
    set: (value) => define(name, value),
    get() {
      const value = make();
      define(name, value);
      return value;
    },
  });
}

export function installGlobals({ args, stdin = "", bindings = {} }: Start, exit: () => never): void {
  const ready = {
    spawn,
    runWorkflow,
    merge,
    glob: (pattern: unknown) => call("glob", pattern),
    gitDiff: (options?: object) => call("gitDiff", options),
    log,
    text,
    image,
    exit,
    store,
    load,
    args,
    stdin,
    ...hostMethods("discover", ["api", "searchTools", "describeTool", "describeNamespace"]),
    models: hostMethods("models", [
      "getModelsOfType",
      "getAvailableOfType",
      "getModelOfType",
      "classify",
      "generateImages",
    ]),
    fleet: hostMethods("fleet", ["list", "get", "wait", "cancel"]),
  };
  for (const [name, value] of Object.entries(ready)) define(name, value);
  defineLazy("tools", createTools);
  defineLazy("ALL_TOOLS", () => ask("allTools"));
  defineLazy("z", () => engine.loadZod());
  for (const [name, runId] of Object.entries(bindings)) {
    defineLazy(name, () => remember(liveValues, runId, () => ask("binding", runId)));
  }
}
