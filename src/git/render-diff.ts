import { head } from "../base/text.ts";
import type { LeftOut } from "./secrets.ts";

export interface FileDiff {
  /** From the root. */
  path: string;
  status: "added" | "modified" | "deleted" | "renamed";
  from?: string;
  binary: boolean;
  diff: string;
}

export interface TreeDiff {
  root: string;
  files: FileDiff[];
  leftOut: LeftOut[];
}

/** A name with a line break in it must not pass for a line of the diff. */
function shown(path: string): string {
  return /\p{Cc}/u.test(path) ? JSON.stringify(path) : path;
}

function cutNote({ path, status }: FileDiff): string {
  return `[${shown(path)} ${status}; diff truncated]\n`;
}

/**
 * The diff as text, which is empty if nothing changed. If it is over `maxBytes`, small files stay whole and the others
 * share the rest equally. Every file is named, even if the names alone take more than `maxBytes`.
 */
export function renderDiff({ files, leftOut }: Pick<TreeDiff, "files" | "leftOut">, maxBytes: number): string {
  const notes = leftOut.map(({ path, why }) => `[${shown(path)} changed; ${why}]\n`).join("");
  const items = files.map((file) => {
    const size = Buffer.byteLength(file.diff);
    const least = Math.min(size, Buffer.byteLength(cutNote(file)));
    return { file, text: file.diff, least, wanted: size - least };
  });
  let room = maxBytes - Buffer.byteLength(notes) - items.reduce((sum, { least }) => sum + least, 0);
  for (const [index, item] of items.toSorted((a, b) => a.wanted - b.wanted).entries()) {
    const share = Math.max(0, Math.floor(room / (items.length - index)));
    if (item.wanted > share) {
      const start = head(item.text, share);
      const lines = start.slice(0, start.lastIndexOf("\n") + 1);
      // One very long line should not cost a file most of its share.
      item.text = (start.length - lines.length > 200 ? `${head(start, share - 1)}\n` : lines) + cutNote(item.file);
    }
    room -= Buffer.byteLength(item.text) - item.least;
  }
  return items.map(({ text }) => text).join("") + notes;
}
