import { remember } from "../base/objects.ts";
import { FUNCTION_MARK } from "../engine/protocol.ts";

/** The part of a zod schema that we use: the Standard Schema and Standard JSON Schema interfaces. */
export interface Validator {
  validate(value: unknown): Validation | Promise<Validation>;
  jsonSchema?: { input(options: { target: string; libraryOptions: object }): object };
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

/** The kinds of zod schema that no JSON value satisfies. */
const NOT_IN_JSON = ["bigint", "date", "function", "map", "nan", "set", "symbol"];

interface ZodNode {
  zodSchema: { _zod: { def: { type: string; coerce?: boolean } } };
  jsonSchema: object;
}

/** Zod refuses all that JSON Schema cannot say. We refuse only what no answer could pass, as zod checks the rest. */
const libraryOptions = {
  unrepresentable: "any",
  override({ zodSchema, jsonSchema }: ZodNode): void {
    const { type, coerce } = zodSchema._zod.def;
    if (!NOT_IN_JSON.includes(type)) return;
    if (!coerce)
      throw new TypeError(`JSON has no ${type}; ask for a string or an array, and convert it with .transform()`);
    Object.assign(
      jsonSchema,
      type === "date" ? { type: "string", format: "date-time" } : { type: ["string", "integer"] },
    );
  },
};

const converted = new WeakMap<object, object>();

export function jsonSchemaOf(schema: unknown): unknown {
  const validator = validatorOf(schema);
  if (!validator) return schema;
  const { jsonSchema } = validator;
  if (!jsonSchema) throw new TypeError("this schema cannot be written as JSON Schema; use the injected z");
  return remember(converted, schema as object, () => jsonSchema.input({ target: "draft-2020-12", libraryOptions }));
}
