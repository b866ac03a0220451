import { isAbsolute, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { typedPath } from "../base/files.ts";

export const FILE_TOOLS = new Set(["read", "write", "edit", "grep", "find", "ls"]);

/** The place that a call of a file tool means, in the spellings that Pi takes. */
export function targetOf(tool: string, args: unknown, cwd: string): string | undefined {
  if (!FILE_TOOLS.has(tool)) return undefined;
  const path = String((args as { path?: unknown } | undefined)?.path ?? "");
  return path.startsWith("file:///") ? fileURLToPath(path) : typedPath(cwd, path);
}

/** The same place under `to`; undefined if `path` is not under `from`. */
export function moved(path: string, from: string, to: string): string | undefined {
  const inner = relative(from, path);
  return /^\.\.([\\/]|$)/.test(inner) || isAbsolute(inner) ? undefined : join(to, inner);
}
