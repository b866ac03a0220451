import type { AssistantMessage, Content, Message, ToolCall, ToolResultMessage, UserMessage } from "../ports.ts";

/** A child's conversation, as a plain value. `advance` in loop.ts is the only thing that adds to it. */
export interface Transcript {
  id: string;
  systemPrompt: string;
  messages: Message[];
  /** Tool output before this position no longer goes to the model; see context-window.ts. */
  cut: number;
}

export function emptyTranscript(id: string, systemPrompt: string): Transcript {
  return { id, systemPrompt, messages: [], cut: 0 };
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
