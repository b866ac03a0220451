import { runInNewContext } from "node:vm";
import type { ErrorObject, Options } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { hasCode } from "../../base/errors.ts";

/** A pattern can take for ever on the wrong answer, and this is Pi's main thread. */
const PATTERN_TIMEOUT_MS = 1000;

/** The errors of a value; none if it is valid. */
export type Check = (value: unknown) => ErrorObject[];

/** People write patterns such as `\-`, which only the older, laxer syntax allows. */
function toRegExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

const OPTIONS: Options = {
  allErrors: true,
  verbose: true,
  ownProperties: true,
  addUsedSchema: false,
  // Unknown keywords and formats are annotations, as the standard says.
  strict: false,
  logger: false,
  multipleOfPrecision: 9,
  code: { optimize: false, regExp: Object.assign(toRegExp, { code: "toRegExp" }) },
  // Compiling the meta-schema takes 40 ms, and each keyword's own check already rejects a wrong value.
  meta: false,
  validateSchema: false,
};

/** Takes a schema in the form that `standardize` gives. Throws for a malformed one. */
export function compileSchema(schema: object): Check {
  // A compiler holds on to all that it has compiled, so none is kept.
  const validate = addFormats(new Ajv2020(OPTIONS)).compile(schema);
  const check: Check = (value) => (validate(value) ? [] : (validate.errors ?? []));
  const hasPattern = /"pattern(Properties)?"/.test(JSON.stringify(schema));
  return hasPattern ? (value) => withinTime(() => check(value)) : check;
}

function withinTime<T>(work: () => T): T {
  try {
    return runInNewContext("work()", { work }, { timeout: PATTERN_TIMEOUT_MS });
  } catch (error) {
    if (!hasCode(error, "ERR_SCRIPT_EXECUTION_TIMEOUT")) throw error;
    throw new Error("A pattern in outputSchema took too long on the answer. Simplify it.");
  }
}
