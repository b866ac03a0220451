// The extension that comes with QuickJS loses some data without a word, and slows down quadratically.
import { setOwn } from "../../base/objects.ts";

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

function refuse(what: string): never {
  throw new DOMException(`${what} could not be cloned.`, "DataCloneError");
}

export function structuredClone(root: unknown, options?: { transfer?: Iterable<unknown> }): unknown {
  const copies = new Map<unknown, unknown>();

  const clone = <T>(value: T): T => {
    if (typeof value === "function" || typeof value === "symbol") refuse(String(value));
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value) as T;
    const kind = Object.prototype.toString.call(value).slice(8, -1);
    const copy = create(value, kind);
    copies.set(value, copy);
    if (value instanceof Map) for (const [key, item] of value) (copy as typeof value).set(clone(key), clone(item));
    else if (value instanceof Set) for (const item of value) (copy as typeof value).add(clone(item));
    else if (value instanceof Error) {
      for (const key of ["stack", "cause"] as const)
        if (key in value) setOwn(copy, key, clone(value[key]), { enumerable: false });
    } else if (Array.isArray(copy) || Object.getPrototypeOf(copy) === Object.prototype) {
      for (const [key, item] of Object.entries(value)) setOwn(copy, key, clone(item));
    }
    return copy as T;
  };

  /** The copy without the values inside it, which may lead back to it. */
  const create = (value: object, kind: string): object => {
    if (Array.isArray(value)) return new Array(value.length);
    if (value instanceof Map) return new Map();
    if (value instanceof Set) return new Set();
    if (value instanceof Date) return new Date(value.getTime());
    if (value instanceof RegExp) return new RegExp(value.source, value.flags);
    if (value instanceof ArrayBuffer) return value.slice(0);
    if (value instanceof SharedArrayBuffer) return value;
    if (value instanceof DOMException) return new DOMException(value.message, value.name);
    if (value instanceof Error) return new (ERRORS.find(({ name }) => name === value.name) ?? Error)(value.message);
    if (ArrayBuffer.isView(value)) {
      const length = "length" in value ? value.length : value.byteLength;
      return Reflect.construct(Reflect.get(globalThis, kind), [clone(value.buffer), value.byteOffset, length]);
    }
    if (/^(Number|String|Boolean|BigInt)$/.test(kind)) return Object(value.valueOf());
    return /^(Promise|Weak\w+|Symbol|URL\w*|\w*Generator|.*Iterator)$/.test(kind) ? refuse(`#<${kind}>`) : {};
  };

  const copy = clone(root);
  // ArrayBuffer's `transfer` detaches the original.
  for (const buffer of options?.transfer ?? []) (buffer as { transfer(): unknown }).transfer();
  return copy;
}
