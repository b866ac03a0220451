// JSON Schema ignores what it does not know, so a slip of the pen would give a contract that accepts anything.
import { isObject, isRecord } from "../../base/objects.ts";
import { nearest } from "../../base/text.ts";
import { LIMITS } from "../../config/limits.ts";
import { HOLDS_SCHEMAS, mapSubschemas, type Schema } from "./subschemas.ts";

const TYPES = ["string", "number", "integer", "boolean", "array", "object", "null"];
const CONSTRAINTS = [
  ...HOLDS_SCHEMAS,
  ...["type", "enum", "const", "$ref", "$dynamicRef", "$recursiveRef", "required", "dependentRequired", "nullable"],
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "pattern"],
  ...["format", "minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "minProperties", "maxProperties"],
];
const ANNOTATION =
  /^(\$|x-|~|(id|title|description|default|examples?|deprecated|readOnly|writeOnly|discriminator|propertyOrdering|enumDescriptions|markdownDescription)$)/;
/** Shorter words resemble a keyword by chance. */
const SHORTEST_TYPO = 7;

function checkDepth(value: unknown, depth: number): void {
  if (!isObject(value)) return;
  if (depth > LIMITS.schemaDepth) throw new Error(`it is nested more than ${LIMITS.schemaDepth} levels deep`);
  for (const inner of Object.values(value)) checkDepth(inner, depth + 1);
}

function checkMembers(schema: Schema): void {
  for (const keyword of ["properties", "patternProperties", "$defs", "anyOf", "oneOf", "allOf", "prefixItems"]) {
    const members = typeof schema[keyword] === "object" ? Object.entries(schema[keyword] ?? {}) : [];
    const wrong = members.find(([, member]) => typeof member !== "boolean" && !isRecord(member));
    if (wrong)
      throw new Error(`"${wrong[0]}" must be a schema such as { type: "string" }, not ${JSON.stringify(wrong[1])}`);
  }
  if (Array.isArray(schema.required) && schema.required.some((name) => typeof name !== "string"))
    throw new Error("required must list property names");
}

/** An unknown keyword is a note, such as `unit: "ms"`, unless it looks like a field or like a misspelt keyword. */
function checkKeywords(schema: Schema, isRoot: boolean): void {
  const keys = Object.keys(schema);
  const saysNothing = !keys.some((key) => CONSTRAINTS.includes(key));
  const lacksFields = saysNothing || (schema.type === "object" && !keys.some((key) => HOLDS_SCHEMAS.includes(key)));
  for (const key of keys.filter((each) => !CONSTRAINTS.includes(each) && !ANNOTATION.test(each))) {
    const meant = key.length >= SHORTEST_TYPO && nearest(key, CONSTRAINTS);
    if (meant && !(meant in schema))
      throw new Error(
        `"${key}" is not a JSON Schema keyword. Did you mean "${meant}"? A note of your own can start with "x-"`,
      );
    const value = schema[key];
    const isField = typeof value === "object" || TYPES.includes(value as string);
    if ((isRoot && saysNothing) || (lacksFields && isField))
      throw new Error(
        `"${key}" is not a JSON Schema keyword. Write fields as { type: "object", properties: { … }, required: […] }, or use z.object({ … })`,
      );
  }
}

/** Throws for a schema that is too large, or that does not say what its author meant. */
export function refuseMistakes(root: Schema, fromZod: boolean): void {
  checkDepth(root, 0);
  if (JSON.stringify(root).length > LIMITS.schemaChars)
    throw new Error(`it is longer than ${LIMITS.schemaChars} characters`);
  const check = (schema: Schema): void => {
    checkMembers(schema);
    checkKeywords(schema, schema === root);
    mapSubschemas(schema, check);
  };
  if (!fromZod) check(root);
}
