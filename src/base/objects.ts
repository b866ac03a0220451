// Helpers for plain values. The guest imports them too, so they use nothing of Node.

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

/** An object that is no array. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return isObject(value) && !Array.isArray(value);
}

/** Undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A copy with only those of the keys that have a value. */
export function pick<T, K extends keyof T>(source: T, keys: readonly K[]): Pick<T, K> {
  const present = keys.filter((key) => source[key] !== undefined);
  return Object.fromEntries(present.map((key) => [key, source[key]])) as Pick<T, K>;
}

/** Sets a property without calling a setter, so that `__proto__` is a key like any other. */
export function setOwn(owner: object, key: PropertyKey, value: unknown, { enumerable = true } = {}): void {
  Object.defineProperty(owner, key, { value, enumerable, writable: true, configurable: true });
}

/** The map's value for a key, which is made and stored if there is none yet. */
export function remember<K, V>(map: Map<K, V> | WeakMap<K & object, V>, key: K, make: () => NoInfer<V>): V {
  const known = map as Map<K, V>;
  if (!known.has(key)) known.set(key, make());
  return known.get(key) as V;
}
