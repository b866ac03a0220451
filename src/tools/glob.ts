import type { SnippetTools } from "./snippet-tools.ts";

/** Answers `glob(pattern)`. */
export async function glob(pattern: unknown, tools: SnippetTools, signal: AbortSignal): Promise<string[]> {
  return String(await tools.call("find", { pattern }, signal))
    .split("\n")
    .sort();
}
