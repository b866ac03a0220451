import { dirname } from "node:path";
import { readText, typedPath } from "../base/files.ts";
import { parseConfig } from "./schema.ts";
import { type Config, DEFAULTS } from "./settings.ts";

/** Read for each run, so that an edit takes effect at once. Throws with the file, the key and the fix. */
export function loadConfig(path: string): Config {
  const config: Config = { ...DEFAULTS, ...parseConfig(readText(path) ?? "", path) };
  const fromEnvironment = process.env.CODEMODE_AUDIT_FILE;
  if (fromEnvironment) config.auditFile = typedPath(process.cwd(), fromEnvironment);
  else if (config.auditFile) config.auditFile = typedPath(dirname(path), config.auditFile);
  return config;
}
