import { Agent, type AgentTool, type StreamFn } from "@mariozechner/pi-agent-core";
import type {
  Api,
  AssistantMessage,
  Context,
  Message,
  Model,
  Usage as PiUsage,
  ProviderResponse,
  SimpleStreamOptions,
} from "@mariozechner/pi-ai";
import { createAssistantMessageEventStream, isContextOverflow } from "@mariozechner/pi-ai";
import type { ExtensionAPI, ModelRegistry, SettingsManager } from "@mariozechner/pi-coding-agent";
import { ContextWindow } from "../agent/context-window.ts";
import { messageOf } from "../base/errors.ts";
import { type Chat, type ChatSetup, type ChatTool, type Reply, textOf } from "../ports.ts";
import type { ThinkingLevel, Usage } from "../snippet-api/types.ts";
import { addToSession, complete, isTransient } from "./compat/models.ts";

const ANY_OBJECT = { type: "object" };

export interface ChatEnvironment {
  pi: ExtensionAPI;
  registry: ModelRegistry;
  settings: SettingsManager;
  /** Shared by a run's children, so that providers route them to the same prompt cache. */
  cacheKey: string;
}

export function usageOf({ input, output, cacheRead = 0, cacheWrite = 0, totalTokens, cost }: PiUsage): Usage {
  const inputTokens = input + cacheRead + cacheWrite;
  return { inputTokens, outputTokens: output, totalTokens: totalTokens || inputTokens + output, cost: cost.total };
}

function blankMessage(
  { api, provider, id }: Model<Api>,
  stopReason: "error" | "aborted",
  errorMessage?: string,
): AssistantMessage {
  const zero = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const usage = { ...zero, totalTokens: 0, cost: { ...zero, total: 0 } };
  return {
    role: "assistant",
    content: [],
    api,
    provider,
    model: id,
    usage,
    stopReason,
    errorMessage,
    timestamp: Date.now(),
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

function toReply(message: AssistantMessage, refused: ProviderResponse | undefined): Reply {
  const { content, stopReason, errorMessage } = message;
  const calls = content.flatMap((block) =>
    block.type === "toolCall"
      ? [{ id: block.id, name: block.name, args: block.arguments, broken: block.argumentsError !== undefined }]
      : [],
  );
  const reply: Reply = {
    text: textOf(content),
    calls,
    usage: usageOf(message.usage),
    model: `${message.provider}/${message.model}`,
  };
  if (stopReason === "stop" || stopReason === "toolUse") return reply;
  const words =
    stopReason === "length"
      ? 'The answer was cut off at the model\'s output limit (stop reason "length").'
      : `The model stopped early (${stopReason}).`;
  const failure = {
    message: errorMessage ?? words,
    status: refused?.status,
    retryAfterMs: refused && retryAfterOf(refused),
    transient: isTransient(message),
  };
  return { ...reply, failure };
}

function withoutImages(message: Message): Message {
  if (message.role !== "toolResult") return message;
  return {
    ...message,
    content: message.content.map((block) =>
      block.type === "image" ? { type: "text", text: "The user's settings block images." } : block,
    ),
  };
}

/** A child on Pi's own agent loop. The loop asks `setup.turn` for each answer instead of the provider. */
export function openChat(
  { pi, registry, settings, cacheKey }: ChatEnvironment,
  model: Model<Api>,
  thinkingLevel: ThinkingLevel,
  setup: ChatSetup,
): Chat {
  const window = new ContextWindow(model.contextWindow);
  const reached = new Set<string>();
  let last: { message: AssistantMessage; reply: Reply } | undefined;

  const { systemPrompt } = setup;
  const tools = setup.tools.map(({ name, description, parameters }) => ({ name, description, parameters }));

  const send = async (history: Message[], given: SimpleStreamOptions | undefined): Promise<Reply> => {
    let refused: ProviderResponse | undefined;
    const fitted = window.fit(history);
    const messages = settings.getBlockImages() ? fitted.map(withoutImages) : fitted;
    const options = {
      ...given,
      signal: setup.signal,
      sessionId: cacheKey,
      // Siblings share the id, and must not continue each other's threads.
      disableContinuation: true,
      // We retry, so that a 429 slows the siblings too and a cancel is obeyed.
      maxRetries: 0,
      timeoutMs: settings.getProviderRetrySettings().timeoutMs,
      onResponse(response: ProviderResponse): void {
        refused = response.status >= 400 ? response : undefined;
      },
    };
    const message = await complete(registry, model, { systemPrompt, tools, messages } as Context, options, (partial) =>
      setup.onText(textOf(partial.content)),
    ).catch((error) => blankMessage(model, "error", messageOf(error)));
    addToSession(pi, message);
    const reply = toReply(message, refused);
    if (reply.failure && refused?.status !== 429 && isContextOverflow(message, model.contextWindow))
      reply.failure.shortened = window.shrink(history);
    last = { message, reply };
    return reply;
  };

  const streamFn: StreamFn = async (_model, context, options) => {
    const history = context.messages.filter(({ role }) => role !== "system");
    const goOn = await setup.turn(() => send(history, options));
    const stream = createAssistantMessageEventStream();
    stream.end(goOn && last ? last.message : blankMessage(model, "aborted"));
    return stream;
  };

  // The loop gets only the names. It would copy and compare each schema on every turn, a seventh of a child's time,
  // and the tools check their own arguments.
  const toAgentTool = ({ name, prepareArguments, call }: ChatTool): AgentTool =>
    ({
      name,
      label: name,
      description: "",
      parameters: ANY_OBJECT,
      prepareArguments,
      async execute(id: string, args: unknown) {
        reached.add(id);
        const { content, isError } = await call(args);
        if (isError) throw new Error(textOf(content));
        return { content, details: {} };
      },
    }) as AgentTool;

  const agent = new Agent({
    initialState: { model, thinkingLevel, tools: setup.tools.map(toAgentTool) },
    streamFn,
    steeringMode: "all",
    transport: settings.getTransport(),
    thinkingBudgets: settings.getThinkingBudgets(),
  });
  agent.subscribe((event) => {
    if (event.type !== "tool_execution_end") return;
    const call = last?.reply.calls.find(({ id }) => id === event.toolCallId);
    if (call) setup.onToolEnd(call, { content: event.result.content, isError: event.isError }, reached.delete(call.id));
  });

  return {
    async say(text) {
      await agent.prompt(text);
      // The loop catches its own errors. One that did not come from us would otherwise pass unseen.
      if (agent.state.errorMessage) throw new Error(agent.state.errorMessage);
    },
    steer: (text) => agent.steer({ role: "user", content: [{ type: "text", text }], timestamp: Date.now() }),
    hasUnread: () => agent.hasQueuedMessages(),
  };
}
