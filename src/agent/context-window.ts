import type { Message } from "@mariozechner/pi-ai";

const CHARS_PER_TOKEN = 3.5;
const IMAGE_TOKENS = 1500;
/** Far apart, so that drops are rare: each one invalidates the provider's prompt cache. */
const FULL = 0.8;
const ROOMY = 0.5;
const DROPPED = [
  { type: "text" as const, text: "[Output dropped to save context. Call again if you need it, for a smaller part.]" },
];

function tokensOf({ content }: Message): number {
  if (typeof content === "string") return content.length / CHARS_PER_TOKEN;
  let tokens = 0;
  for (const block of content)
    tokens +=
      block.type === "image"
        ? IMAGE_TOKENS
        : (block.type === "text" ? block.text : JSON.stringify(block)).length / CHARS_PER_TOKEN;
  return tokens;
}

/** Keeps a long child within its model's window by leaving out its oldest tool output. */
export class ContextWindow {
  readonly #size: number;
  /** Tool results before this position are left out. */
  #cut = 0;

  constructor(size: number) {
    this.#size = size;
  }

  fit(messages: Message[]): Message[] {
    const used = this.#size > 0 && messages.some(({ role }) => role === "toolResult") ? this.#estimate(messages) : 0;
    // The model has not seen the newest results yet, so they go only if the provider says that they do not fit.
    const unseen = messages.findLastIndex(({ role }) => role === "assistant");
    if (used > this.#size * FULL) this.#drop(messages, used - this.#size * ROOMY, unseen);
    return messages.map((message, index) =>
      index < this.#cut && message.role === "toolResult" ? { ...message, content: DROPPED } : message,
    );
  }

  /** After the provider has said that the request is too long. False if there is nothing left to drop. */
  shrink(messages: Message[]): boolean {
    const droppable = messages.slice(this.#cut).filter(({ role }) => role === "toolResult");
    this.#drop(messages, 1 + droppable.reduce((sum, message) => sum + tokensOf(message), 0) / 2, messages.length);
    return droppable.length > 0;
  }

  /** The provider's last count plus what came since, or our own count where that is higher. */
  #estimate(messages: Message[]): number {
    let counted = 0;
    let guessed = 0;
    for (const [index, message] of messages.entries()) {
      const tokens = index < this.#cut && message.role === "toolResult" ? 0 : tokensOf(message);
      counted = message.role === "assistant" ? message.usage.totalTokens : counted + tokens;
      guessed += tokens;
    }
    return Math.max(counted, guessed);
  }

  #drop(messages: Message[], tokens: number, before: number): void {
    for (let left = tokens; left > 0 && this.#cut < before; this.#cut++) {
      const message = messages[this.#cut] as Message;
      if (message.role === "toolResult") left -= tokensOf(message);
    }
  }
}
