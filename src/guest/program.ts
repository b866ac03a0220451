import type { Start, Thrown, ToGuest } from "../engine/protocol.ts";
import { takeUncheckedCommands } from "./command-result.ts";
import { installGlobals, liveValues } from "./globals.ts";
import { callsInFlight, engine, isCallError, isOpen, setOpen, settle, tell } from "./host-calls.ts";
import { describeThrown, jsonForm } from "./json-form.ts";
import { hasPrinted, resetOutput } from "./output.ts";
import { resetScopes, treeHolders } from "./scope.ts";
import { checkAnswer } from "./spawn.ts";
import { takeWrites } from "./store.ts";

/** Where a compiled snippet leaves its results, besides returning one. */
interface Results {
  exported?: unknown;
  last?: unknown;
}

export type Main = (results: Results) => Promise<unknown>;

/** Unwinds the snippet after `exit()`. */
const EXIT = Object.freeze({});
const unhandled = new Map<unknown, unknown>();
let current: Start | undefined;
let toldIdle = false;

function finish(end: { value: unknown } | { error: Thrown }): void {
  if (!isOpen()) return;
  const writes = takeWrites();
  const ignored = [...unhandled.values()].filter(isCallError).map((error) => (error as Error).message);
  const value = "value" in end ? end.value : undefined;
  if (value !== undefined && current?.bindings) liveValues.set(current.runId, value);
  // Returning a command's result shows its exit code, so the value is read first.
  const json = value === undefined ? undefined : jsonForm(value);
  const uncheckedCommands = takeUncheckedCommands();
  if ("error" in end) tell({ type: "done", error: end.error, writes: [], ignored, uncheckedCommands });
  else tell({ type: "done", json, writes, ignored, uncheckedCommands });
  setOpen(false);
}

export function fail(error: unknown): void {
  finish({ error: describeThrown(error) });
}

/** A failed tool call that nobody waits for is only reported, since Pi's own codemode lets such a script succeed. */
function failIfUnhandled(): void {
  const reasons = [...unhandled.values()].filter((reason) => !isCallError(reason));
  if (reasons.length === 0) return;
  const { message, stack } = describeThrown(reasons[0]);
  finish({ error: { message: `Unhandled rejection: ${message}`, stack } });
}

function exit(): never {
  finish({ value: undefined });
  throw EXIT;
}

async function resultOf(main: Main, inConsole: boolean): Promise<unknown> {
  const results: Results = {};
  const returned = await main(results);
  const exported = await results.exported;
  const last = await results.last;
  if (returned !== undefined) return returned;
  if ("exported" in results) return typeof exported === "function" ? exported() : exported;
  return inConsole || !hasPrinted() ? last : undefined;
}

export function start(message: Start, loadMain: () => Main | Promise<Main>): void {
  current = message;
  unhandled.clear();
  takeWrites();
  takeUncheckedCommands();
  resetOutput();
  resetScopes();
  setOpen(true);
  installGlobals(message, exit);
  const ifCurrent = (end: () => void): void => {
    if (current === message) end();
  };
  Promise.resolve()
    .then(loadMain)
    .then((main) => resultOf(main, message.bindings !== undefined))
    .then(
      (value) =>
        engine.afterMicrotasks(() =>
          ifCurrent(() => {
            failIfUnhandled();
            finish({ value });
          }),
        ),
      (error) => ifCurrent(() => fail(error)),
    );
}

export function receive(message: ToGuest): void {
  toldIdle = false;
  if (message.type === "reply") settle(message.id, message);
  else if (message.type === "check") void checkAnswer(message.id, message.value);
  else if (message.type === "stop") setOpen(false);
}

export function rejected(promise: unknown, reason: unknown): void {
  unhandled.set(promise, reason);
}

export function handled(promise: unknown): void {
  unhandled.delete(promise);
}

/**
 * The engine calls this when the snippet waits again. With calls in flight, a rejection may yet get its handler,
 * as in `for (const p of promises) await p.catch(…)`, and failing now would throw away paid work.
 */
export function paused(): void {
  if (callsInFlight() === 0) failIfUnhandled();
}

/** Whether it matters that the snippet has no timer or I/O left. If so, the engine has to find out and call `stalled`. */
export function mayStall(): boolean {
  return isOpen() && (callsInFlight() === 0 || (treeHolders.size > 0 && !toldIdle));
}

export function stalled(): void {
  if (!mayStall()) return;
  toldIdle = true;
  // With calls in flight, only the host can tell whether they all wait for a tree that the snippet itself holds.
  if (callsInFlight() > 0) tell({ type: "idle", calls: callsInFlight() });
  else fail(new Error("The snippet waits for a promise that can never settle: no call or timer is pending."));
}
