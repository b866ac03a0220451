// A child's conversation on disk: one file, to which each message is added as it is said.
// A child that goes on from another stores only where it branches off. docs/formats.md describes the lines.
import { join } from "node:path";
import * as z from "zod";
import { LineFile } from "../base/files.ts";
import { THINKING_LEVELS } from "../config/thinking-levels.ts";
import type { Message } from "../ports.ts";
import { readOwnLines } from "./own-lines.ts";
import type { Places } from "./paths.ts";
import { runIdOf } from "./read-records.ts";

/** What a tool call or an attached file showed a child or changed, in a form that can be checked later. */
const evidence = z.object({
  at: z.number(),
  /** Of the result of a call that can be made again without effect. */
  digest: z.string().optional(),
  /** One file, and its state afterwards. */
  path: z.string().optional(),
  state: z.string().optional(),
  /** The state of the whole tree afterwards, where we cannot tell what the call read. */
  tree: z.string().optional(),
  denied: z.boolean().optional(),
});

/** What a follow-up inherits. */
const setup = z.object({
  model: z.string(),
  /** The snippet named the model. */
  namedModel: z.boolean(),
  level: z.enum(THINKING_LEVELS),
  tools: z.array(z.string()),
  systemPrompt: z.string().optional(),
  /** The body of its agent file, and the texts of its skills. */
  agentPrompt: z.string().optional(),
  skillTexts: z.array(z.string()).optional(),
  includeContextFiles: z.boolean().optional(),
  cwd: z.string(),
  worktree: z.boolean().optional(),
});

const start = z.object({
  type: z.literal("start"),
  /** It begins with the first `length` messages of that conversation. */
  parent: z.object({ id: z.string(), length: z.int() }).optional(),
  /** Only where it differs from the parent's. */
  setup: setup.partial(),
  askedAt: z.int(),
  /** Positions of messages whose evidence no longer holds, and which the child was told about. */
  waived: z.array(z.int()).optional(),
  /** It was made up from a result of version 1, which kept no conversation. */
  rebuilt: z.boolean().optional(),
});

const message = z.looseObject({
  role: z.enum(["user", "assistant", "toolResult"]),
  content: z.array(z.looseObject({ type: z.string() })),
});

const line = z.discriminatedUnion("type", [
  start,
  z.object({ type: z.literal("message"), message, evidence: z.array(evidence).optional() }),
  /** A call with an effect is about to be made. */
  z.object({ type: z.literal("effect"), callId: z.string() }),
  z.object({ type: z.enum(["retry", "rejected"]), text: z.string() }),
]);

export type Evidence = z.infer<typeof evidence>;
export type Setup = z.infer<typeof setup>;
export type ConversationLine =
  Exclude<z.infer<typeof line>, { type: "message" }> | { type: "message"; message: Message; evidence?: Evidence[] };

export interface Conversation {
  id: string;
  /** Empty for the parent's own conversation. */
  setup: Partial<Setup>;
  askedAt: number;
  messages: Message[];
  /** For each message. */
  evidence: Evidence[][];
  /** Failed requests and rejected answers, each with the number of messages before it. */
  remarks: { at: number; type: "retry" | "rejected"; text: string }[];
  /** The calls of the last turn that have an effect and were begun. */
  begun: Set<string>;
  rebuilt: boolean;
}

export function conversationPath(places: Places, id: string): string {
  return join(places.runs, runIdOf(id), "conversations", `${id}.jsonl`);
}

/** Undefined if it, or one that it goes on from, is not on disk. `load` finds those. */
export function readConversation(
  places: Places,
  id: string,
  load = (parent: string): Conversation | undefined => readConversation(places, parent),
): Conversation | undefined {
  const [first, ...rest] = readOwnLines(conversationPath(places, id), 2, line) as Iterable<ConversationLine>;
  if (first?.type !== "start") return undefined;
  const { id: parentId, length = 0 } = first.parent ?? {};
  const parent = parentId === undefined ? undefined : load(parentId);
  if (length > (parent?.messages.length ?? 0)) return undefined;
  const conversation: Conversation = {
    id,
    setup: { ...parent?.setup, ...first.setup },
    askedAt: first.askedAt,
    messages: parent?.messages.slice(0, length) ?? [],
    evidence: parent?.evidence.slice(0, length).map((each, index) => (first.waived?.includes(index) ? [] : each)) ?? [],
    remarks: parent?.remarks.filter(({ at }) => at <= length) ?? [],
    begun: new Set(),
    rebuilt: first.rebuilt === true,
  };
  for (const each of rest) {
    if (each.type === "message") {
      if (each.message.role === "assistant") conversation.begun.clear();
      conversation.messages.push(each.message);
      conversation.evidence.push(each.evidence ?? []);
    } else if (each.type === "effect") conversation.begun.add(each.callId);
    else if (each.type !== "start") conversation.remarks.push({ ...each, at: conversation.messages.length });
  }
  return conversation;
}

export class ConversationWriter {
  readonly #file: LineFile;
  #onError: ((error: unknown) => void) | undefined;

  constructor(places: Places, id: string, onError: (error: unknown) => void) {
    this.#file = new LineFile(conversationPath(places, id));
    this.#onError = onError;
  }

  get isWhole(): boolean {
    return this.#onError !== undefined;
  }

  /** Never throws. After a failure nothing more is written, since a conversation with a gap would mislead its model. */
  write(added: ConversationLine): void {
    try {
      if (this.#onError) this.#file.append({ version: 2, ...added });
    } catch (error) {
      this.#onError?.(error);
      this.#onError = undefined;
    }
  }

  close(): void {
    this.#file.close();
  }
}
