import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { isBinary, isExecutable, isSame, type Version, withFolder } from "./disk.ts";
import type { FileChange } from "./patch.ts";
import { gitWithoutRepository } from "./raw-repository.ts";

/** What the file should become, or why the change does not fit. */
export type Merged = { version: Version | undefined; conflict?: undefined } | { conflict: string };

/** Undefined if the text has both kinds, or none. */
function lineEnding(content: Buffer): string | undefined {
  const text = content.toString("latin1");
  const hasCrLf = text.includes("\r\n");
  if (hasCrLf === /(?<!\r)\n/.test(text)) return undefined;
  return hasCrLf ? "\r\n" : "\n";
}

/** Undefined on a conflict. */
async function mergeText(ours: Buffer, before: Buffer, after: Buffer): Promise<Buffer | undefined> {
  const [ourEnding, oldEnding, newEnding] = [ours, before, after].map(lineEnding);
  // With core.autocrlf, any checkout can have changed the line endings of the user's file.
  const ending = oldEnding && oldEnding === newEnding && ourEnding;
  const convert = (text: Buffer): Buffer =>
    ending ? Buffer.from(text.toString("latin1").replace(/\r?\n/g, ending), "latin1") : text;
  return withFolder(async (folder) => {
    const texts = { ours, before: convert(before), after: convert(after) };
    for (const [name, text] of Object.entries(texts)) writeFileSync(join(folder, name), text);
    let conflicts = 0;
    const accepts = (code: number): boolean => {
      conflicts = code;
      return code < 128;
    };
    const merged = await gitWithoutRepository(folder)(["merge-file", "--stdout", ...Object.keys(texts)], { accepts });
    return conflicts === 0 ? merged : undefined;
  });
}

/** Makes the change from `before` to `after` in `ours`. */
export async function mergeFile(ours: Version | undefined, { before, after }: FileChange): Promise<Merged> {
  if (isSame(ours, after) || isSame(before, after)) return { version: ours };
  if (!ours) return before ? { conflict: "was deleted in the tree" } : { version: after };
  if (!before) return { conflict: "already exists, with other content" };
  if (!after || ours.isLink || before.isLink || after.isLink)
    return isSame(ours, before)
      ? { version: after }
      : { conflict: "has changed, and the patch removes or replaces it" };

  let { permissions } = ours;
  if (isExecutable(before) !== isExecutable(after))
    permissions = isExecutable(after) ? permissions | ((permissions & 0o444) >> 2) : permissions & ~0o111;
  let content: Buffer | undefined;
  if (ours.content.equals(before.content)) content = after.content;
  else if (before.content.equals(after.content) || ours.content.equals(after.content)) content = ours.content;
  else if ([ours, before, after].some((side) => isBinary(side.content)))
    return { conflict: "is binary, and has changed too" };
  else content = await mergeText(ours.content, before.content, after.content);
  return content ? { version: { isLink: false, permissions, content } } : { conflict: "has changed in the same lines" };
}
