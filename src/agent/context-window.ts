// Keeps a long child within its model's window. Old tool output and long arguments go first, then whole old turns.
import { clipMiddle, oneLine } from "../base/text.ts";
import { type AssistantMessage, type Content, type Message, textOf } from "../ports.ts";
import { callsOf, type Transcript, userMessage } from "./transcript.ts";

const CHARS_PER_TOKEN = 3.5;
const IMAGE_TOKENS = 1500;
/** A cut begins when this share of the window is used. */
const FULL = 0.8;
/** It goes down to this share, which is far lower because each cut loses what the provider has cached. */
const ROOMY = 0.5;
/** What is left of emptied turns may take this share. */
const REMAINS = 0.3;
/** Pi's library keeps 4,096 tokens of a window free and lets the answer have what is left, so the answer needs more. */
const RESERVED_TOKENS = 4096 + 1024;
const LONG_ARGUMENT_CHARS = 300;
const RECAP_BYTES = 4000;
const DROPPED = "[Output dropped to save context. Call again if you need it, for a smaller part.]";
const NOT_SHOWN = "[Output dropped: it does not fit your context, and you have not seen it. Ask for less at a time.]";

export function tokensOfText(chars: number): number {
  return chars / CHARS_PER_TOKEN;
}

export function tokensOf({ content }: Pick<Message, "content">): number {
  let tokens = 0;
  for (const block of content)
    tokens +=
      block.type === "image"
        ? IMAGE_TOKENS
        : tokensOfText((block.type === "text" ? block.text : JSON.stringify(block)).length);
  return tokens;
}

/** The window to plan with. A small one, such as a local model's, counts for less, so that `RESERVED_TOKENS` stay free. */
function usable(window: number): number {
  const fitting = (window - RESERVED_TOKENS) / FULL;
  return fitting >= window / 3 ? Math.min(window, fitting) : window;
}

/** The most that a prompt may take of a window, so that there is room to work. */
export function roomForPrompt(window: number): number {
  return window > 0 ? usable(window) * FULL : Number.POSITIVE_INFINITY;
}

function withoutLongArguments(message: AssistantMessage): AssistantMessage {
  const shorten = (_key: string, value: unknown): unknown =>
    typeof value === "string" && value.length > LONG_ARGUMENT_CHARS
      ? `[${value.length} characters, dropped to save context]`
      : value;
  const content = message.content.map((block) =>
    block.type === "toolCall"
      ? { ...block, arguments: JSON.parse(JSON.stringify(block.arguments ?? {}, shorten)) }
      : block,
  );
  return { ...message, content };
}

/** A message as the model gets it now; undefined if it is left out. What the user said always stays. */
function shown({ messages, cut }: Transcript, index: number): Message | undefined {
  const message = messages[index] as Message;
  if (message.role === "user") return message;
  if (index < cut.gone) return undefined;
  if (message.role === "assistant") {
    const kept = index < cut.emptied ? withoutLongArguments(message) : message;
    // A provider's library would lower the output limit by a count from before the cut.
    return index < cut.at ? { ...kept, usage: undefined } : kept;
  }
  const chars = cut.shortened[index];
  const say = (text: string): Message => ({ ...message, content: [{ type: "text", text }] as Content[] });
  if (index < cut.emptied && chars !== 0)
    return tokensOf(message) > tokensOfText(DROPPED.length) ? say(DROPPED) : message;
  return chars === undefined ? message : say(`${textOf(message.content).slice(0, chars)}\n${NOT_SHOWN}`.trim());
}

function sizeOf(transcript: Transcript, from: number, to: number): number {
  let tokens = 0;
  for (let index = from; index < to; index++) tokens += tokensOf(shown(transcript, index) ?? { content: [] });
  return tokens;
}

/** Stands for the turns that are gone, so that the model knows how far it has come. */
function recap({ messages, cut }: Transcript): Message {
  const lines = messages.slice(0, cut.gone).flatMap((message) => {
    if (message.role !== "assistant") return [];
    const calls = callsOf(withoutLongArguments(message)).map((call) =>
      oneLine(`${call.name} ${JSON.stringify(call.arguments)}`, 120),
    );
    return [oneLine(textOf(message.content), 300), ...calls].filter(Boolean);
  });
  return userMessage(
    `[Your earlier turns were dropped to save context. They were:]\n${clipMiddle(lines.join("\n"), RECAP_BYTES)}`,
  );
}

/** How many tokens the provider counts for each that we guess. Text in some languages takes far more than English does. */
function density(transcript: Transcript, fixed: number): number {
  const { messages, cut } = transcript;
  const last = messages.findLastIndex(({ role }) => role === "assistant");
  const counted = last >= cut.at ? (messages[last] as AssistantMessage).usage?.totalTokens : undefined;
  return Math.max(1, (counted ?? 0) / (fixed + sizeOf(transcript, 0, last + 1)));
}

/** Cuts until the messages take `room` tokens, or `most` if that would take output which the model has not seen. */
function cutTo(transcript: Transcript, room: number, most: number): void {
  const { messages, cut } = transcript;
  const newest = messages.findLastIndex(({ role }) => role === "assistant");
  if (newest < 0) return;
  let used = sizeOf(transcript, 0, messages.length);
  const change = (index: number, how: () => void): void => {
    used -= sizeOf(transcript, index, index + 1);
    how();
    used += sizeOf(transcript, index, index + 1);
  };
  while (used > room && cut.emptied <= newest) change(cut.emptied, () => cut.emptied++);
  let remains = sizeOf(transcript, cut.gone, Math.min(cut.emptied, newest));
  const target = remains > (room / ROOMY) * REMAINS ? remains / 3 : remains;
  // A turn goes together with its results, so the cut ends before a message of the model.
  while (cut.gone < newest && (remains > target || (cut.gone > 0 && messages[cut.gone]?.role !== "assistant"))) {
    remains -= sizeOf(transcript, cut.gone, cut.gone + 1);
    change(cut.gone, () => cut.gone++);
  }
  cut.emptied = Math.max(cut.emptied, cut.gone);
  const unseen = [...messages.keys()].filter((index) => index > newest && messages[index]?.role === "toolResult");
  for (const index of unseen.toReversed()) {
    if (used <= most) break;
    const fitting = sizeOf(transcript, index, index + 1) - (used - most) - tokensOfText(NOT_SHOWN.length);
    const chars = index === unseen[0] ? Math.max(0, Math.floor(fitting * CHARS_PER_TOKEN)) : 0;
    if (tokensOf(messages[index] as Message) > tokensOfText(NOT_SHOWN.length))
      change(index, () => Object.assign(cut.shortened, { [index]: chars }));
  }
  cut.at = messages.length;
}

/** Tools end in any order, and some providers pair results with calls by position. */
function inCallOrder(messages: Message[]): Message[] {
  let turn = 0;
  let ids: string[] = [];
  const ranked = messages.map((message) => {
    if (message.role === "toolResult") return { message, turn, rank: ids.indexOf(message.toolCallId) };
    ids = message.role === "assistant" ? callsOf(message).map(({ id }) => id) : [];
    return { message, turn: ++turn, rank: -1 };
  });
  return ranked.sort((a, b) => a.turn - b.turn || a.rank - b.rank).map(({ message }) => message);
}

/** The messages to send. `fixed` is the size of the system prompt and the tools, in tokens. */
export function fitWindow(transcript: Transcript, modelWindow: number, fixed: number): Message[] {
  const { messages, cut } = transcript;
  const window = (cut.window ?? usable(modelWindow)) / density(transcript, fixed);
  const overhead = fixed + (cut.gone > 0 ? tokensOfText(RECAP_BYTES) : 0);
  if (window > 0 && overhead + sizeOf(transcript, 0, messages.length) > window * FULL)
    cutTo(transcript, window * ROOMY - overhead, window * FULL - overhead);
  const sent = messages.flatMap((_, index) => [
    ...(index === cut.gone && index > 0 ? [recap(transcript)] : []),
    ...[shown(transcript, index) ?? []].flat(),
  ]);
  return inCallOrder(sent);
}

/** After the provider has said that the request is too long. False if there is nothing left to drop. */
export function shrinkWindow(transcript: Transcript, fixed: number): boolean {
  const size = (): number => fixed + sizeOf(transcript, 0, transcript.messages.length);
  const before = size();
  transcript.cut.window = before * density(transcript, fixed) * 0.9;
  fitWindow(transcript, 0, fixed);
  return size() < before * 0.99;
}

/** How many of this child's tool results were left out after the model had seen them, and how many before. */
export function countDropped(transcript: Transcript): { seen: number; unseen: number } | undefined {
  const { messages, cut, askedAt } = transcript;
  const dropped = [...messages.keys()].filter(
    (index) =>
      index > askedAt && messages[index]?.role === "toolResult" && shown(transcript, index) !== messages[index],
  );
  const unseen = dropped.filter((index) => index in cut.shortened).length;
  return dropped.length > 0 ? { seen: dropped.length - unseen, unseen } : undefined;
}
