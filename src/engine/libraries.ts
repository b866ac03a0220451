import { createRequire } from "node:module";
import { join } from "node:path";
import { PACKAGE_ROOT } from "./places.ts";

// esbuild finds its binary from its own folder, so it and its dependants stay out of our bundle.
const installed = createRequire(join(PACKAGE_ROOT, "package.json"));

export function loadEsbuild(): typeof import("esbuild") {
  return installed("esbuild");
}

export function loadBundleRequire(): typeof import("bundle-require") {
  return installed("bundle-require");
}
