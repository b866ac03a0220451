// Moves the cache marks in a request that Pi has built, in each wire format that has them. The text and its order never change.

import type { Api, Model } from "@mariozechner/pi-ai";
import { isRecord } from "../base/objects.ts";
import type { CacheMarks, CachePlace } from "../ports.ts";

type Json = Record<string, unknown>;

/** How a format marks the end of a prefix. */
export interface Marking {
  /** Anthropic's, which OpenRouter passes on; Bedrock's, which is a block of its own; or OpenAI's. */
  field: "cache_control" | "cachePoint" | "prompt_cache_breakpoint";
  value: Json;
}

/** The most that any provider accepts. */
const MAX_MARKS = 4;
/** The lengths of text by which a cut is looked for, once a hook has moved it. */
const ANCHORS = [64, 16, 4];
const THINKING = ["thinking", "redacted_thinking"];

/** A block of a message, or a tool's result where that is a message of its own. */
interface Slot {
  owner: Json;
  /** The owner's field that has the block, in a list or as a bare string. */
  field: string;
  block?: Json;
  /** What the block has been cut into. Each is known by the offset in the planned text at which it ends. */
  pieces?: { block: Json; end?: number }[];
}

function listOf(value: unknown): Json[] {
  return Array.isArray(value) ? value.filter(isRecord) : [];
}

/** Undefined if the provider takes no marks. Pi has marked the request if it does, except for OpenAI. */
export function markingOf(payload: Json, model: Model<Api>): Marking | undefined {
  const compat = model.compat as { supportsExplicitPromptCacheMode?: boolean } | undefined;
  // Pi leaves the key out where caching is off, and ChatGPT's servers take no cache options.
  if (model.api === "openai-responses" && compat?.supportsExplicitPromptCacheMode && Array.isArray(payload.input))
    return payload.prompt_cache_key && "max_output_tokens" in payload
      ? { field: "prompt_cache_breakpoint", value: { mode: "explicit" } }
      : undefined;
  const blocks = [payload.system, ...listOf(payload.messages).map(({ content }) => content)].flatMap(listOf);
  for (const field of ["cache_control", "cachePoint"] as const) {
    const value = blocks.find((block) => isRecord(block[field]))?.[field];
    if (isRecord(value)) return { field, value };
  }
  return undefined;
}

function without(block: Json, field: string): Json {
  const { [field]: _, ...rest } = block;
  return rest;
}

/** Gives `owner` unmarked copies of its blocks, which may then be changed. */
function slotsOf(owner: Json, field: string, marking: Marking): Slot[] {
  const content = owner[field];
  if (!Array.isArray(content)) return typeof content === "string" ? [{ owner, field }] : [];
  const blocks = listOf(content).flatMap((block) => (block.cachePoint ? [] : [without(block, marking.field)]));
  owner[field] = blocks;
  return blocks.map((block) => ({ owner, field, block }));
}

/** The system prompt's blocks, and those of each stretch of messages, the last stretch first. */
function layOut(payload: Json, marking: Marking): { system: Slot[]; stretches: Slot[][] } {
  const list = marking.field === "prompt_cache_breakpoint" ? "input" : "messages";
  const messages = listOf(payload[list]).map((message) => ({ ...message }));
  payload[list] = messages;
  const system = slotsOf(payload, "system", marking);
  const stretches: Slot[][] = [];
  let lastFromModel: boolean | undefined;
  for (const message of messages) {
    const isResult = message.role === "tool" || String(message.type).endsWith("_output");
    const slots = slotsOf(message, isResult && "output" in message ? "output" : "content", marking);
    if (message.role === "system" || message.role === "developer") {
      if (stretches.length === 0) system.push(...slots);
      continue;
    }
    const isFromModel = !isResult && message.role !== "user";
    if (isFromModel !== lastFromModel) stretches.push([]);
    lastFromModel = isFromModel;
    // Thinking takes no mark, and at OpenAI nothing that the model said does.
    const usable = isFromModel
      ? slots.filter(
          ({ block }) => list !== "input" && !THINKING.includes(String(block?.type)) && !block?.reasoningContent,
        )
      : slots;
    for (const slot of isResult ? usable.slice(-1) : usable) stretches.at(-1)?.push(slot);
  }
  return { system, stretches: stretches.reverse() };
}

function textOf({ owner, field, block }: Slot): string | undefined {
  const text = block ? block.text : owner[field];
  return typeof text === "string" ? text : undefined;
}

/** Where a cut that was planned for one text lies in the text as it is now. It depends only on what comes before the cut. */
function findCut(now: string, { text, offset }: { text: string; offset: number }): number | undefined {
  const before = text.slice(0, offset);
  if (now === text || now.slice(0, offset) === before) return offset;
  for (const length of ANCHORS) {
    const anchor = before.slice(-length);
    let found = -1;
    for (let at = before.indexOf(anchor); at >= 0; at = before.indexOf(anchor, at + 1)) {
      found = now.indexOf(anchor, found + 1);
      if (found < 0) break;
    }
    if (found >= 0) return found + anchor.length;
  }
  return undefined;
}

/** A copy of the payload that has the plan's cuts and marks in place of Pi's marks. */
export function withMarks(original: Json, marking: Marking, plan: CacheMarks): Json {
  const payload = { ...original };
  const { system, stretches } = layOut(payload, marking);
  const isOpenAi = marking.field === "prompt_cache_breakpoint";
  // An hour's entry costs twice the input, and siblings read theirs within seconds.
  const value = plan.lasting ? marking.value : without(marking.value, "ttl");

  const slotAt = ({ within, block, inside }: CachePlace): Slot | undefined => {
    if (typeof within !== "number") return system.at(-1);
    const slots = stretches[within] ?? [];
    const counted = slots[block ?? -1] ?? slots.at(-1);
    // Pi may have replaced some images with one line of text, which moves the blocks after them.
    if (inside && counted && textOf(counted) !== inside.text)
      return slots.find((slot) => textOf(slot) === inside.text) ?? counted;
    return counted ?? stretches[within + 1]?.at(-1);
  };
  const blockOf = (slot: Slot): Json => {
    if (!slot.block) {
      slot.block = { type: isOpenAi ? "input_text" : "text", text: slot.owner[slot.field] };
      slot.owner[slot.field] = [slot.block];
    }
    return slot.block;
  };
  const insertAfter = ({ owner, field }: Slot, block: Json, next: Json): void => {
    const blocks = owner[field] as Json[];
    blocks.splice(blocks.indexOf(block) + 1, 0, next);
  };

  /** For each slot that has been cut: its whole text, and how much of that is in pieces already. */
  const wholeTexts = new Map<Slot, { text: string; done: number }>();
  for (const [cut, slot] of plan.cuts.map((each) => [each, slotAt(each)] as const)) {
    if (!slot || !cut.inside) continue;
    const { text, done } = wholeTexts.get(slot) ?? { text: textOf(slot) ?? "", done: 0 };
    const at = findCut(text, cut.inside) ?? 0;
    const [head, rest] = [text.slice(done, at), text.slice(at)];
    if (!/\S/.test(head) || !/\S/.test(rest)) continue;
    const block = blockOf(slot);
    const piece = { ...block, text: head };
    const blocks = slot.owner[slot.field] as Json[];
    blocks.splice(blocks.indexOf(block), 0, piece);
    block.text = rest;
    wholeTexts.set(slot, { text, done: at });
    slot.pieces = [...(slot.pieces ?? []), { block: piece, end: cut.inside.offset }];
  }

  const marks = plan.marks.slice(0, MAX_MARKS);
  if (Array.isArray(payload.tools)) {
    const kept = marks.some(({ within }) => within === "tools");
    payload.tools = listOf(payload.tools).map((tool) =>
      kept && tool[marking.field] ? { ...tool, [marking.field]: value } : without(tool, marking.field),
    );
  }
  const marked = new Set<Json>();
  for (const place of marks) {
    const slot = place.within === "tools" ? undefined : slotAt(place);
    if (!slot || textOf(slot)?.trim() === "") continue;
    const block = place.inside ? slot.pieces?.find(({ end }) => end === place.inside?.offset)?.block : blockOf(slot);
    if (!block || marked.has(block)) continue;
    marked.add(block);
    if (marking.field === "cachePoint") insertAfter(slot, block, { cachePoint: value });
    else block[marking.field] = value;
  }
  if (!isOpenAi) return payload;
  // Unless told otherwise OpenAI marks the end by itself, and then also finds the earlier turns of a resumed child.
  const last = stretches[0]?.at(-1)?.block;
  if (last && marked.has(last)) delete last[marking.field];
  else payload.prompt_cache_options = { ...(payload.prompt_cache_options as Json), mode: "explicit" };
  return payload;
}
