// Turns what Pi hands back into a Reply.
import type { Api, AssistantMessage, Model, Usage as PiUsage, ProviderResponse } from "@mariozechner/pi-ai";
import { isContextOverflow } from "@mariozechner/pi-ai";
import type { ProviderFailure, Reply } from "../../ports.ts";
import type { Usage } from "../../snippet-api/types.ts";
import { release } from "../release/chosen.ts";

/** Pi lowers the output limit so that this many tokens of the window, or this share of it, stay free. */
const WINDOW_MARGIN = { tokens: 4096, share: 0.15 };

/** What was seen of a request besides its message. */
export interface Observed {
  /** The last response, if it had an error status. */
  refused?: ProviderResponse;
  /** The stream's error event. */
  errorEvent?: unknown;
  /** The stream marked its text as a refusal. */
  declined?: boolean;
  routed?: boolean;
}

/** Without a model, the cost is taken as it is given. */
export function usageOf(usage: PiUsage, model?: Pick<Model<Api>, "cost">): Usage {
  const { input, output, cacheRead = 0, cacheWrite = 0 } = usage;
  const inputTokens = input + cacheRead + cacheWrite;
  const totalTokens = usage.totalTokens || inputTokens + output;
  // Pi's list marks a price that varies with a negative number.
  const cost = Math.max(0, usage.cost.total);
  const isPriced = cost > 0 || !model || model.cost?.input > 0 || model.cost?.output > 0;
  return {
    inputTokens,
    cacheReadTokens: cacheRead,
    cacheWriteTokens: cacheWrite,
    outputTokens: output,
    totalTokens,
    cost,
    ...(!isPriced && totalTokens > 0 && { unpricedTokens: totalTokens }),
  };
}

function retryAfterOf({ headers }: ProviderResponse): number | undefined {
  const after = headers["retry-after"] ?? "";
  const given = [
    Number.parseFloat(headers["retry-after-ms"] ?? ""),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now(),
  ];
  return given.find((ms) => ms >= 0);
}

/** Bedrock's adapter gives the status only among the message's diagnostics. */
function diagnosedStatus({ diagnostics = [] }: AssistantMessage): number | undefined {
  const status = diagnostics.findLast(({ type }) => type === "bedrock_response_failure")?.details?.status;
  return typeof status === "number" && status >= 400 ? status : undefined;
}

/** Whether it was the window, and not the model's own output limit, that cut the answer off. */
function ranOutOfWindow({ stopReason, usage }: AssistantMessage, { contextWindow, maxTokens }: Model<Api>): boolean {
  const margin = Math.max(WINDOW_MARGIN.tokens, contextWindow * WINDOW_MARGIN.share);
  const isFull = contextWindow > 0 && usage.totalTokens + margin >= contextWindow * 0.95;
  return stopReason === "length" && usage.output < maxTokens && isFull;
}

/** OpenAI's models can end a response with a remark on what they will do next. */
function isPreamble({ endTurn, content }: AssistantMessage): boolean {
  if (endTurn !== undefined) return !endTurn;
  const signature = content.findLast((block) => block.type === "text")?.textSignature;
  return signature?.includes('"phase":"commentary"') ?? false;
}

function failureOf(model: Model<Api>, message: AssistantMessage, seen: Observed): ProviderFailure | undefined {
  const { stopReason, errorMessage } = message;
  if (seen.declined) return { message: "The model refused to answer.", stopReason: "refusal" };
  if (stopReason === "stop" || stopReason === "toolUse") return undefined;
  const words =
    stopReason === "length"
      ? 'The answer was cut off at the model\'s output limit (stop reason "length").'
      : `The model stopped early (${stopReason}).`;
  const { refused } = seen;
  const verdict = release.judge(message);
  return {
    ...verdict,
    message: errorMessage ?? words,
    status: refused?.status ?? diagnosedStatus(message),
    retryAfterMs: refused && retryAfterOf(refused),
    event: seen.errorEvent,
    transient: verdict.transient || refused?.headers["x-should-retry"] === "true",
    tooLong: isContextOverflow(message, model.contextWindow) || ranOutOfWindow(message, model),
    routed: seen.routed,
  };
}

export function toReply(model: Model<Api>, message: AssistantMessage, seen: Observed): Reply {
  const reply: Reply = { message, usage: usageOf(message.usage, model), model: `${message.provider}/${message.model}` };
  const failure = failureOf(model, message, seen);
  if (failure) return { ...reply, failure };
  return isPreamble(message) ? { ...reply, preamble: true } : reply;
}
