import { dirname } from "node:path";
import { readText, typedPath } from "../base/files.ts";
import { parseUserJson } from "../base/user-json.ts";
import { validate } from "../base/validate.ts";
import { type Config, configSchema } from "./settings.ts";

export const COST_VARIABLE = "CODEMODE_MAX_COST_USD";

/** Throws if it is set to anything but an amount: a typing mistake must not lift the limit. */
export function costFromEnvironment(): number | undefined {
  const given = process.env[COST_VARIABLE]?.trim();
  if (!given) return undefined;
  if (/^(\d+\.?\d*|\.\d+)$/.test(given)) return Number(given);
  throw new Error(`${COST_VARIABLE} is ${JSON.stringify(given)}. Set it to a number of US dollars, such as 20 or 0.5.`);
}

/** Read for each run, so that an edit takes effect at once. Throws with the file, the key and the fix. */
export function loadConfig(path: string): Config {
  const json = parseUserJson(readText(path) ?? "", path);
  const config = validate(configSchema, json === undefined ? {} : json, `Fix ${path}`);
  const fromEnvironment = process.env.CODEMODE_AUDIT_FILE;
  if (fromEnvironment) config.auditFile = typedPath(process.cwd(), fromEnvironment);
  else if (config.auditFile) config.auditFile = typedPath(dirname(path), config.auditFile);
  config.maxCostUsd = costFromEnvironment() ?? config.maxCostUsd;
  return config;
}
