// A request as a provider's cache sees it: a row of parts, of which only a prefix can be reused.

import { sha256 } from "../../base/files.ts";
import { remember } from "../../base/objects.ts";
import type { CachePlace, Message, ToolSpec } from "../../ports.ts";

export const CHARS_PER_TOKEN = 4;
const IMAGE_TOKENS = 1500;
/** How much shared text is given up so that a cut falls between lines or words. */
const CUT_REACH = 200;
export const SYSTEM_PART = 1;

/** What a provider can cache of a request. */
export interface RequestBody {
  systemPrompt: string;
  tools: ToolSpec[];
  messages: Message[];
}

export interface Part {
  /** Text that may be cut anywhere. It is empty in a part that can only be shared whole. */
  text: string;
  /** What else has to be equal for the part to be shared. */
  digest: string;
  tokens: number;
  /** A number counts runs of messages from the start of the request. The model's have odd numbers; see `CachePlace`. */
  stretch: "tools" | "system" | number;
  block?: number;
}

/** A position in a request: inside a part's text, or without `offset` at the part's end. */
export interface Position {
  part: number;
  offset?: number;
}

type PartContent = Pick<Part, "text" | "digest" | "tokens">;

/** Every turn sends the earlier messages again, and they need not be hashed again. */
const hashed = new WeakMap<object, PartContent>();

function ofText(text: string): PartContent {
  return { text, digest: "text", tokens: text.length / CHARS_PER_TOKEN };
}

function whole(owner: object, blocks: readonly object[], id = ""): PartContent {
  return remember(hashed, owner, () => {
    let tokens = 0;
    const written = blocks.map((block) => {
      const json = JSON.stringify(block);
      tokens += "type" in block && block.type === "image" ? IMAGE_TOKENS : json.length / CHARS_PER_TOKEN;
      return json;
    });
    return { text: "", digest: sha256(id + written.join()), tokens };
  });
}

export function partsOf({ tools, systemPrompt, messages }: RequestBody): Part[] {
  const declared = tools.map(({ name, description, parameters }) => ({ name, description, parameters }));
  const parts: Part[] = [
    { ...whole(declared, declared), stretch: "tools" },
    { ...ofText(systemPrompt), stretch: "system" },
  ];
  let [stretch, block, byModel] = [0, 0, false];
  for (const message of messages) {
    if (byModel !== (message.role === "assistant")) [stretch, block, byModel] = [stretch + 1, 0, !byModel];
    if (message.role === "assistant") parts.push({ ...whole(message, message.content), stretch });
    else if (message.role === "toolResult")
      parts.push({ ...whole(message, message.content, message.toolCallId), stretch, block: block++ });
    else
      for (const each of message.content) {
        // Pi leaves blank blocks out.
        if (each.type === "text" && !/\S/.test(each.text)) continue;
        parts.push({ ...(each.type === "text" ? ofText(each.text) : whole(each, [each])), stretch, block: block++ });
      }
  }
  return parts;
}

export function placeOf(parts: Part[], { part, offset }: Position): CachePlace {
  const { stretch, block, text } = parts[part] as Part;
  const within = typeof stretch === "number" ? (parts.at(-1)?.stretch as number) - stretch : stretch;
  return { within, block, inside: offset === undefined ? undefined : { text, offset } };
}

export function compare(a: Position, b: Position): number {
  return a.part - b.part || (a.offset ?? Number.MAX_SAFE_INTEGER) - (b.offset ?? Number.MAX_SAFE_INTEGER);
}

/**
 * The best place to end a block at or before a position. It goes back to the start of the line, or else of the word, since
 * two questions that begin alike do not mean that a third will.
 */
export function cutBefore(parts: Part[], { part, offset }: Position): Position {
  if (offset === undefined) return { part };
  const { text } = parts[part] as Part;
  const from = Math.max(0, offset - CUT_REACH);
  const near = text.slice(from, offset);
  const line = near.lastIndexOf("\n") + 1;
  if (line === 0 && from === 0) return { part: part - 1 };
  // Without a space either, this still never divides a surrogate pair.
  const at = from + (line || near.lastIndexOf(" ") + 1 || near.replace(/[\ud800-\udbff]$/, "").length);
  // Providers refuse a blank block.
  if (!/\S/.test(text.slice(0, at))) return { part: part - 1 };
  if (/\S/.test(text.slice(at))) return { part, offset: at };
  return cutBefore(parts, { part, offset: text.trimEnd().length - 1 });
}
