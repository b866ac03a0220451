import { toolResult, unansweredCalls, userMessage } from "../agent/transcript.ts";
import type { Content, Message } from "../ports.ts";
import type { Conversation, Evidence } from "../store/conversations.ts";

const NOT_MADE = "This call was not made.";
export const OUTCOME_UNKNOWN =
  "This call was interrupted, and its outcome is unknown: it may have done all, part or none of its work. Check before you repeat it.";

export interface Entry {
  message: Message;
  evidence?: Evidence[];
}

/** How a child's conversation begins: some of an earlier one, and then messages of its own. */
export interface Opening {
  parent?: { conversation: Conversation; length: number };
  added: Entry[];
  askedAt: number;
  /** The child whose unfinished or outdated work it takes up. */
  continues?: string;
  /** Positions of the parent's messages that no longer hold, and which the child is told about. */
  waived?: number[];
}

export function messagesOf({ parent, added }: Opening): Message[] {
  return [...(parent?.conversation.messages.slice(0, parent.length) ?? []), ...added.map(({ message }) => message)];
}

/** Begins with a prompt, alone or after a copy of an earlier conversation. The files come first, so that siblings share them. */
export function openWith(
  prompt: string,
  files: { content: Content[]; evidence: Evidence[] },
  from: Conversation | undefined,
): Opening {
  const closing = unansweredCalls(from?.messages ?? []).map((call) => ({
    message: toolResult(call, from?.begun.has(call.id) ? OUTCOME_UNKNOWN : NOT_MADE, true),
  }));
  const length = from?.messages.length ?? 0;
  return {
    parent: from && { conversation: from, length },
    added: [
      ...closing,
      { message: userMessage([...files.content, { type: "text", text: prompt }]), evidence: files.evidence },
    ],
    askedAt: length + closing.length,
  };
}
