import { dirname } from "node:path";
import { readText, typedPath } from "../base/files.ts";
import { type Config, DEFAULTS } from "./settings.ts";

/** Read for each run, so that an edit takes effect at once. Throws with the file, the key and the fix. */
export async function loadConfig(path: string): Promise<Config> {
  const text = readText(path);
  // Most users have no file, and so never load the parser or zod.
  const given = text === undefined ? {} : (await import("./schema.ts")).parseConfig(text, path);
  const config: Config = { ...DEFAULTS, ...given };
  const fromEnvironment = process.env.CODEMODE_AUDIT_FILE;
  if (fromEnvironment) config.auditFile = typedPath(process.cwd(), fromEnvironment);
  else if (config.auditFile) config.auditFile = typedPath(dirname(path), config.auditFile);
  return config;
}
