import type { Answer, AskName, CallName, StageRef, ToHost } from "../engine/protocol.ts";
import type { Usage } from "../snippet-api/types.ts";

/** What a spawn inherits from the place it is made in: the snippet itself, or a workflow's stage. */
export interface Scope {
  parent?: Scope;
  stage?: StageRef;
  signal?: AbortSignal;
  /** Adds up what is spawned here and below. */
  usage?: Usage;
  /** While a gate runs whose draft is in the tree: that draft. */
  judges?: string;
}

/** What an engine gives the guest. */
export interface Engine {
  send(json: string): void;
  /** Blocks until the host answers. */
  ask(json: string): string;
  loadZod(): unknown;
  /** Runs `work` once the engine has reported any unhandled rejections. */
  afterMicrotasks(work: () => void): void;
  /** Follows which gate or prompt function the running code belongs to. */
  scopes: {
    current(): Scope | undefined;
    enter<T>(scope: Scope, work: () => T | Promise<T>): Promise<T>;
  };
}

interface Pending {
  resolve(value: unknown): void;
  reject(error: Error): void;
  /** The error to reject with. It is made at the call, so that its stack has the snippet's line. */
  error: Error;
}

// These are kept from the start, because a snippet may replace the global ones.
const { parse, stringify } = JSON;

const pending = new Map<number, Pending>();
const callErrors = new WeakSet<object>();
let lastId = 0;
let open = false;

export let engine: Engine;

export function connect(to: Engine): void {
  engine = to;
}

/** Between runs nothing is sent, and the calls of an ended run never settle. */
export function setOpen(value: boolean): void {
  open = value;
  pending.clear();
}

export function isOpen(): boolean {
  return open;
}

export function callsInFlight(): number {
  return pending.size;
}

export function isCallError(error: unknown): boolean {
  return callErrors.has(error as object);
}

export function tell(message: ToHost): void {
  if (open) engine.send(stringify(message));
}

export function ask<T>(name: AskName, args?: unknown): T {
  if (!open) throw new Error("The run has ended.");
  const answer: Answer = parse(engine.ask(stringify({ type: "ask", name, args })));
  if (answer.error !== undefined) throw new Error(answer.error);
  return answer.value as T;
}

export function begin<T>(name: CallName, args: unknown): { id: number; reply: Promise<T> } {
  const id = ++lastId;
  const error = new Error();
  const reply = new Promise<T>((resolve, reject) => {
    tell({ type: "call", id, name, args });
    pending.set(id, { error, reject, resolve: resolve as Pending["resolve"] });
  });
  return { id, reply };
}

export function call<T>(name: CallName, args: unknown): Promise<T> {
  return begin<T>(name, args).reply;
}

export function settle(id: number, answer: Answer): void {
  const waiting = pending.get(id);
  if (!waiting) return;
  pending.delete(id);
  if (answer.error === undefined) {
    waiting.resolve(answer.value);
    return;
  }
  Object.defineProperty(waiting.error, "message", { value: answer.error, writable: true, configurable: true });
  callErrors.add(waiting.error);
  waiting.reject(waiting.error);
}
