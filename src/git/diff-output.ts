// Reads diffs and file contents from git in bulk, without holding a huge file in memory.
import { clip } from "../base/text.ts";
import type { Git } from "./git.ts";

/** A larger file is named without its content. Git's bigFileThreshold is set to match. */
const LARGEST_TEXT_BYTES = 16 * 1024 * 1024;
const FILE_DIFF_BYTES = 1024 * 1024;
const FILE_START = "\ndiff --git ";

/** Runs a diff command, and resolves to one text for each file, in git's order. */
export async function readDiffs(run: Git, args: string[]): Promise<string[]> {
  // In latin1 each byte is a character, so a chunk can end anywhere. The first line break stands for the start.
  const texts = [""];
  let pending = "\n";
  const append = (text: string): void => {
    if ((texts.at(-1)?.length ?? 0) <= FILE_DIFF_BYTES) texts[texts.length - 1] += text;
  };
  const take = (chunk: Buffer): void => {
    const [first = "", ...others] = (pending + chunk.toString("latin1")).split(FILE_START);
    let last = first;
    for (const next of others) {
      append(`${last}\n`);
      texts.push(FILE_START.slice(1));
      last = next;
    }
    append(last.slice(0, -FILE_START.length));
    pending = last.slice(-FILE_START.length);
  };
  await run(args, { take, accepts: (code) => code === 1 && args.includes("--no-index") });
  append(pending);
  const diffs: string[] = [];
  for (const text of texts.slice(1)) {
    const diff = clip(
      Buffer.from(text, "latin1").toString(),
      FILE_DIFF_BYTES,
      "\n[the rest of this file's diff is cut]\n",
    );
    // A file that became a link, or the reverse, is printed as a deletion and an addition under the same first line.
    if (diffs.at(-1)?.startsWith(diff.slice(0, diff.indexOf("\n") + 1))) diffs[diffs.length - 1] += diff;
    else diffs.push(diff);
  }
  return diffs;
}

/** Gives the contents of the objects `ids`, fetching many at once if they are asked for in order. Undefined if huge. */
export async function blobReader(run: Git, ids: string[]): Promise<(id: string) => Promise<Buffer | undefined>> {
  const ask = (mode: string, some: string[]) =>
    run(["cat-file", mode], { input: some.map((id) => `${id}\n`).join("") });
  const sizes = (await ask("--batch-check=%(objectsize)", ids)).toString().split("\n").map(Number);
  const sizeOf = new Map(ids.map((id, index) => [id, sizes[index] ?? Number.NaN]));
  const small = ids.filter((id) => Number(sizeOf.get(id)) <= LARGEST_TEXT_BYTES);
  const held = new Map<string, Buffer>();
  let next = 0;
  return async (id) => {
    if (!(Number(sizeOf.get(id)) <= LARGEST_TEXT_BYTES)) return undefined;
    if (held.has(id)) return held.get(id);
    const first = Math.max(0, small.indexOf(id, next));
    next = first;
    for (let bytes = 0; next < small.length && bytes <= LARGEST_TEXT_BYTES; next++)
      bytes += sizeOf.get(small[next] ?? "") ?? 0;
    const batch = [id, ...small.slice(first, next).filter((other) => other !== id)];
    const output = await ask("--batch", batch);
    held.clear();
    let end = -1;
    for (const each of batch) {
      const start = output.indexOf("\n", end + 1) + 1;
      end = start + (sizeOf.get(each) ?? 0);
      held.set(each, output.subarray(start, end));
    }
    return held.get(id);
  };
}
