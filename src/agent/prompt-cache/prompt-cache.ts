import type { Message, Model, ToolSpec } from "../../ports.ts";

/** A child's first request. */
export interface Opening {
  systemPrompt: string;
  tools: ToolSpec[];
  messages: Message[];
}

/** Knows what a session's children are about to send, so that text which they share is paid for once. */
export class PromptCache {
  /** Called while the child is still queued. It sends through the returned model, and leaves when it has ended. */
  join(model: Model, _opening: Opening): { model: Model; leave(): void } {
    return { model, leave() {} };
  }
}
