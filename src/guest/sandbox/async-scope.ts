// Does for QuickJS what AsyncLocalStorage does for Node: code that waits goes on in the scope that it waited in.
//
// Callbacks are simply bound to their scope. An `await` has no callback to bind, so the compiler passes its operand
// through `wait` below. The guest's own code and zod need no such step, since the build turns their `await` into `then`.
import { SCOPE_HELPER, type ScopeHelper } from "../../engine/scope-helper.ts";
import type { Engine } from "../host-calls.ts";
import type { Scope } from "../scope.ts";

type Callback = (...args: unknown[]) => unknown;
type Step = IteratorResult<unknown>;

const { queueMicrotask } = globalThis;
const { then } = Promise.prototype;
const resolve = Promise.resolve;
let current: Scope | undefined;

export function runIn<T>(scope: Scope | undefined, work: () => T): T {
  const outer = current;
  current = scope;
  try {
    return work();
  } finally {
    current = outer;
  }
}

/** A job leaves its scope behind, and the next message from the host must not inherit it. */
export function leaveScope(): void {
  current = undefined;
}

export const scopes: Engine["scopes"] = {
  current: () => current,
  enter: async (scope, work) => runIn(scope, work),
};

/** A job that hands the present scope to the job that runs right after it. */
function handOver(): () => void {
  const scope = current;
  return () => {
    current = scope;
  };
}

/** The engine is about to queue a call of this value's `then`, which may be the snippet's own code. */
function adopt<T>(value: T): T {
  const isThenable = Object(value) === value && "then" in (value as object);
  if (isThenable && (value as PromiseLike<unknown>).then !== Promise.prototype.then) queueMicrotask(handOver());
  return value;
}

/** A promise's reactions run in the order that they were added, so the `await` goes on right after the one added here. */
function wait(value: unknown): Promise<unknown> {
  const promise = resolve.call(Promise, adopt(value));
  const restore = handOver();
  then.call(promise, restore, restore);
  return promise;
}

/** Turns one step of a plain iterator into that of an async one, as the engine would. */
function settleStep({ value, done }: Step, close: () => void): Promise<unknown> {
  return Promise.resolve(value).then(
    (settled) => ({ value: settled, done }),
    (error) => {
      if (!done) close();
      throw error;
    },
  );
}

function iterate(source: unknown): unknown {
  const iterable = Object(source);
  const isAsync = Boolean(iterable[Symbol.asyncIterator]);
  const open = iterable[isAsync ? Symbol.asyncIterator : Symbol.iterator];
  if (typeof open !== "function")
    throw new TypeError(`${source === null ? null : typeof source} is not async iterable`);
  const inner = open.call(source);
  const outer: Record<PropertyKey, unknown> = { [Symbol.asyncIterator]: () => outer };
  for (const method of ["next", "return", "throw"].filter((name) => inner[name])) {
    outer[method] = (...args: unknown[]) => {
      const step = inner[method](...args);
      return wait(isAsync ? step : settleStep(step, () => method !== "return" && inner.return?.()));
    };
  }
  return outer;
}

/** The built-in one waits inside the engine, where the compiler does not reach. */
async function fromAsync(items: object, map?: Callback, self?: unknown): Promise<unknown[]> {
  const iterable = Symbol.asyncIterator in Object(items) || Symbol.iterator in Object(items);
  const all: unknown[] = [];
  for await (const item of (iterable ? items : Array.from(items as [])) as AsyncIterable<unknown>) {
    all.push(map === undefined ? item : await map.call(self, item, all.length));
  }
  return all;
}

/** Anything but a function is returned as it is, for the engine to ignore or refuse. */
function bind<T>(callback: T): T {
  if (typeof callback !== "function") return callback;
  const scope = current;
  return ((...args: unknown[]) => {
    current = scope;
    return adopt(callback(...args));
  }) as T;
}

export function followScopes(): void {
  // biome-ignore lint/suspicious/noThenProperty: this replaces the `then` of real promises.
  Promise.prototype.then = function (this: Promise<unknown>, fulfilled, rejected) {
    return then.call(this, bind(fulfilled), bind(rejected));
  } as typeof then;
  Promise.resolve = function (this: unknown, value?: unknown) {
    return resolve.call(this, adopt(value));
  } as typeof resolve;
  globalThis.queueMicrotask = (callback) => queueMicrotask(bind(callback));
  Object.assign(Array, { fromAsync });

  // A generator that is closed early waits for this value, and then runs its `finally` blocks.
  // The build would rewrite an async generator that was not inside a string.
  const generators = new Function("return Object.getPrototypeOf(async function* () {}).prototype")();
  const close: Callback = generators.return;
  generators.return = function (this: unknown, value: unknown): unknown {
    return close.call(this, wait(value));
  };
  Object.defineProperty(globalThis, SCOPE_HELPER, { value: { wait, iterate, adopt } satisfies ScopeHelper });
}
