import type { ErrorObject } from "ajv";
import { isObject, isRecord, parseJson } from "../../base/objects.ts";
import type { Check } from "./json-schema.ts";

const MAX_ROUNDS = 8;

/** The same value as another type, if nothing is lost on the way. */
function convert(value: unknown, wanted: string): unknown {
  if (typeof value !== "string") {
    return wanted === "string" && (typeof value === "boolean" || Number.isSafeInteger(value))
      ? String(value)
      : undefined;
  }
  const parsed = parseJson(value);
  if (wanted === "boolean") return typeof parsed === "boolean" ? parsed : undefined;
  if (wanted === "array") return Array.isArray(parsed) ? parsed : undefined;
  if (wanted === "object") return isRecord(parsed) ? parsed : undefined;
  if (wanted !== "number" && !(wanted === "integer" && Number.isInteger(parsed))) return undefined;
  // Every digit has to survive; only zeros after the point may go.
  const digits = value
    .trim()
    .replace(/^(-?\d+\.\d*?)0{1,20}$/, "$1")
    .replace(/\.$/, "");
  return typeof parsed === "number" && String(parsed) === digits ? parsed : undefined;
}

function fix(holder: { root: unknown }, { keyword, instancePath, params, schema }: ErrorObject): boolean {
  const keys = ["root", ...instancePath.split("/").slice(1)].map((key) =>
    key.replaceAll("~1", "/").replaceAll("~0", "~"),
  );
  const last = keys.pop() as string;
  const parent = keys.reduce<unknown>((owner, key) => (owner as Record<string, unknown> | undefined)?.[key], holder);
  if (!isObject(parent) || !Object.hasOwn(parent, last)) return false;
  // Models write null for "nothing to say". If the field is required, the next check misses it and the answer fails.
  if (parent[last] === null && parent !== holder && !Array.isArray(parent)) return Reflect.deleteProperty(parent, last);
  const allowed: unknown[] = keyword === "enum" ? (schema as unknown[]) : keyword === "const" ? [schema] : [];
  const types: string[] = keyword === "type" ? [params.type].flat() : allowed.map((each) => typeof each);
  for (const type of types) {
    const value = convert(parent[last], type);
    if (value !== undefined) return Reflect.defineProperty(parent, last, { value });
  }
  return false;
}

/** Fixes what a model wrote in the wrong type, such as "3" for 3, or null for an absent field. Undefined unless the result is valid. */
export function normalize(answer: unknown, check: Check): { value: unknown } | undefined {
  const holder = { root: structuredClone(answer) };
  // Unpacking a payload can bring further mistakes to light.
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const errors = check(holder.root);
    if (errors.length === 0) return { value: holder.root };
    const fixed = new Set<string>();
    for (const error of errors) if (!fixed.has(error.instancePath) && fix(holder, error)) fixed.add(error.instancePath);
    if (fixed.size === 0) break;
  }
  return undefined;
}
