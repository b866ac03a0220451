// This is plain JavaScript so that it runs before anything is built, and so that Pi's loader leaves its import() alone.
import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";

/**
 * Loads one of the entry points that scripts/build.mjs writes. Throws with the remedy if it is missing.
 * @param {"extension" | "runtime" | "calibrate"} name
 * @returns {Promise<unknown>}
 */
export async function loadBuilt(name) {
  const url = new URL(`../dist/${name}.mjs`, import.meta.url);
  const built = statSync(url, { throwIfNoEntry: false });
  if (!built) {
    const root = fileURLToPath(new URL("..", import.meta.url));
    throw new Error(`pi-subagent-codemode has not been built. Run "npm ci --omit=dev" in ${root}`);
  }
  // Node keeps a module for as long as it runs. With the time in its URL, /reload picks up a newer build.
  return import(`${url}?built=${built.mtimeMs}`);
}
