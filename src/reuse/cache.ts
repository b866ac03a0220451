import { utimes } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import { callAnsweredAt } from "../agent/transcript.ts";
import { writeWhole } from "../base/files.ts";
import type { SpawnSuccess } from "../snippet-api/types.ts";
import type { Conversation } from "../store/conversations.ts";
import { readOwnLines } from "../store/own-lines.ts";

/** A tool call that a child made, and the digest of what it saw. */
const look = z.object({ tool: z.string(), args: z.unknown(), digest: z.string() });
const entry = z.object({
  version: z.literal(1),
  looks: z.array(look),
  result: z.looseObject({ ok: z.literal(true), text: z.string() }),
});

export type Look = z.infer<typeof look>;

export function cachePath(folder: string, key: string, occurrence: number): string {
  return join(folder, `${key}-${occurrence}.json`);
}

/** The earlier answer, if each of its child's calls still gives the same result. A damaged entry is a miss. */
export async function readCache(
  path: string,
  isSame: (look: Look) => Promise<boolean>,
): Promise<SpawnSuccess | undefined> {
  const [found] = readOwnLines(path, 1, entry);
  if (!found) return undefined;
  for (const each of found.looks) if (!(await isSame(each))) return undefined;
  // Retention counts from the last use.
  await utimes(path, new Date(), new Date());
  return found.result as unknown as SpawnSuccess;
}

export function writeCache(path: string, { messages, evidence, askedAt }: Conversation, result: SpawnSuccess): void {
  const looks = messages.flatMap((_, index): Look[] => {
    const call = callAnsweredAt(messages, index);
    const digest = evidence[index]?.[0]?.digest;
    return call && digest !== undefined && index > askedAt ? [{ tool: call.name, args: call.arguments, digest }] : [];
  });
  writeWhole(path, JSON.stringify({ version: 1, looks, result }));
}
