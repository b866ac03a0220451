import { FUNCTION_MARK } from "../engine/protocol.ts";

/** The part of a zod schema that we use: the Standard Schema and Standard JSON Schema interfaces. */
export interface Validator {
  validate(value: unknown): Validation | Promise<Validation>;
  jsonSchema?: { input(options: { target: string }): object };
}

export interface Validation {
  value?: unknown;
  issues?: { message: string; path?: (PropertyKey | { key: PropertyKey })[] }[];
}

export function validatorOf(schema: unknown): Validator | undefined {
  // JSON Schema that zod wrote carries the interface too, hidden; it is plain data all the same.
  const plain = typeof schema !== "object" || !schema || Object.getPrototypeOf(schema) === Object.prototype;
  return plain ? undefined : (schema as { "~standard"?: Validator })["~standard"];
}

/** A copy of options that JSON carries without hiding a mistake. Null counts as absent. */
export function plainFields(fields: object): Record<string, unknown> {
  const present = Object.entries(fields).filter(([, value]) => value !== undefined && value !== null);
  return Object.fromEntries(
    present.map(([key, value]) => {
      if (typeof value === "function") return [key, FUNCTION_MARK];
      if (value === Number.POSITIVE_INFINITY) return [key, Number.MAX_SAFE_INTEGER];
      return [key, typeof value === "number" && !Number.isFinite(value) ? String(value) : value];
    }),
  );
}

export function isSignal(value: unknown): value is AbortSignal {
  return typeof (value as AbortSignal | undefined)?.addEventListener === "function";
}

const converted = new WeakMap<object, object>();

export function jsonSchemaOf(schema: unknown): unknown {
  const validator = validatorOf(schema);
  if (!validator) return schema;
  if (!validator.jsonSchema) throw new TypeError("this schema cannot be written as JSON Schema; use the injected z");
  const json = converted.get(schema as object) ?? validator.jsonSchema.input({ target: "draft-2020-12" });
  converted.set(schema as object, json);
  return json;
}
