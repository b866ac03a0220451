import { oneLine } from "../base/text.ts";
import type { ChildRecord } from "../store/records.ts";

const LABEL_BYTES = 80;
const MIN_SHARED = 4;

function isSpace(text: string, index: number): boolean {
  return index < 0 || index >= text.length || /[\s"'`，。：]/.test(text.charAt(index));
}

/** The words of `prompt` that its sibling's lacks; undefined if the two have too little in common to tell. */
export function differingPart(prompt: string, sibling: string): string | undefined {
  if (prompt === sibling) return undefined;
  const shorter = Math.min(prompt.length, sibling.length);
  let start = 0;
  while (start < shorter && prompt[start] === sibling[start]) start++;
  let shared = 0;
  while (shared < shorter - start && prompt[prompt.length - 1 - shared] === sibling[sibling.length - 1 - shared])
    shared++;
  if (start + shared < MIN_SHARED) return undefined;
  let end = prompt.length - shared;
  for (const limit = start - 60; start > limit && !isSpace(prompt, start - 1); ) start--;
  for (const limit = end + 60; end < limit && !isSpace(prompt, end); ) end++;
  return oneLine(prompt.slice(start, end), LABEL_BYTES).replace(/[.,:;]$/, "") || undefined;
}

/** Labels each child by comparing it with the sibling before it, so the work is linear in their number. */
export class Labeller {
  readonly #previous = new Map<unknown, { prompt: string; child: ChildRecord; named: boolean }>();

  /** Returns the earlier sibling if that one's label changed too. */
  label(group: unknown, child: ChildRecord, prompt: string): ChildRecord | undefined {
    const previous = this.#previous.get(group);
    const part = previous && differingPart(prompt, previous.prompt);
    child.label = part ?? oneLine(prompt, LABEL_BYTES);
    this.#previous.set(group, { prompt, child, named: part !== undefined });
    if (!previous || previous.named || part === undefined) return undefined;
    previous.child.label = differingPart(previous.prompt, prompt) ?? previous.child.label;
    return previous.child;
  }
}
