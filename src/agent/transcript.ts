import type { AssistantMessage, Content, Message, ToolCall, ToolResultMessage, UserMessage } from "../ports.ts";

/**
 * A child's conversation, as a plain value. A spawn advances a new one, a follow-up or a revision advances a copy of
 * another child's, and a resume advances a copy of the one that was cut short.
 */
export interface Transcript {
  id: string;
  systemPrompt: string;
  messages: Message[];
  /** The position of this child's own prompt. What comes before it was said by the child that it goes on from. */
  askedAt: number;
  cut: Cut;
}

/** What is left out of requests so that they fit the model's window. The messages themselves stay whole. */
export interface Cut {
  /** Turns before this position are left out altogether. */
  gone: number;
  /** Tool output and long arguments before this position are left out. */
  emptied: number;
  /** By position, how many characters are kept of output that did not fit even once. */
  shortened: Record<number, number>;
  /** How many messages there were at the last cut. The provider's counts in those are out of date. */
  at: number;
  /** A smaller window than the model's, once its provider has refused a request as too long. */
  window?: number;
}

export function newTranscript(
  id: string,
  systemPrompt: string,
  messages: Message[],
  askedAt = messages.length - 1,
): Transcript {
  return { id, systemPrompt, messages, askedAt, cut: { gone: 0, emptied: 0, shortened: {}, at: 0 } };
}

export function userMessage(content: string | Content[]): UserMessage {
  return { role: "user", content: typeof content === "string" ? [{ type: "text", text: content }] : content };
}

export function toolResult(call: ToolCall, content: string | Content[], isError: boolean): ToolResultMessage {
  return {
    role: "toolResult",
    toolCallId: call.id,
    toolName: call.name,
    content: userMessage(content).content,
    isError,
  };
}

export function callsOf(message: AssistantMessage): ToolCall[] {
  return message.content.filter((block) => block.type === "toolCall");
}

/** The position of the model's last message before `index`; -1 if there is none. */
export function turnBefore(messages: Message[], index: number): number {
  let at = index - 1;
  while (at >= 0 && messages[at]?.role !== "assistant") at--;
  return at;
}

/** The call that the message at `index` answers, if that is a tool's result. */
export function callAnsweredAt(messages: Message[], index: number): ToolCall | undefined {
  const result = messages[index];
  if (result?.role !== "toolResult") return undefined;
  const turn = messages[turnBefore(messages, index)] as AssistantMessage | undefined;
  return turn && callsOf(turn).find(({ id }) => id === result.toolCallId);
}

/** The model's last message and the results that it has got, unless somebody has spoken since. */
export function lastTurn(messages: Message[]): { message: AssistantMessage; results: ToolResultMessage[] } | undefined {
  const index = messages.findLastIndex(({ role }) => role !== "toolResult");
  const message = messages[index];
  return message?.role === "assistant"
    ? { message, results: messages.slice(index + 1) as ToolResultMessage[] }
    : undefined;
}

export function unansweredCalls(messages: Message[]): ToolCall[] {
  const turn = lastTurn(messages);
  return turn
    ? callsOf(turn.message).filter(({ id }) => !turn.results.some(({ toolCallId }) => toolCallId === id))
    : [];
}
