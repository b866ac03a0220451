// Keeps a long child within its model's window by leaving out its oldest tool output.
import type { Message } from "../ports.ts";
import type { Transcript } from "./transcript.ts";

const CHARS_PER_TOKEN = 3.5;
const IMAGE_TOKENS = 1500;
/** Far apart, so that drops are rare: each one invalidates the provider's prompt cache. */
const FULL = 0.8;
const ROOMY = 0.5;
const DROPPED = [
  { type: "text" as const, text: "[Output dropped to save context. Call again if you need it, for a smaller part.]" },
];

function tokensOf({ content }: Message): number {
  let tokens = 0;
  for (const block of content)
    tokens +=
      block.type === "image"
        ? IMAGE_TOKENS
        : (block.type === "text" ? block.text : JSON.stringify(block)).length / CHARS_PER_TOKEN;
  return tokens;
}

/** The provider's last count plus what came since, or our own count where that is higher. */
function estimate({ messages, cut }: Transcript): number {
  let counted = 0;
  let guessed = 0;
  for (const [index, message] of messages.entries()) {
    const tokens = index < cut && message.role === "toolResult" ? 0 : tokensOf(message);
    counted = message.role === "assistant" ? (message.usage?.totalTokens ?? 0) : counted + tokens;
    guessed += tokens;
  }
  return Math.max(counted, guessed);
}

function drop(transcript: Transcript, tokens: number, before: number): void {
  for (let left = tokens; left > 0 && transcript.cut < before; transcript.cut++) {
    const message = transcript.messages[transcript.cut] as Message;
    if (message.role === "toolResult") left -= tokensOf(message);
  }
}

/** The messages to send. */
export function fitWindow(transcript: Transcript, size: number): Message[] {
  const { messages } = transcript;
  const used = size > 0 ? estimate(transcript) : 0;
  // The model has not seen the newest results yet, so they go only if the provider says that they do not fit.
  const unseen = messages.findLastIndex(({ role }) => role === "assistant");
  if (used > size * FULL) drop(transcript, used - size * ROOMY, unseen);
  return messages.map((message, index) =>
    index < transcript.cut && message.role === "toolResult" ? { ...message, content: DROPPED } : message,
  );
}

/** After the provider has said that the request is too long. False if there is nothing left to drop. */
export function shrinkWindow(transcript: Transcript): boolean {
  const droppable = transcript.messages.slice(transcript.cut).filter(({ role }) => role === "toolResult");
  drop(transcript, 1 + droppable.reduce((sum, message) => sum + tokensOf(message), 0) / 2, transcript.messages.length);
  return droppable.length > 0;
}
