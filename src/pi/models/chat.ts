import type { Api, AssistantMessage, Context, Model, Usage as PiUsage, ProviderResponse } from "@mariozechner/pi-ai";
import { isContextOverflow } from "@mariozechner/pi-ai";
import type { ExtensionAPI, ModelRegistry, SettingsManager } from "@mariozechner/pi-coding-agent";
import { messageOf } from "../../base/errors.ts";
import { type Message, type ModelRequest, type Reply, textOf } from "../../ports.ts";
import type { ThinkingLevel, Usage } from "../../snippet-api/types.ts";
import { withCachePlan } from "../cache-marks.ts";
import type { Hooks } from "../internals.ts";
import { release } from "../release/chosen.ts";
import { providerHooks } from "./provider-hooks.ts";

export interface Connection {
  pi: ExtensionAPI;
  hooks: Hooks;
  registry: ModelRegistry;
  settings: SettingsManager;
  /** Shared by a run's children, so that providers route them to the same prompt cache. */
  cacheKey: string;
}

export function usageOf({ input, output, cacheRead = 0, cacheWrite = 0, totalTokens, cost }: PiUsage): Usage {
  const inputTokens = input + cacheRead + cacheWrite;
  return {
    inputTokens,
    cacheReadTokens: cacheRead,
    cacheWriteTokens: cacheWrite,
    outputTokens: output,
    totalTokens: totalTokens || inputTokens + output,
    cost: cost.total,
  };
}

function blankMessage({ api, provider, id }: Model<Api>): AssistantMessage {
  const zero = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const usage = { ...zero, totalTokens: 0, cost: { ...zero, total: 0 } };
  return { role: "assistant", content: [], api, provider, model: id, usage, stopReason: "stop", timestamp: 0 };
}

function retryAfterOf({ headers }: ProviderResponse): number | undefined {
  const after = headers["retry-after"] ?? "";
  const given = [
    Number.parseFloat(headers["retry-after-ms"] ?? ""),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now(),
  ];
  return given.find((ms) => ms >= 0);
}

function toReply(model: Model<Api>, message: AssistantMessage, refused: ProviderResponse | undefined): Reply {
  const { stopReason, errorMessage } = message;
  const reply: Reply = { message, usage: usageOf(message.usage), model: `${message.provider}/${message.model}` };
  if (stopReason === "stop" || stopReason === "toolUse") return reply;
  const words =
    stopReason === "length"
      ? 'The answer was cut off at the model\'s output limit (stop reason "length").'
      : `The model stopped early (${stopReason}).`;
  const failure = {
    message: errorMessage ?? words,
    status: refused?.status,
    retryAfterMs: refused && retryAfterOf(refused),
    transient: release.isTransient(message),
    tooLong: refused?.status !== 429 && isContextOverflow(message, model.contextWindow),
  };
  return { ...reply, failure };
}

/** Adds the fields that Pi expects and our messages may lack. */
function toPi(message: Message, model: Model<Api>, blockImages: boolean): object {
  if (message.role === "assistant") {
    const blank = blankMessage(model);
    return { ...blank, ...message, usage: message.usage ?? blank.usage };
  }
  const content = message.content.map((block) =>
    blockImages && block.type === "image" ? { type: "text", text: "The user's settings block images." } : block,
  );
  return { ...message, content, timestamp: 0 };
}

/** Makes one request. Never rejects. */
export async function sendChat(
  { pi, hooks, registry, settings, cacheKey }: Connection,
  model: Model<Api>,
  level: ThinkingLevel,
  request: ModelRequest,
): Promise<Reply> {
  let started = false;
  let refused: ProviderResponse | undefined;
  const context = {
    systemPrompt: request.systemPrompt,
    tools: request.tools.map(({ name, description, parameters }) => ({ name, description, parameters })),
    messages: request.messages.map((message) => toPi(message, model, settings.getBlockImages())),
  } as Context;
  const options = {
    signal: request.signal,
    reasoning: level === "off" ? undefined : level,
    thinkingBudgets: settings.getThinkingBudgets(),
    transport: settings.getTransport(),
    sessionId: cacheKey,
    // Siblings share the id, and must not continue each other's threads.
    disableContinuation: true,
    // We retry, so that a 429 slows the siblings too and a cancel is obeyed.
    maxRetries: 0,
    timeoutMs: settings.getProviderRetrySettings().timeoutMs,
  };
  let message: AssistantMessage;
  try {
    message = await release.complete(registry, {
      model,
      context,
      options: withCachePlan({ ...options, ...providerHooks(hooks, model, request.signal) }, model, request),
      onRefused(response) {
        refused = response;
      },
      onProgress(partial) {
        if (!started) request.onStart?.();
        started = true;
        request.onText(textOf(partial.content));
      },
    });
    release.addUsage(pi, message);
  } catch (error) {
    message = { ...blankMessage(model), stopReason: "error", errorMessage: messageOf(error) };
  }
  return toReply(model, message, refused);
}
