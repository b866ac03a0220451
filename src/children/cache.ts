import { utimes } from "node:fs/promises";
import { join } from "node:path";
import { parseLine, readText, sha256, writeWhole } from "../base/files.ts";
import { type ToolOutcome, textOf } from "../ports.ts";
import type { SpawnSuccess } from "../snippet-api/types.ts";

/** A tool call that a child made, and the digest of what it saw. */
export interface Look {
  tool: string;
  args: unknown;
  digest: string;
}

interface CacheEntry {
  version: 1;
  looks: Look[];
  result: SpawnSuccess;
}

export function digestOf(tool: string, { content, isError }: ToolOutcome): string {
  // Searches run in parallel and list their hits in any order.
  const seen = tool === "grep" || tool === "find" ? textOf(content).split("\n").sort() : content;
  return sha256(JSON.stringify([isError, seen]));
}

export function cachePath(folder: string, key: string, occurrence: number): string {
  return join(folder, `${key}-${occurrence}.json`);
}

/** The earlier answer, if each of its child's calls still gives the same result. A damaged entry is a miss. */
export async function readCache(
  path: string,
  lookAgain: (look: Look) => Promise<string | undefined>,
): Promise<SpawnSuccess | undefined> {
  const entry = parseLine<CacheEntry>(readText(path) ?? "");
  if (entry?.version !== 1 || !Array.isArray(entry.looks) || entry.result?.ok !== true) return undefined;
  for (const look of entry.looks) if ((await lookAgain(look)) !== look.digest) return undefined;
  // Retention counts from the last use.
  await utimes(path, new Date(), new Date());
  return entry.result;
}

export function writeCache(path: string, looks: Look[], result: SpawnSuccess): void {
  writeWhole(path, JSON.stringify({ version: 1, looks, result } satisfies CacheEntry));
}
