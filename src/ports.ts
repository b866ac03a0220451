import type { ThinkingLevel, Usage } from "./snippet-api/types.ts";

// What a run needs from the agent around it. src/pi implements this for both releases of Pi.

export type Content = { type: "text"; text: string } | { type: "image"; data: string; mimeType: string };

export interface ToolOutcome {
  content: Content[];
  structured?: unknown;
  isError: boolean;
  /** What the tool itself spent on models. Already in the session's totals. */
  usage?: Usage;
  /** More fields for the call's audit line. */
  audit?: object;
}

export interface Namespace {
  name: string;
  description?: string;
}

export interface Tool {
  name: string;
  description: string;
  parameters: object;
  outputSchema?: object;
  guidelines?: readonly string[];
  namespace?: Namespace;
  readOnly: boolean;
  /** Pi's own implementation, not an extension's. */
  builtin: boolean;
  prepareArguments?: (args: unknown) => unknown;
  /** A failed tool is an outcome; a rejection means that the call was not made. */
  call(args: unknown, signal: AbortSignal, cwd: string): Promise<ToolOutcome>;
}

export interface Toolbox {
  forSnippet(): Tool[];
  forChildren(): Tool[];
  /** Why the session knows this tool but does not offer it here, if it does. */
  whyAbsent(name: string): string | undefined;
  /** Namespaces whose tools are still coming. `ready` rejects with why they will not. */
  pending(): { namespace: Namespace; ready: Promise<void> }[];
  /** Why the model may not run a shell command, and so not this code on Node. */
  whyNoShell(code: string, signal: AbortSignal): Promise<string | undefined>;
}

export interface ToolCall {
  id: string;
  name: string;
  args: unknown;
  /** The model's JSON did not parse, so `args` is a guess. */
  broken?: boolean;
}

/** One answer of a chat model. Its usage is already in the session's totals. */
export interface Reply {
  text: string;
  calls: ToolCall[];
  usage: Usage;
  model: string;
  /** Set unless the turn really finished. */
  failure?: {
    message: string;
    status?: number;
    retryAfterMs?: number;
    /** Pi takes it for one that may pass. */
    transient?: boolean;
    /** The request was too long, and the next attempt will be shorter. */
    shortened?: boolean;
  };
}

export interface ChatTool {
  name: string;
  description: string;
  parameters: object;
  /** May throw; the model then gets the message as the call's result. */
  prepareArguments?: (args: unknown) => unknown;
  call(args: unknown): Promise<ToolOutcome>;
}

export interface ChatSetup {
  systemPrompt: string;
  tools: ChatTool[];
  signal: AbortSignal;
  /** Decides each request: `send` makes one attempt. False ends the loop with no tool run. Must not throw. */
  turn(send: () => Promise<Reply>): Promise<boolean>;
  /** Called as a reply streams in. Must not throw. */
  onText(text: string): void;
  /** Called after each tool call; `reached` is false if the loop itself turned it down. Must not throw. */
  onToolEnd(call: ToolCall, outcome: ToolOutcome, reached: boolean): void;
}

export interface Chat {
  /** Resolves when the model stops calling tools or `turn` ends the loop. */
  say(text: string): Promise<void>;
  /** Queues a message for the next turn. */
  steer(text: string): void;
  hasUnread(): boolean;
}

export interface ChatModel {
  /** `provider/id`. */
  name: string;
  provider: string;
  /** The thinking level, if it was asked for and is not a default. */
  askedLevel?: ThinkingLevel;
  open(setup: ChatSetup): Chat;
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

export interface ContextFile {
  path: string;
  content: string;
}

export interface Host {
  agentDir: string;
  cwd: string;
  sessionId: string;
  sessionFile: string | undefined;
  toolbox: Toolbox;
  /** Absent where Pi has only chat models. */
  catalog: Catalog | undefined;
  /** Without a name, the session's model. `level` wins over a `:level` suffix, which wins over `fallback`. May throw. */
  chatModel(name: string | undefined, level?: ThinkingLevel, fallback?: ThinkingLevel): ChatModel;
  contextFiles(cwd: string): ContextFile[];
  /** Appends a custom entry to the session. May throw. */
  append(type: string, data: unknown): void;
  /** The data of the current branch's custom entries of a type, newest first. */
  entries(type: string): unknown[];
  /** Frees what the run's chats held. */
  close(): void;
}

export function textOf(content: readonly { type: string; text?: string }[]): string {
  return content.flatMap((block) => (block.type === "text" ? [block.text ?? ""] : [])).join("\n");
}
