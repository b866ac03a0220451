// Providers refuse parts of JSON Schema, each its own. The model gets the part that all take, and the rest in words.
import { isRecord } from "../../base/objects.ts";
import { mapSubschemas, mapValues, type Schema } from "./subschemas.ts";

const COMMON = [
  ...["type", "title", "description", "default", "enum", "const", "$ref", "$defs", "anyOf", "allOf"],
  ...["properties", "required", "additionalProperties", "items", "prefixItems", "minItems", "maxItems", "uniqueItems"],
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"],
];
const COMMON_FORMATS = ["date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

/** Some providers want an object wherever a schema stands. */
function asObject(schema: unknown): Schema {
  return isRecord(schema) ? schema : schema === false ? { description: "Leave this out." } : {};
}

/** A schema that accepts all that any of these do. It names no more than their types, so that nothing is said twice. */
function covering(schemas: unknown[]): Schema {
  const types = [...new Set(schemas.flatMap((each) => (each === false ? [] : [asObject(each).type].flat())))];
  if (types.length === 0 || types.includes(undefined)) return {};
  const branches = types.map((type) => (type === "array" ? { type, items: {} } : { type }));
  return branches.length === 1 ? asObject(branches[0]) : { anyOf: branches };
}

/** OpenAI wants each array to have a schema under `items`, a tuple too. Returns what has to be said in words. */
function giveItems(schema: Schema): Schema {
  const { prefixItems, items = true, maxItems = Number.POSITIVE_INFINITY } = schema;
  if (!Array.isArray(prefixItems)) {
    if ("items" in schema || [schema.type].flat().includes("array")) schema.items = asObject(items);
    return {};
  }
  const isClosed = items === false || (maxItems as number) <= prefixItems.length;
  if (isClosed) schema.maxItems = Math.min(maxItems as number, prefixItems.length);
  // A server that does not know `prefixItems` applies `items` to every element.
  schema.items = covering(isClosed ? prefixItems : [...prefixItems, items]);
  return !isClosed && isRecord(items) ? { itemsAfterPrefix: items } : {};
}

/** Takes a schema in the form that `standardize` gives. The result accepts at least what that one accepts. */
export function portable(original: Schema): Schema {
  const kept: Schema = {};
  const words: Schema = {};
  for (const [keyword, value] of Object.entries(original)) {
    // Branches that were told apart by what is now in words may overlap.
    if (keyword === "oneOf" && !original.anyOf) kept.anyOf = value;
    else if (keyword === "format" ? COMMON_FORMATS.includes(value as string) : COMMON.includes(keyword))
      kept[keyword] = value;
    else if (!keyword.startsWith("~") && keyword !== "$comment") words[keyword] = value;
  }
  // Without their patterns, those properties would count as additional ones.
  if (isRecord(words.patternProperties) && "additionalProperties" in kept) {
    words.additionalProperties = kept.additionalProperties;
    kept.additionalProperties = covering([...Object.values(words.patternProperties), kept.additionalProperties]);
  }
  const schema = mapSubschemas(kept, portable);
  Object.assign(words, giveItems(schema));
  for (const keyword of ["properties", "$defs", "anyOf", "allOf", "prefixItems"]) {
    const members = schema[keyword];
    if (Array.isArray(members)) schema[keyword] = members.map(asObject);
    else if (isRecord(members)) schema[keyword] = mapValues(members, asObject);
  }
  if (Array.isArray(schema.required)) schema.required = [...new Set(schema.required)];
  if (Object.keys(words).length > 0)
    schema.description = `${schema.description ?? ""} Its schema also has ${JSON.stringify(words)}`.trim();
  return schema;
}
