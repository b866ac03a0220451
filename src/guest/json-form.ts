import { LIMITS } from "../config/limits.ts";
import type { Thrown } from "../engine/protocol.ts";

const MAX_DEPTH = 200;
const MAX_NODES = 5_000_000;

function tagOf(value: object): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

/** JSON for any value. It never throws: a run that has paid for its children must not fail on showing them. */
export function jsonForm(root: unknown): string {
  const ancestors = new Set<object>();
  let nodes = 0;

  const read = (owner: object, key: string | number): unknown => {
    try {
      return convert((owner as Record<string, unknown>)[key]);
    } catch (error) {
      return `[unreadable: ${describeThrown(error).message}]`;
    }
  };
  const list = (items: unknown[]): unknown[] => items.map((_, index) => read(items, index));
  const fields = (owner: object, keys = Object.keys(owner)): object => {
    // With no prototype, `__proto__` is a key like any other.
    const copy = Object.create(null);
    for (const key of keys) copy[key] = read(owner, key);
    return copy;
  };

  const convertObject = (value: object): unknown => {
    const { toJSON, then } = value as { toJSON?: unknown; then?: unknown };
    if (typeof toJSON === "function") return convert(toJSON.call(value));
    if (Array.isArray(value)) return list(value);
    if (typeof then === "function") return "[Promise: not awaited]";
    if (Object.getPrototypeOf(value) === Object.prototype) return fields(value);
    if (value instanceof Set) return list([...value]);
    if (value instanceof Map) {
      const named = [...value.keys()].every((key) => typeof key === "string");
      return named ? fields(Object.fromEntries(value)) : list([...value]);
    }
    const tag = tagOf(value);
    if (value instanceof Error || tag === "Error")
      return fields(value, ["name", "message", "cause", ...Object.keys(value)]);
    if (tag === "RegExp") return String(value);
    return tag === "Number" || tag === "String" || tag === "Boolean" ? value : fields(value);
  };

  const convert = (value: unknown): unknown => {
    nodes++;
    if (typeof value === "bigint") return `${value}n`;
    if (typeof value !== "object" || value === null) return value;
    if (ancestors.has(value)) return "[Circular]";
    if (ancestors.size >= MAX_DEPTH) return "[too deep]";
    if (nodes > MAX_NODES) return "[too large]";
    ancestors.add(value);
    try {
      return convertObject(value);
    } finally {
      ancestors.delete(value);
    }
  };

  // Inside an object these are dropped or become null, as in JSON. On their own they would show as nothing.
  if (typeof root === "function") return JSON.stringify(`[Function ${root.name || "anonymous"}]`);
  if (typeof root === "symbol" || (typeof root === "number" && !Number.isFinite(root))) {
    return JSON.stringify(String(root));
  }
  const json = JSON.stringify(read([root], 0)) ?? "null";
  if (json.length <= LIMITS.outputChars) return json;
  const half = LIMITS.outputChars / 2;
  const cut = `\n[… ${json.length - 2 * half} characters past the limit of 16 MiB are lost …]\n`;
  return JSON.stringify(json.slice(0, half) + cut + json.slice(-half));
}

/** A value as one piece of text, for `text`, `log` and `console`. */
export function show(value: unknown): string {
  if (value instanceof Error) return describeThrown(value).message;
  return typeof value === "object" && value !== null ? jsonForm(value) : String(value);
}

export function describeThrown(error: unknown): Thrown {
  try {
    if (!(error instanceof Error)) return { message: `Thrown: ${show(error)}`, stack: "" };
    const cause = error.cause instanceof Error ? ` (cause: ${error.cause.message})` : "";
    return { message: `${error.name}: ${error.message}${cause}`, stack: String(error.stack ?? "") };
  } catch {
    return { message: "A value was thrown that cannot be shown.", stack: "" };
  }
}
