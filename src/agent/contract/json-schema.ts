import { runInNewContext } from "node:vm";
import type { ErrorObject, Options, ValidateFunction } from "ajv";
import { Ajv2019 } from "ajv/dist/2019.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { hasCode, messageOf } from "../../base/errors.ts";
import { LIMITS } from "../../config/limits.ts";

/** A pattern can take for ever on the wrong answer, and this is Pi's main thread. */
const PATTERN_TIMEOUT_MS = 1000;
const KEPT_SCHEMAS = 200;
const ANNOTATIONS = /^(x-|~|example$|markdownDescription$|enumDescriptions$|propertyOrdering$|discriminator$)/;

/** The errors of a value; none if it is valid. */
export type Check = (value: unknown) => ErrorObject[];

let unknownKeywords: string[] = [];
let compilers: (Ajv2020 | Ajv2019)[] = [];
const compiled = new Map<string, Check>();

/** People write patterns such as `\-`, which only the older, laxer syntax allows. */
function toRegExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

function compiler(draft: 0 | 1): Ajv2020 | Ajv2019 {
  const warn = (message: unknown): void => {
    const keyword = /unknown keyword: "(.*)"/.exec(String(message))?.[1];
    if (keyword !== undefined && !ANNOTATIONS.test(keyword)) unknownKeywords.push(keyword);
  };
  const options: Options = {
    allErrors: true,
    verbose: true,
    ownProperties: true,
    addUsedSchema: false,
    strict: false,
    strictSchema: "log",
    multipleOfPrecision: 9,
    code: { optimize: false, regExp: Object.assign(toRegExp, { code: "toRegExp" }) },
    // Compiling the meta-schema takes 40 ms, and each keyword's own check already rejects a wrong value.
    meta: false,
    validateSchema: false,
    logger: { log: warn, warn, error: warn },
  };
  compilers[draft] ??= addFormats(new (draft === 0 ? Ajv2020 : Ajv2019)(options)) as Ajv2020;
  return compilers[draft];
}

/** Finds what ajv lets through: too much depth, and `{ properties: { a: "string" } }`, which it takes for "anything". */
function inspect(value: unknown, depth: number, found: { tuples: boolean }, isMap = false): void {
  if (typeof value !== "object" || value === null) return;
  if (depth > LIMITS.schemaDepth) throw new Error(`it is nested more than ${LIMITS.schemaDepth} levels deep`);
  for (const [key, inner] of Object.entries(value)) {
    if (isMap && typeof inner !== "boolean" && (typeof inner !== "object" || inner === null || Array.isArray(inner))) {
      throw new Error(`"${key}" must be a schema such as { type: "string" }, not ${JSON.stringify(inner)}`);
    }
    if (!isMap && ["const", "enum", "default", "examples"].includes(key)) continue;
    if (!isMap && key === "items" && Array.isArray(inner)) found.tuples = true;
    if (!isMap && key === "required" && Array.isArray(inner) && inner.some((name) => typeof name !== "string")) {
      throw new Error("required must list property names");
    }
    inspect(
      inner,
      depth + 1,
      found,
      !isMap && /^(properties|patternProperties|\$defs|definitions|anyOf|oneOf|allOf|prefixItems)$/.test(key),
    );
  }
}

function build(schema: object): ValidateFunction {
  const found = { tuples: false };
  inspect(schema, 0, found);
  unknownKeywords = [];
  // Before 2020-12, a tuple was an array under `items`. TypeBox writes those.
  const validate = compiler(found.tuples ? 1 : 0).compile({ ...schema, $async: undefined });
  if (unknownKeywords.length === 0) return validate;
  throw new Error(
    `"${unknownKeywords[0]}" is not a JSON Schema keyword. Write fields as { type: "object", properties: { … }, required: […] }, or use z.object({ … })`,
  );
}

/** Throws for a malformed schema. */
export function compileSchema(schema: object): Check {
  const text = JSON.stringify(schema);
  const known = compiled.get(text);
  if (known) return known;
  if (compiled.size >= KEPT_SCHEMAS) {
    compiled.clear();
    compilers = [];
  }
  let validate: ValidateFunction;
  try {
    if (text.length > LIMITS.schemaChars) throw new Error(`it is longer than ${LIMITS.schemaChars} characters`);
    validate = build(schema);
  } catch (error) {
    throw new Error(`outputSchema is malformed: ${messageOf(error)}.`);
  }
  const direct: Check = (value) => (validate(value) ? [] : (validate.errors ?? []));
  const check = /"pattern(Properties)?"/.test(text) ? (value: unknown) => withinTime(() => direct(value)) : direct;
  compiled.set(text, check);
  return check;
}

let guard: { work?: () => unknown } | undefined;

function withinTime<T>(work: () => T): T {
  guard ??= {};
  guard.work = work;
  try {
    return runInNewContext("work()", guard, { timeout: PATTERN_TIMEOUT_MS });
  } catch (error) {
    if (!hasCode(error, "ERR_SCRIPT_EXECUTION_TIMEOUT")) throw error;
    throw new Error("A pattern in outputSchema took too long on the answer. Simplify it.");
  }
}
