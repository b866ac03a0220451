import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../package-root.ts";

const folder = join(PACKAGE_ROOT, "dist", "guest");

/**
 * The built code that runs inside threads, by file name. It is read when this module loads, so that a Pi which stays
 * open during an update keeps starting threads that speak its own protocol.
 */
export const GUEST_FILES: Record<string, Uint8Array> = {
  ...Object.fromEntries(
    readdirSync(folder).flatMap((name) => (name.endsWith(".tmp") ? [] : [[name, readFileSync(join(folder, name))]])),
  ),
  "quickjs.wasm": readFileSync(createRequire(import.meta.url).resolve("quickjs-wasi/quickjs.wasm")),
};
