// The Node engine's thread: the guest on V8, with all of Node in reach.
import { AsyncLocalStorage } from "node:async_hooks";
import { createRequire, isBuiltin } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { runInThisContext } from "node:vm";
import { IMPORT_HELPER, RUN_MARK } from "../../engine/channel.ts";
import { PROGRAM_FILE, type Start, type ToGuest } from "../../engine/protocol.ts";
import { SCOPE_HELPER, type ScopeHelper } from "../../engine/scope-helper.ts";
import { connect } from "../host-calls.ts";
import { fail, handled, type Main, mayStall, paused, receive, rejected, stalled, start } from "../program.ts";
import type { Scope } from "../scope.ts";
import { ask, builtFile, data, port, send } from "../thread-port.ts";
import { captureOutput } from "./output.ts";
import { useDirectory } from "./paths.ts";
import { cleanUp, rememberState, trackTimers } from "./reset.ts";
import { trackSubprocesses } from "./subprocess.ts";

const { setImmediate } = globalThis;
const scopes = new AsyncLocalStorage<Scope>();
let zod: unknown;

let reviewing = false;

/**
 * With no call in flight, the port must not keep the thread alive. Node then emits `beforeExit` if the snippet waits
 * for a promise that nothing can settle.
 */
function reviewSoon(): void {
  if (reviewing) return;
  reviewing = true;
  setImmediate(() => {
    reviewing = false;
    paused();
    if (mayStall()) port.unref();
    else port.ref();
  });
}

connect({
  ask,
  send(json) {
    port.ref();
    send(json);
    reviewSoon();
  },
  loadZod() {
    zod ??= runInThisContext(new TextDecoder().decode(builtFile("zod.js"))).z;
    return zod;
  },
  afterMicrotasks: (work) => void setImmediate(work),
  scopes: {
    current: () => scopes.getStore(),
    enter: async (scope, work) => scopes.run(scope, work),
  },
});

function moduleGlobals(directory: string): object {
  const require = createRequire(join(directory, "snippet.js"));
  const locate = (name: string): string =>
    isBuiltin(name) || /^\w{2,}:/.test(name) ? name : pathToFileURL(require.resolve(name)).href;
  return {
    require,
    [IMPORT_HELPER]: async (name: unknown, options?: ImportCallOptions) => import(locate(String(name)), options),
  };
}

async function loadMain({ program }: Start): Promise<Main> {
  if ("script" in program) return runInThisContext(program.script, { filename: PROGRAM_FILE });
  return (await import(program.moduleUrl)).default;
}

// A snippet that the sandbox could run is compiled for it, but here AsyncLocalStorage does the helper's work.
const same = (value: unknown): unknown => value;
Object.defineProperty(globalThis, SCOPE_HELPER, {
  value: { wait: same, iterate: same, adopt: same } satisfies ScopeHelper,
});

Error.stackTraceLimit = 30;
captureOutput();
trackTimers();
trackSubprocesses();
process.on("uncaughtException", fail);
process.on("rejectionHandled", handled);
process.on("unhandledRejection", (reason, promise) => {
  rejected(promise, reason);
  reviewSoon();
});
process.on("beforeExit", () => {
  stalled();
  reviewSoon();
});
process.exit = (code): never => {
  const error = new Error(`The snippet called process.exit(${code ?? ""}). Return a value or call exit() instead.`);
  fail(error);
  throw error;
};

port.on("message", (json: string) => {
  const message: ToGuest = JSON.parse(json);
  if (message.type === "start") {
    if (data.kind === "console") rememberState();
    process.env[RUN_MARK] = message.runId;
    useDirectory(message.cwd);
    Object.assign(globalThis, moduleGlobals(message.directory));
    start(message, () => loadMain(message));
  } else receive(message);
  if (message.type === "stop") void cleanUp().then((reusable) => send(JSON.stringify({ type: "stopped", reusable })));
  reviewSoon();
});
