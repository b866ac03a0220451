import { dirname } from "node:path";
import { fileURLToPath } from "node:url";

/** This file lies in src/ and the built code in dist/, so the package's folder is one level up from either. */
export const PACKAGE_ROOT: string = dirname(dirname(fileURLToPath(import.meta.url)));
