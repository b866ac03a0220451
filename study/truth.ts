// Helpers for stating what a job's right result is.
import { isDeepStrictEqual } from "node:util";

export const paths = (rows) => rows.map(({ path }) => path);
export const byKey = (rows, key, value) => Object.fromEntries(rows.map((row) => [key(row), value(row)]));

export function countBy(rows, key) {
  const counts = {};
  for (const row of rows) counts[key(row)] = (counts[key(row)] ?? 0) + 1;
  return counts;
}

function unordered(value) {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const parts = Array.isArray(value)
    ? value.map(unordered)
    : Object.entries(value).map(([key, each]) => `${key}:${unordered(each)}`);
  return `${Array.isArray(value) ? "list" : "object"}(${parts.sort()})`;
}

/** The same value, whatever the order of its lists. */
export const is = (truth) => (value) => unordered(value) === unordered(truth);
export const isInOrder = (truth) => (value) => isDeepStrictEqual(value, truth);
