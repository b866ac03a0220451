import { statSync } from "node:fs";
import { join } from "node:path";
import { callsOf } from "../agent/transcript.ts";
import { readLines } from "../base/files.ts";
import { clipMiddle } from "../base/text.ts";
import { LIMITS } from "../config/limits.ts";
import { type Message, textOf } from "../ports.ts";
import { type Conversation, conversationPath, readConversation } from "./conversations.ts";
import { type Places, RUN_FILES } from "./paths.ts";
import { readChild, runIdOf } from "./read-records.ts";
import type { TranscriptEvent } from "./records.ts";

function eventsOf(message: Message, isPrompt: boolean): TranscriptEvent[] {
  const text = textOf(message.content);
  if (message.role === "user") return [{ type: isPrompt ? "prompt" : "steer", text }];
  if (message.role === "toolResult")
    return [{ type: "result", id: message.toolCallId, tool: message.toolName, text, isError: message.isError }];
  const calls = callsOf(message).map(
    ({ id, name, arguments: args }): TranscriptEvent => ({
      type: "call",
      id,
      tool: name,
      text: JSON.stringify(args) ?? "",
    }),
  );
  return text === "" ? calls : [{ type: "text", text }, ...calls];
}

/** A conversation as people read it. */
function transcriptOf({ messages, remarks, askedAt }: Conversation): TranscriptEvent[] {
  const remarksAt = (index: number): TranscriptEvent[] =>
    remarks.flatMap(({ at, type, text }) => (at === index ? [{ type, text }] : []));
  return messages.flatMap((message, index) => [
    ...eventsOf(message, index === 0 || index === askedAt),
    ...remarksAt(index + 1),
  ]);
}

/** Follows what one child says, whichever process runs it. */
export class TranscriptReader {
  lines: TranscriptEvent[] = [];
  readonly #places: Places;
  readonly #childId: string;
  readonly #maxBytes: number;
  #size: number | undefined;

  /** Each text is cut to `maxBytes`. */
  constructor(places: Places, childId: string, maxBytes: number = LIMITS.recordOutputBytes) {
    this.#places = places;
    this.#childId = childId;
    this.#maxBytes = maxBytes;
  }

  /** Brings `lines` up to date. Calls must not overlap. */
  async read(): Promise<void> {
    const places = this.#places;
    // A replayed or cached child has said nothing itself.
    const id = readChild(places, this.#childId)?.origin ?? this.#childId;
    const size = statSync(conversationPath(places, id), { throwIfNoEntry: false })?.size ?? 0;
    if (size === this.#size) return;
    this.#size = size;
    const conversation = readConversation(places, id);
    const lines = conversation && !conversation.rebuilt ? transcriptOf(conversation) : await this.#readVersion1(id);
    this.lines = lines.map((line) => ({ ...line, text: clipMiddle(line.text, this.#maxBytes) }));
  }

  /** Version 1 kept one file of events for a whole run. */
  async #readVersion1(id: string): Promise<TranscriptEvent[]> {
    const lines: TranscriptEvent[] = [];
    const path = join(this.#places.runs, runIdOf(id), RUN_FILES.transcripts);
    await readLines<TranscriptEvent>(
      path,
      (line) => typeof line.text === "string" && lines.push(line),
      `"child":${JSON.stringify(id)},`,
    );
    return lines;
  }
}
