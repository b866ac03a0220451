import type { Host } from "../ports.ts";

/** Pi's own entry type, so that values carry over between its codemode and ours. */
const STORE_ENTRY = "codemode-store";

interface StoreEntry {
  set: Record<string, unknown>;
  delete: string[];
}

function isStoreEntry(data: unknown): data is StoreEntry {
  const entry = data as Partial<StoreEntry> | undefined;
  return typeof entry?.set === "object" && entry.set !== null && Array.isArray(entry.delete);
}

export function readStore(host: Host): Map<string, unknown> {
  const values = new Map<string, unknown>();
  for (const entry of host.entries(STORE_ENTRY).filter(isStoreEntry).reverse()) {
    for (const key of entry.delete) values.delete(key);
    for (const [key, value] of Object.entries(entry.set)) values.set(key, value);
  }
  return values;
}

export function writeStore(host: Host, writes: [string, string | null][]): void {
  if (writes.length === 0) return;
  const set = Object.fromEntries(writes.flatMap(([key, json]) => (json === null ? [] : [[key, JSON.parse(json)]])));
  host.append(STORE_ENTRY, {
    set,
    delete: writes.filter(([, json]) => json === null).map(([key]) => key),
  } satisfies StoreEntry);
}
