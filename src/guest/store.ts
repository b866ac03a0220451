import { LIMITS } from "../config/limits.ts";
import { ask } from "./host-calls.ts";

const writes = new Map<string, string | null>();
let written = 0;

/** The run's writes; the store starts afresh for the next. */
export function takeWrites(): [string, string | null][] {
  const taken = [...writes];
  writes.clear();
  written = 0;
  return taken;
}

function requireKey(key: unknown): void {
  if (typeof key !== "string") throw new TypeError("The key of store() and load() must be a string.");
}

export function store(key: string, value: unknown): void {
  requireKey(key);
  const json: string | null | undefined = value === undefined ? null : JSON.stringify(value);
  if (json === undefined) throw new TypeError(`store("${key}"): the value has no JSON form.`);
  const size = json?.length ?? 0;
  // The quotes around a string do not count, so that 2 MiB of text fits.
  if (size - 2 > LIMITS.storeValueChars) {
    throw new RangeError(`store("${key}"): ${size} characters of JSON is over the limit of 2 MiB. Split the value.`);
  }
  const total = written + size + (writes.has(key) ? -(writes.get(key)?.length ?? 0) : key.length);
  if (total > LIMITS.storeRunChars) throw new RangeError("store(): one run can write at most 32 MiB.");
  written = total;
  writes.set(key, json);
}

export function load(key: string): unknown {
  requireKey(key);
  const json = writes.get(key);
  if (json === undefined) return ask("load", key);
  return json === null ? undefined : JSON.parse(json);
}
