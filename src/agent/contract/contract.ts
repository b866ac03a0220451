import type { ErrorObject } from "ajv";
import { messageOf } from "../../base/errors.ts";
import { isObject, parseJson } from "../../base/objects.ts";
import { clip } from "../../base/text.ts";
import { findJson } from "./find-json.ts";
import { type Check, compileSchema } from "./json-schema.ts";
import { refuseMistakes } from "./mistakes.ts";
import { normalize } from "./normalize.ts";
import { portable } from "./portable.ts";
import { standardize } from "./standardize.ts";
import { mapSubschemas, type Schema } from "./subschemas.ts";

const MAX_PROBLEMS = 12;
/** Anthropic takes no other names at the top of a tool's schema. */
const PLAIN_NAME = /^[\w.-]{1,64}$/;

export type Judgement = { value: unknown; normalized: boolean } | { problems: string[] };

/** What an `outputSchema` asks of a child. */
export interface Contract {
  /** For the answer tool. Providers take only an object there, so anything else is wrapped in one. */
  parameters: object;
  description: string;
  /** For the system prompt, where the provider takes no answer tool. */
  inWords: string;
  judgeCall(args: unknown): Judgement;
  judgeText(text: string): Judgement;
}

function describe({ instancePath, message, params, keyword, data }: ErrorObject): string {
  const field = [...instancePath.split("/").slice(1), params.missingProperty ?? params.additionalProperty ?? []]
    .flat()
    .join(".");
  if (keyword === "required") return `${field}: is required`;
  if (keyword === "additionalProperties") return `${field}: is not allowed`;
  const allowed =
    keyword === "enum" || keyword === "const"
      ? ` ${clip(JSON.stringify(params.allowedValues ?? params.allowedValue), 300)}`
      : "";
  return `${field || "the answer"}: ${message}${allowed}, got ${clip(JSON.stringify(data) ?? "nothing", 80)}`;
}

function wrap({ $defs, ...inner }: Schema): Schema {
  return { type: "object", properties: { value: inner }, required: ["value"], ...($defs ? { $defs } : {}) };
}

/** Some providers pass on only a tool's `properties` and `required`, so the rest of the schema's top is said in words. */
function describeTool(parameters: object): string {
  const rest = Object.entries(parameters).filter(
    ([key, value]) => value !== false && !["type", "properties", "required", "title"].includes(key),
  );
  const more = rest.length > 0 ? ` Its schema also has ${JSON.stringify(Object.fromEntries(rest))}` : "";
  return `Give your final answer.${more}`;
}

/** JSON Schema drops a pattern's flags, so zod checks its own patterns and formats. */
function withoutPatterns({ pattern, format, oneOf, ...rest }: Schema): Schema {
  // Without their patterns, several branches may match.
  return mapSubschemas(oneOf ? { ...rest, anyOf: oneOf } : rest, withoutPatterns);
}

function prepare(written: Schema, fromZod: boolean): { schema: Schema; check: Check } {
  try {
    refuseMistakes(written, fromZod);
    const schema = standardize(written);
    return { schema, check: compileSchema(fromZod ? withoutPatterns(schema) : schema) };
  } catch (error) {
    throw new Error(`outputSchema is malformed: ${messageOf(error)}.`);
  }
}

/** Throws for a malformed schema. */
export function makeContract(written: Schema, fromZod = false): Contract {
  const { schema, check } = prepare(written, fromZod);
  const fields = Object.keys(schema.properties ?? {});
  const wantsObject = schema.type === "object" || (schema.type === undefined && schema.properties !== undefined);
  const wrapped =
    !wantsObject ||
    ["anyOf", "oneOf", "allOf", "enum", "const", "not", "$ref"].some((keyword) => keyword in schema) ||
    !fields.every((name) => PLAIN_NAME.test(name));

  const judgeValue = (value: unknown): Judgement => {
    const errors = check(value);
    if (errors.length === 0) return { value, normalized: false };
    const fixed = normalize(value, check);
    return fixed
      ? { value: fixed.value, normalized: true }
      : { problems: [...new Set(errors.slice(0, MAX_PROBLEMS).map(describe))] };
  };
  /** Where every field is optional, an answer under other names would pass as an empty one. */
  const hasOnlyOtherFields = (value: unknown): boolean => {
    const keys = isObject(value) ? Object.keys(value) : [];
    const isOpen = schema.additionalProperties || schema.patternProperties;
    return wantsObject && !isOpen && fields.length > 0 && keys.length > 0 && !keys.some((key) => fields.includes(key));
  };
  const judgeFields = (value: unknown): Judgement => {
    const judgement = judgeValue(value);
    if ("problems" in judgement || !hasOnlyOtherFields(judgement.value)) return judgement;
    return { problems: [`the answer has none of the fields ${clip(fields.join(", "), 300)}`] };
  };
  /** Models sometimes wrap their answer in an object with one field. This tries the value itself, and then that field. */
  const judgeUnwrapped = (value: unknown): Judgement => {
    const direct = judgeFields(value);
    const entries = isObject(value) ? Object.entries(value) : [];
    const [key = "", payload] = entries[0] ?? [];
    const holdsAnswer = key === "value" || (typeof payload === "string" && parseJson(payload) !== undefined);
    const isEnvelope = entries.length === 1 && !fields.includes(key) && holdsAnswer;
    const inner = "problems" in direct && isEnvelope ? judgeFields(payload) : undefined;
    return inner && "value" in inner ? { value: inner.value, normalized: true } : direct;
  };
  const parameters = wrapped ? wrap(portable(schema)) : { type: "object", properties: {}, ...portable(schema) };

  return {
    parameters,
    description: describeTool(parameters),
    inWords: `There is no answer tool here. End with a message that holds only your answer, as JSON with this schema: ${JSON.stringify(schema)}`,
    judgeCall(args) {
      if (!wrapped) return judgeUnwrapped(args);
      if (isObject(args) && "value" in args) return judgeFields(args.value);
      const bare = judgeFields(args);
      return "value" in bare ? { ...bare, normalized: true } : { problems: ["value: is required"] };
    },
    judgeText(text) {
      const values = findJson(text, wantsObject);
      if (values.length === 1) return judgeUnwrapped(values[0]);
      return {
        problems: [values.length === 0 ? "the message holds no JSON answer" : "the message holds several JSON values"],
      };
    },
  };
}
