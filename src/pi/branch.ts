import type { ExtensionContext } from "@mariozechner/pi-coding-agent";

/** The data of the branch's custom entries of a type, newest first. Pi's `getBranch` copies the whole branch, on 0.73 in quadratic time. */
export function* branchEntries({ sessionManager: session }: ExtensionContext, type: string): Generator<unknown> {
  for (
    let entry = session.getLeafEntry();
    entry;
    entry = entry.parentId ? session.getEntry(entry.parentId) : undefined
  ) {
    if (entry.type === "custom" && entry.customType === type) yield entry.data;
  }
}
