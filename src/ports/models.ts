import type { ThinkingLevel, Usage } from "../snippet-api/types.ts";
import type { CachePlan } from "./cache-plan.ts";
import type { Content } from "./content.ts";
import type { ToolSpec } from "./tools.ts";

export interface ToolCall {
  type: "toolCall";
  id: string;
  name: string;
  arguments: unknown;
  /** Set if the model's JSON did not parse, so that `arguments` is a guess. */
  argumentsError?: string;
}

export interface UserMessage {
  role: "user";
  content: Content[];
}

/** It also carries whatever its provider wants to see again, such as signatures, so it is copied whole. */
export interface AssistantMessage {
  role: "assistant";
  content: ({ type: "text"; text: string } | { type: "thinking"; thinking: string } | ToolCall)[];
  /** The size of the conversation up to here, as the provider counted it. */
  usage?: { totalTokens: number };
}

export interface ToolResultMessage {
  role: "toolResult";
  toolCallId: string;
  toolName: string;
  content: Content[];
  isError: boolean;
}

export type Message = UserMessage | AssistantMessage | ToolResultMessage;

export interface ModelRequest {
  /** The id of the transcript that the messages come from. */
  conversation: string;
  systemPrompt: string;
  tools: ToolSpec[];
  messages: Message[];
  signal: AbortSignal;
  /** Gets the text so far as the reply streams in. Must not throw. */
  onText(text: string): void;
  /** Called once the provider has begun to answer, which is when its cache holds the prompt. Must not throw. */
  onStart?(): void;
  cache?: CachePlan;
}

/** One answer of a chat model. Its usage is already in the session's totals. */
export interface Reply {
  message: AssistantMessage;
  usage: Usage;
  /** The model that answered, as `provider/id`. */
  model: string;
  /** The model has only said what it is about to do, and expects another turn. */
  preamble?: boolean;
  /** Set unless the turn really finished. */
  failure?: ProviderFailure;
}

export interface ProviderFailure {
  /** As Pi words it, which is often the provider's JSON behind a prefix. It may echo the request. */
  message: string;
  status?: number;
  /** The wait that a header names. */
  retryAfterMs?: number;
  /** The error event that ended the stream, where Pi's message leaves out its code. */
  event?: unknown;
  /** The provider's own name for why the answer stopped. */
  stopReason?: string;
  /** Pi takes it for one that may pass. */
  transient?: boolean;
  /** Pi takes its wording for a spent quota. */
  spent?: boolean;
  /** The request was longer than the model's window. */
  tooLong?: boolean;
  /** A virtual model chose where the request went, and may choose differently next time. */
  routed?: boolean;
}

/** The user's `retry` settings. */
export interface RetrySettings {
  /** 0 if retries are turned off. */
  maxRetries: number;
  baseDelayMs: number;
  maxDelayMs: number;
  /** The quick retries that Pi makes inside each of those attempts. */
  providerRetries: number;
  /** The longest wait that a provider may ask for. */
  maxNamedWaitMs: number;
}

export interface Model {
  /** `provider/id`. */
  name: string;
  provider: string;
  /** In tokens; 0 if it is not known. */
  contextWindow: number;
  level: ThinkingLevel;
  /** The thinking level, if it was asked for and is not a default. */
  askedLevel?: ThinkingLevel;
  /** False if the user has set `enabledModels` and left this one out. */
  enabled: boolean;
  /** Without them, Pi's defaults apply. */
  retry?: RetrySettings;
  /** Makes one attempt. Never rejects. */
  send(request: ModelRequest): Promise<Reply>;
}

export type ModelType = "chat" | "image" | "classifier";

export interface ModelAnswer {
  /** The provider's result, as Pi gives it to scripts. */
  result: { stopReason: string; errorMessage?: string; answers?: Record<string, unknown>; output?: Content[] };
  /** Already in the session's totals. */
  usage: Usage;
}

/** Decision and image models. */
export interface Catalog {
  list(type: ModelType, provider?: string): object[];
  available(type: ModelType, provider: string | undefined, signal: AbortSignal): Promise<object[]>;
  find(type: ModelType, provider: string, id: string): object | undefined;
  /** Rejects for an unknown model; a provider's error is in the result. */
  run(
    type: "image" | "classifier",
    model: { provider: string; id: string },
    context: object,
    options: { signal: AbortSignal },
  ): Promise<ModelAnswer>;
}

export interface ModelSource {
  /** Absent where Pi has only chat models. */
  catalog: Catalog | undefined;
  /** Without a name, the session's model. `level` wins over a `:level` suffix, which wins over `fallback`. May throw. */
  chat(name: string | undefined, level?: ThinkingLevel, fallback?: ThinkingLevel): Model;
  /** Frees the connections that the run's requests held. */
  close(): void;
}
