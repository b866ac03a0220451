import { dirname } from "node:path";
import { fileURLToPath } from "node:url";

// Only meaningful inside the bundle: src/bundle.mjs puts all of it in one folder and fills in the root.
declare const __PACKAGE_ROOT__: string;

export const PACKAGE_ROOT: string = __PACKAGE_ROOT__;
export const BUNDLE_DIR: string = dirname(fileURLToPath(import.meta.url));
