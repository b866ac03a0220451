import type * as z from "zod";
import { nearest } from "./text.ts";

function pathOf(path: readonly PropertyKey[]): string {
  return path
    .map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`))
    .join("")
    .replace(/^\./, "");
}

function keysAt(schema: z.core.$ZodType, path: readonly PropertyKey[]): string[] {
  const def = (schema as z.core.$ZodTypes)._zod.def;
  if ("innerType" in def) return keysAt(def.innerType, path);
  if (def.type === "array") return keysAt(def.element, path.slice(1));
  if (def.type !== "object") return [];
  if (path.length === 0) return Object.keys(def.shape);
  const inner = def.shape[String(path[0])];
  return inner ? keysAt(inner, path.slice(1)) : [];
}

function describe(schema: z.ZodType, issue: z.core.$ZodIssue): string {
  const place = issue.path.length > 0 ? `${pathOf(issue.path)}: ` : "";
  if (issue.code !== "unrecognized_keys") return place + issue.message.replace(/^Invalid (input|option): /, "");
  const valid = keysAt(schema, issue.path);
  const unknown = issue.keys.map((key) => {
    const meant = nearest(key, valid);
    return meant ? `"${key}" (did you mean "${meant}"?)` : `"${key}"`;
  });
  return `${place}unknown key ${unknown.join(", ")}${valid.length > 0 ? `. Valid keys: ${valid.join(", ")}` : ""}`;
}

/** Parses, or throws an error that names `subject`, the place and the valid choices. */
export function validate<T>(schema: z.ZodType<T>, value: unknown, subject: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.slice(0, 5).map((issue) => describe(schema, issue));
  throw new Error(`${subject}: ${problems.join("; ")}`);
}
