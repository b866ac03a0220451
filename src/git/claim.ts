import { rename } from "node:fs/promises";
import { unlessMissing } from "../base/errors.ts";
import { readJson, writeWhole } from "../base/files.ts";
import { type Owner, SELF } from "../store/owner.ts";

/** Takes over the record at `path` if its process is dead. Undefined if it is alive, or another was quicker. */
export async function claim<T extends Owner>(path: string, isAbandoned: (found: T) => boolean): Promise<T | undefined> {
  const isFree = (found: T | undefined): found is T => found !== undefined && isAbandoned(found);
  if (!isFree(readJson(path) as T | undefined)) return undefined;
  // Only one process can win the rename.
  const held = `${path}.${process.pid}.claim`;
  if (!(await rename(path, held).then(() => true, unlessMissing))) return undefined;
  try {
    const found = readJson(held) as T;
    if (!isFree(found)) return undefined;
    const claimed = { ...found, ...SELF };
    writeWhole(held, JSON.stringify(claimed));
    return claimed;
  } finally {
    await rename(held, path);
  }
}
