import type { ErrorObject } from "ajv";
import { clip } from "../api/text.ts";
import { findJson } from "./find-json.ts";
import { normalize, parseJson } from "./normalize.ts";
import { compileSchema } from "./schema.ts";

const MAX_PROBLEMS = 12;

export type Judgement = { value: unknown; normalized: boolean } | { problems: string[] };

/** What an `outputSchema` asks of a child. */
export interface Contract {
  /** For the answer tool. Providers take only an object there, so anything else is wrapped in one. */
  parameters: object;
  judgeValue(value: unknown): Judgement;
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

function wrap({ $defs, definitions, ...inner }: Record<string, unknown>): object {
  const json = JSON.stringify({
    type: "object",
    properties: { value: inner },
    required: ["value"],
    $defs,
    definitions,
  });
  return JSON.parse(json, (key, value) =>
    key === "$ref" && typeof value === "string" && /^#(?!\/(\$defs|definitions)\/)(\/|$)/.test(value)
      ? `#/properties/value${value.slice(1)}`
      : value,
  );
}

/** Throws for a malformed schema. */
export function makeContract({ $schema, ...schema }: Record<string, unknown>): Contract {
  const check = compileSchema(schema);
  const isObject = schema.type === "object" || (schema.type === undefined && schema.properties !== undefined);
  const wrapped = !isObject || ["anyOf", "oneOf", "allOf", "enum", "not"].some((keyword) => keyword in schema);

  const judgeValue = (value: unknown): Judgement => {
    const errors = check(value);
    if (errors.length === 0) return { value, normalized: false };
    const fixed = normalize(value, check);
    return fixed
      ? { value: fixed.value, normalized: true }
      : { problems: [...new Set(errors.slice(0, MAX_PROBLEMS).map(describe))] };
  };
  const soleField = (value: unknown): { value: unknown; key: string } | undefined => {
    const [first, second] = typeof value === "object" && value !== null ? Object.entries(value) : [];
    return first && !second ? { key: first[0], value: first[1] } : undefined;
  };
  /** Tries the value itself, then the payload of an envelope around it. */
  const judgeOpened = (value: unknown, isEnvelope: (field: { value: unknown; key: string }) => boolean): Judgement => {
    const direct = judgeValue(value);
    const field = soleField(value);
    const inner = "problems" in direct && field && isEnvelope(field) ? judgeValue(field.value) : undefined;
    return inner && "value" in inner ? { value: inner.value, normalized: true } : direct;
  };
  const holdsPayload = ({ key, value }: { key: string; value: unknown }): boolean =>
    !Object.hasOwn(schema.properties ?? {}, key) &&
    (key === "value" || (typeof value === "string" && parseJson(value) !== undefined));

  return {
    parameters: wrapped ? wrap(schema) : { type: "object", properties: {}, ...schema },
    judgeValue,
    judgeCall(args) {
      if (!wrapped) return judgeOpened(args, holdsPayload);
      if (typeof args === "object" && args !== null && "value" in args) return judgeValue(args.value);
      const bare = judgeValue(args);
      return "value" in bare ? { ...bare, normalized: true } : { problems: ["value: is required"] };
    },
    judgeText(text) {
      const values = findJson(text, isObject);
      if (values.length === 1) return judgeOpened(values[0], holdsPayload);
      return {
        problems: [values.length === 0 ? "the message holds no JSON answer" : "the message holds several JSON values"],
      };
    },
  };
}
