import { isRecord } from "../../base/objects.ts";

export type Schema = Record<string, unknown>;

/** The keywords that hold schemas by name. */
const NAMED = ["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];
/** The keywords that hold one schema, or a list of them. */
const UNNAMED = [
  ...["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "contentSchema"],
  ...["additionalProperties", "unevaluatedProperties", "propertyNames"],
  ...["allOf", "anyOf", "oneOf", "not", "if", "then", "else"],
];

export const HOLDS_SCHEMAS = [...NAMED, ...UNNAMED];

export function mapValues(object: object, change: (value: unknown, key: string) => unknown): Schema {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}

/** A copy in which each schema directly inside is changed. Data, such as an `enum`, and `true` and `false` stay. */
export function mapSubschemas(schema: Schema, change: (inner: Schema) => unknown): Schema {
  const one = (value: unknown): unknown => (isRecord(value) ? change(value) : value);
  return mapValues(schema, (value, keyword) => {
    if (NAMED.includes(keyword) && isRecord(value)) return mapValues(value, one);
    if (!UNNAMED.includes(keyword)) return value;
    return Array.isArray(value) ? value.map(one) : one(value);
  });
}
