// The guest's entry inside QuickJS: it adds what that engine lacks, then takes messages from its thread.
import type { Start, ToGuest } from "../../engine/protocol.ts";
import { loadWorkflowScript } from "../claude-workflow/layer.ts";
import { connect } from "../host-calls.ts";
import { consoleExtras, consoleMethods } from "../output.ts";
import { fail, handled, type Main, paused, receive, rejected, stalled, start } from "../program.ts";
import type { Scope } from "../scope.ts";
import { abortGlobals } from "./abort-polyfill.ts";
import { followScopes, leaveScope, runIn, scopes } from "./async-scope.ts";

interface Native {
  send(json: string): void;
  ask(json: string): string;
  /** Runs the script that was built from a file of src/guest/libraries, and returns its exports. */
  load(library: string): Record<string, unknown>;
  evaluate(script: string): Main;
  /** Asks the thread for a `timer` message after `ms`. A negative delay cancels the request. */
  timer(id: number, ms: number): void;
}

interface Timer {
  run(): void;
  scope: Scope | undefined;
  repeatMs?: number;
}

const { parse } = JSON;

/** The globals that each library provides. */
const LIBRARIES = {
  url: ["URL", "URLSearchParams"],
  encoding: ["TextEncoder", "TextDecoder"],
  clone: ["structuredClone"],
};

/** A library is loaded when one of its globals is first read, so that other snippets do not pay for it. */
function offerLibrary(names: string[], load: () => Record<string, unknown>): void {
  const values: Record<string, unknown> = {};
  let loading = false;
  for (const name of names) {
    const get = (): unknown => {
      // While it loads, a library looks for a built-in version of itself, and must find none.
      if (!(name in values) && !loading) {
        loading = true;
        try {
          Object.assign(values, { ...load(), ...values });
        } finally {
          loading = false;
        }
      }
      return values[name];
    };
    Object.defineProperty(globalThis, name, {
      get,
      set: (value) => Reflect.set(values, name, value),
      configurable: true,
    });
  }
}

export function boot(native: Native): object {
  const timers = new Map<number, Timer>();
  let lastTimer = 0;

  const schedule = (run: () => void, ms: unknown, repeatMs?: number): number => {
    timers.set(++lastTimer, { run, repeatMs, scope: scopes.current() });
    native.timer(lastTimer, Math.max(0, Number(ms) || 0));
    return lastTimer;
  };
  const clear = (id: number): void => {
    if (timers.delete(id)) native.timer(id, -1);
  };
  const fire = (id: number): void => {
    const timer = timers.get(id);
    if (!timer) return;
    if (timer.repeatMs === undefined) timers.delete(id);
    else native.timer(id, timer.repeatMs);
    runIn(timer.scope, timer.run);
  };

  const loadMain = ({ program, workflowScript }: Start): Main => {
    const { script } = program as { script: string };
    return workflowScript ? loadWorkflowScript(script, workflowScript.args, native.evaluate) : native.evaluate(script);
  };

  followScopes();
  for (const [library, names] of Object.entries(LIBRARIES)) offerLibrary(names, () => native.load(library));
  type Callback = (...args: unknown[]) => void;
  Object.assign(globalThis, abortGlobals, {
    console: { ...consoleMethods, ...consoleExtras() },
    setTimeout: (run: Callback, ms?: number, ...args: unknown[]) => schedule(() => run(...args), ms),
    setInterval: (run: Callback, ms?: number, ...args: unknown[]) =>
      schedule(() => run(...args), ms, Math.max(1, Number(ms) || 1)),
    clearTimeout: clear,
    clearInterval: clear,
  });

  connect({
    send: native.send,
    ask: native.ask,
    loadZod: () => native.load("zod").z,
    afterMicrotasks: (run) => void schedule(run, 0),
    scopes,
  });

  return {
    rejected,
    handled,
    fail,
    deliver(json: string): void {
      const message: ToGuest = parse(json);
      if (message.type === "timer") fire(message.id);
      else if (message.type !== "start") receive(message);
      else start(message, () => loadMain(message));
    },
    /** The thread calls this when no promise job is left. */
    drained(): void {
      leaveScope();
      paused();
      if (timers.size === 0) stalled();
    },
  };
}
