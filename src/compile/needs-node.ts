import type { Shape } from "./shape.ts";

/** The sandbox's globals that Node has too. A test compares this with the real sandbox. */
export const SANDBOX_GLOBALS = new Set(
  `AbortController AbortSignal AggregateError Array ArrayBuffer AsyncDisposableStack BigInt BigInt64Array BigUint64Array
  Boolean DOMException DataView Date DisposableStack Error EvalError FinalizationRegistry Float16Array Float32Array
  Float64Array Function Infinity Int16Array Int32Array Int8Array Iterator JSON Map Math NaN Number Object Promise Proxy
  RangeError ReferenceError Reflect RegExp Set SharedArrayBuffer String SuppressedError Symbol SyntaxError TypeError
  URIError Uint16Array Uint32Array Uint8Array Uint8ClampedArray WeakMap WeakRef WeakSet atob btoa clearInterval
  clearTimeout console decodeURI decodeURIComponent encodeURI encodeURIComponent escape eval globalThis isFinite isNaN
  parseFloat parseInt performance queueMicrotask setInterval setTimeout undefined unescape
  TextDecoder TextEncoder URL URLSearchParams structuredClone`.split(/\s+/),
);

/** Says why a snippet needs Node, as in `uses process (line 1)`. Returns undefined if the sandbox can run it. */
export function needsNode({ imports, modular, free, meta }: Shape): string | undefined {
  // A workflow script is written for a sandbox, and gets no more here.
  if (meta) return undefined;
  if (imports[0]) return `imports "${imports[0].specifier}" (line ${imports[0].line})`;
  for (const [name, line] of free) {
    const nodeOnly = name === "require" || (Object.hasOwn(globalThis, name) && !SANDBOX_GLOBALS.has(name));
    if (nodeOnly) return `uses ${name} (line ${line})`;
  }
  return modular ? "loads a module" : undefined;
}
