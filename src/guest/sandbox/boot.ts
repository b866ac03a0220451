// The guest's entry inside QuickJS: it adds what that engine lacks, then takes messages from its thread.
import type { ToGuest } from "../../engine/protocol.ts";
import { connect } from "../host-calls.ts";
import { consoleExtras, consoleMethods } from "../output.ts";
import { fail, handled, type Main, paused, receive, rejected, stalled, start } from "../program.ts";
import type { Scope } from "../scope.ts";
import { abortGlobals } from "./abort-polyfill.ts";

interface Native {
  send(json: string): void;
  ask(json: string): string;
  loadZod(): unknown;
  evaluate(script: string): Main;
  /** A negative delay cancels. */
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
  // All jobs that follow one reply or timer were caused by it, so one variable does what AsyncLocalStorage does.
  let scope: Scope | undefined;

  const schedule = (timer: Timer, ms: unknown): number => {
    timers.set(++lastTimer, timer);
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
    scope = timer.scope;
    timer.run();
  };

  type Callback = (...args: unknown[]) => void;
  Object.assign(globalThis, abortGlobals, {
    console: { ...consoleMethods, ...consoleExtras() },
    setTimeout: (run: Callback, ms?: number, ...args: unknown[]) => schedule({ run: () => run(...args), scope }, ms),
    setInterval: (run: Callback, ms?: number, ...args: unknown[]) =>
      schedule({ run: () => run(...args), scope, repeatMs: Math.max(1, Number(ms) || 1) }, ms),
    clearTimeout: clear,
    clearInterval: clear,
  });

  connect({
    send: native.send,
    ask: native.ask,
    loadZod: native.loadZod,
    afterMicrotasks: (run) => void schedule({ run, scope }, 0),
    scopes: {
      current: () => scope,
      enter: (inner, work) => new Promise<void>((run) => schedule({ run, scope: inner }, 0)).then(work),
      resume(next) {
        scope = next;
      },
    },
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
    /** Called once the job queue is empty. True if it has filled again. */
    drained(): boolean {
      paused();
      scope = undefined;
      return timers.size === 0 && stalled();
    },
  };
}
