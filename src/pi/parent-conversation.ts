import { buildSessionContext, convertToLlm, type ExtensionContext } from "@mariozechner/pi-coding-agent";
import { callsOf, unansweredCalls, userMessage } from "../agent/transcript.ts";
import type { Message } from "../ports.ts";
import type { Hooks } from "./internals.ts";

/** The conversation up to an entry, as the session's `context` hooks would leave it for the parent's model. */
export async function parentConversation(
  ctx: ExtensionContext,
  hooks: Hooks,
  leafId: string | null,
): Promise<Message[]> {
  const { messages: stored } = buildSessionContext(ctx.sessionManager.getEntries(), leafId);
  const messages = convertToLlm(await hooks.runner.emitContext(stored)).flatMap((message): Message[] => {
    if (message.role === "user") return [userMessage(message.content)];
    if (message.role === "assistant")
      return message.stopReason === "error" || message.stopReason === "aborted" ? [] : [message];
    if (message.role !== "toolResult") return [];
    const { role, toolCallId, toolName, content, isError } = message;
    return [{ role, toolCallId, toolName, content, isError }];
  });
  // The last turn may be the call that has started this very run. A child that saw it would take the whole job for its own.
  const last = messages.findLastIndex((message) => message.role === "assistant" && callsOf(message).length > 0);
  return unansweredCalls(messages).length > 0 ? messages.slice(0, last) : messages;
}
