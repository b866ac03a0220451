import type { Api, AssistantMessage, Context, Model, SimpleStreamOptions } from "@mariozechner/pi-ai";
import type { ExtensionAPI, ModelRegistry, SettingsManager } from "@mariozechner/pi-coding-agent";
import { ANSWER_TOOL } from "../../agent/loop.ts";
import { callsOf } from "../../agent/transcript.ts";
import { messageOf } from "../../base/errors.ts";
import { pick } from "../../base/objects.ts";
import { type ModelRequest, type Reply, textOf } from "../../ports.ts";
import type { ThinkingLevel } from "../../snippet-api/types.ts";
import { withCachePlan } from "../cache-marks.ts";
import type { Hooks } from "../internals.ts";
import { release } from "../release/chosen.ts";
import type { Conversations } from "./conversations.ts";
import { providerHooks } from "./provider-hooks.ts";
import { type Observed, toReply } from "./reply.ts";

export interface Connection {
  pi: ExtensionAPI;
  hooks: Hooks;
  registry: ModelRegistry;
  settings: SettingsManager;
  conversations: Conversations;
}

/** Where a request goes. */
interface Target {
  model: Model<Api>;
  level: ThinkingLevel;
}

function blankMessage({ api, provider, id }: Model<Api>): AssistantMessage {
  const zero = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const usage = { ...zero, totalTokens: 0, cost: { ...zero, total: 0 } };
  return { role: "assistant", content: [], api, provider, model: id, usage, stopReason: "stop", timestamp: 0 };
}

/** Adds the fields that Pi expects and our messages may lack. */
function toContext({ systemPrompt, tools, messages }: ModelRequest, model: Model<Api>, blockImages: boolean): Context {
  const blank = blankMessage(model);
  // Pi fits the output limit to the newest usage that it finds. An older one may count text that has been dropped since.
  const newest = messages.findLast(({ role }) => role === "assistant");
  return {
    systemPrompt,
    tools: tools.map((tool) => pick(tool, ["name", "description", "parameters", "constrainedSampling"])),
    messages: messages.map((message) => {
      if (message.role === "assistant")
        return { ...blank, ...message, usage: { ...blank.usage, ...(message === newest && message.usage) } };
      const content = message.content.map((block) =>
        blockImages && block.type === "image" ? { type: "text", text: "The user's settings block images." } : block,
      );
      return { ...message, content, timestamp: 0 };
    }),
  } as Context;
}

/** Pi's message for the Responses formats leaves out an error's code, and passes a refusal as an answer. */
function watchEvents(options: SimpleStreamOptions, seen: Observed): SimpleStreamOptions {
  return {
    ...options,
    onProviderStreamEvent(data, model) {
      const event = data as { type?: string; response?: unknown };
      if (event.type === "error") seen.errorEvent = event;
      else if (event.type === "response.failed") seen.errorEvent = event.response;
      else if (event.type === "response.refusal.delta") seen.declined = true;
      return options.onProviderStreamEvent?.(data, model);
    },
  };
}

/** Pi names Codex's socket and its prompt cache with one id. A child needs its own socket, and its siblings' cache. */
function withOwnSocket(options: SimpleStreamOptions, socket: string): SimpleStreamOptions {
  return {
    ...options,
    sessionId: socket,
    async onPayload(payload, model) {
      const shared = { ...(payload as object), prompt_cache_key: options.sessionId };
      return (await options.onPayload?.(shared, model)) ?? shared;
    },
  };
}

function optionsFor(
  { hooks, settings, conversations }: Connection,
  { model, level }: Target,
  request: ModelRequest,
  seen: Observed,
): SimpleStreamOptions {
  let options: SimpleStreamOptions = {
    ...release.requestOptions(settings),
    ...providerHooks(hooks, model, request.signal),
    signal: request.signal,
    reasoning: level === "off" ? undefined : level,
    thinkingBudgets: settings.getThinkingBudgets(),
    transport: settings.getTransport(),
    sessionId: conversations.cacheKey,
    // Siblings share the id, and must not continue each other's threads.
    disableContinuation: true,
    // We retry, so that a 429 slows the siblings too and a cancel is obeyed.
    maxRetries: 0,
  };
  if (model.api.endsWith("-responses")) options = watchEvents(options, seen);
  if (model.api === "openai-codex-responses")
    options = withOwnSocket(options, conversations.socket(request.conversation));
  return withCachePlan(options, model, request);
}

/** Makes one request. Never rejects. */
export async function sendChat(
  connection: Connection,
  model: Model<Api>,
  level: ThinkingLevel,
  request: ModelRequest,
): Promise<Reply> {
  const { pi, registry, settings, conversations } = connection;
  const routing = conversations.routing(request.conversation);
  const seen: Observed = {};
  let target: Target = { model, level };
  let started = false;
  let message: AssistantMessage;
  try {
    const context = toContext(request, model, settings.getBlockImages());
    const route = await release.route(registry, { model, level, context, signal: request.signal, routing });
    seen.routed = route !== undefined;
    target = route ?? target;
    message = await release.complete(registry, {
      model: target.model,
      context,
      options: optionsFor(connection, target, request, seen),
      onRefused(response) {
        seen.refused = response;
      },
      onProgress(partial) {
        // An adapter may have sent a second request after a refused one, and that one is being answered.
        seen.refused = undefined;
        // A gateway sends its headers before the model has read the prompt.
        if (partial.content.length === 0) return;
        if (!started) request.onStart?.();
        started = true;
        request.onText(textOf(partial.content));
      },
    });
    release.addUsage(pi, message);
  } catch (error) {
    message = { ...blankMessage(target.model), stopReason: "error", errorMessage: messageOf(error) };
  }
  // A router reads the level of earlier replies here.
  if (seen.routed) message.thinkingLevel = target.level;
  const reply = toReply(target.model, message, seen);
  routing.failed = reply.failure && message;
  const goesOn = reply.preamble || callsOf(reply.message).some(({ name }) => name !== ANSWER_TOOL);
  if (!reply.failure && !goesOn) conversations.closeSocket(request.conversation);
  return reply;
}
