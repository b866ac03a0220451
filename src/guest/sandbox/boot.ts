// The guest's entry inside QuickJS: it adds what that engine lacks, then takes messages from its thread.
import type { ToGuest } from "../../engine/protocol.ts";
import { connect } from "../host-calls.ts";
import { consoleExtras, consoleMethods } from "../output.ts";
import { fail, handled, type Main, paused, receive, rejected, stalled, start } from "../program.ts";
import type { Scope } from "../scope.ts";
import { abortGlobals } from "./abort-polyfill.ts";
import { followScopes, leaveScope, runIn, scopes } from "./async-scope.ts";

interface Native {
  send(json: string): void;
  ask(json: string): string;
  loadZod(): unknown;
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

  followScopes();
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
    loadZod: native.loadZod,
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
      else start(message, () => native.evaluate((message.program as { script: string }).script));
    },
    /** The thread calls this when no promise job is left. It returns true if there are new jobs to run. */
    drained(): boolean {
      leaveScope();
      paused();
      return timers.size === 0 && stalled();
    },
  };
}
