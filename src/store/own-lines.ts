import type * as z from "zod";
import { parseLine, readUtf8 } from "../base/files.ts";

/**
 * The lines of one of our JSON Lines files that fit `shape`; none if there is no such file. What a crash or a full disk
 * has torn is skipped. Throws for a line of a version after `newest`.
 */
export function* readOwnLines<T>(path: string, newest: number, shape: z.ZodType<T>): Generator<T> {
  for (const written of readUtf8(path)?.split("\n") ?? []) {
    const line = written === "" ? undefined : parseLine<{ version?: number }>(written);
    if ((line?.version ?? 0) > newest)
      throw new Error(`${path} was written by a newer release. Update pi-subagent-codemode.`);
    const { success, data } = shape.safeParse(line);
    if (success) yield data;
  }
}
