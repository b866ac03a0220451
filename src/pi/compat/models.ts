import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";
import type { Api, AssistantMessage, Context, Model, ProviderResponse, SimpleStreamOptions } from "@mariozechner/pi-ai";
import * as ai from "@mariozechner/pi-ai";
import type { ExtensionAPI, ModelRegistry } from "@mariozechner/pi-coding-agent";
import * as agent from "@mariozechner/pi-coding-agent";
import { messageOf } from "../../base/errors.ts";
import { THINKING_LEVELS } from "../../config/settings.ts";
import type { ThinkingLevel } from "../../snippet-api/types.ts";
import { IS_LEGACY } from "./session.ts";

export interface Match {
  model?: Model<Api>;
  level?: ThinkingLevel;
}

/** As `--model` does, except that an unknown id is never sent as a custom one. */
export function matchModel(registry: ModelRegistry, name: string): Match {
  const all = registry.getAll();
  if (!IS_LEGACY) {
    const modelRuntime = {
      getModels: () => all,
      hasConfiguredAuth: (provider: string) => registry.getAvailable().some((model) => model.provider === provider),
    };
    const { model, thinkingLevel, warning } = agent.resolveCliModel({
      cliModel: name,
      modelRuntime: modelRuntime as never,
    });
    return model && !warning && registry.find(model.provider, model.id) ? { model, level: thinkingLevel } : {};
  }
  // 0.73 does not export its resolver.
  const byName = (text: string): Model<Api> | undefined => {
    const wanted = text.toLowerCase();
    const usable = registry.getAvailable();
    const exact =
      [...usable, ...all].find(({ provider, id }) => `${provider}/${id}`.toLowerCase() === wanted) ??
      usable.find(({ id }) => id.toLowerCase() === wanted);
    const partial = usable.filter(({ provider, id }) =>
      id
        .toLowerCase()
        .includes(wanted.startsWith(`${provider.toLowerCase()}/`) ? wanted.slice(provider.length + 1) : wanted),
    );
    const isDated = ({ id }: Model<Api>): number => Number(/-\d{8}$/.test(id));
    return exact ?? partial.sort((a, b) => isDated(a) - isDated(b) || b.id.localeCompare(a.id))[0];
  };
  const level = THINKING_LEVELS.find((each) => name.endsWith(`:${each}`));
  const model = byName(name);
  return model || !level ? { model } : { model: byName(name.slice(0, -level.length - 1)), level };
}

export function clampLevel(model: Model<Api>, level: ThinkingLevel): ThinkingLevel {
  return ai.clampThinkingLevel(model, IS_LEGACY && level === "max" ? "xhigh" : level);
}

/** 0.73 has no way to add to a session's totals. */
export function addToSession(
  pi: ExtensionAPI,
  { provider, model, usage }: Pick<AssistantMessage, "provider" | "model" | "usage">,
): void {
  if (!IS_LEGACY && (usage.totalTokens > 0 || usage.cost.total > 0))
    pi.appendUsage({ kind: "subagent", provider, model, usage });
}

export function isTransient(message: AssistantMessage): boolean {
  return !IS_LEGACY && ai.isRetryableAssistantError(message);
}

type OnResponse = (response: ProviderResponse) => void;

let responses: AsyncLocalStorage<OnResponse> | undefined;

/** 0.73 shows no failed response, and so no Retry-After. Node's HTTP client announces them on a diagnostics channel. */
function watchResponses(): AsyncLocalStorage<OnResponse> {
  if (responses) return responses;
  const storage = new AsyncLocalStorage<OnResponse>();
  const listeners = new WeakMap<object, OnResponse | undefined>();
  subscribe("undici:request:create", (event) =>
    listeners.set((event as { request: object }).request, storage.getStore()),
  );
  subscribe("undici:request:headers", (event) => {
    const { request, response } = event as { request: object; response: { statusCode: number; headers: unknown } };
    if (response.statusCode < 400 || !Array.isArray(response.headers)) return;
    const fields = response.headers.map(String);
    const headers = Object.fromEntries(
      fields.flatMap((name, index) => (index % 2 === 0 ? [[name.toLowerCase(), fields[index + 1] ?? ""]] : [])),
    );
    listeners.get(request)?.({ status: response.statusCode, headers });
  });
  responses = storage;
  return storage;
}

/** 0.73 completes cut-off arguments without a word, which would turn `{"n": 12` of 123 into an answer. */
function markBrokenCalls({ content }: AssistantMessage, written: Map<number, string>): void {
  for (const [index, json] of written) {
    const block = content[index];
    if (block?.type !== "toolCall" || json.trim() === "") continue;
    try {
      ai.parseJsonWithRepair(json);
    } catch (error) {
      Object.assign(block, { arguments: {}, argumentsError: messageOf(error) });
    }
  }
}

const UNFINISHED = "pending";

/** Makes one request with the session's own providers and credentials. May throw. */
export async function complete(
  registry: ModelRegistry,
  model: Model<Api>,
  context: Context,
  options: SimpleStreamOptions & { onResponse: OnResponse },
  onProgress: (partial: AssistantMessage) => void,
): Promise<AssistantMessage> {
  if (!IS_LEGACY) {
    const stream = registry.streamSimple(model, context, options);
    for await (const event of stream) if ("partial" in event) onProgress(event.partial);
    return stream.result();
  }
  const auth = await registry.getApiKeyAndHeaders(model);
  if (!auth.ok) throw new Error(auth.error);
  options.signal?.throwIfAborted();
  let overHttp = false;
  const onResponse: OnResponse = () => {
    overHttp = true;
  };
  const stream = watchResponses().run(options.onResponse, () =>
    ai.streamSimple(model, context, { ...options, apiKey: auth.apiKey, headers: auth.headers, onResponse }),
  );
  const written = new Map<number, string>();
  for await (const event of stream) {
    if (event.type === "toolcall_delta")
      written.set(event.contentIndex, (written.get(event.contentIndex) ?? "") + event.delta);
    // 0.73 presets "stop", so a stream that just ends looks finished. A real finish overwrites this mark.
    const isBlank = event.type === "start" && event.partial.content.length === 0 && !event.partial.responseId;
    if (isBlank && (overHttp || /^(google|mistral)/.test(model.api))) event.partial.stopReason = UNFINISHED;
    if ("partial" in event) onProgress(event.partial);
  }
  const message = await stream.result();
  markBrokenCalls(message, written);
  if (message.stopReason !== UNFINISHED) return message;
  // Some servers never name a reason. OpenAI's format sends the usage last, so with it the answer is whole.
  if (model.api === "openai-completions" && message.usage.output > 0) return { ...message, stopReason: "stop" };
  return { ...message, stopReason: "error", errorMessage: "The stream ended without a finish reason." };
}
