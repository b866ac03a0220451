import type { AgentTool } from "@mariozechner/pi-agent-core";
import type { Api, AssistantMessage, Context, Model, ProviderResponse, SimpleStreamOptions } from "@mariozechner/pi-ai";
import type {
  ExtensionAPI,
  ExtensionContext,
  ExtensionRunner,
  ModelRegistry,
  SettingsManager,
  Theme,
  ToolDefinition,
} from "@mariozechner/pi-coding-agent";
import type { Component } from "@mariozechner/pi-tui";
import type { ProviderFailure, RetrySettings, Toolbox } from "../../ports.ts";
import type { ThinkingLevel } from "../../snippet-api/types.ts";

export interface Startup {
  tool: ToolDefinition;
  isFailure(details: unknown): boolean;
  drawEntry(data: unknown, expanded: boolean, theme: Theme): Component | undefined;
  /** Is offered a line that the user has typed, and returns whether it has taken it. */
  takeLine(text: string, ctx: ExtensionContext): boolean;
}

export interface Match {
  model?: Model<Api>;
  level?: ThinkingLevel;
}

export interface Completion {
  model: Model<Api>;
  context: Context;
  options: SimpleStreamOptions;
  /** Is told of a response with an error status. */
  onRefused(response: ProviderResponse): void;
  onProgress(partial: AssistantMessage): void;
}

/** What a virtual model's router is told, and what it keeps, from one request of a conversation to the next. */
export interface Routing {
  state?: unknown;
  /** The last reply, if it failed. */
  failed?: AssistantMessage;
}

export interface RouteRequest {
  model: Model<Api>;
  level: ThinkingLevel;
  context: Context;
  signal: AbortSignal;
  routing: Routing;
}

/** Everything in which the two releases of Pi differ. current.ts is Pi 1.x and legacy.ts is Pi 0.73. */
export interface Release {
  projectFolder: string;
  hasDecisionModels: boolean;
  /** If not, a search's pattern with a slash matches at any depth, and `grep`'s glob starts from Pi's own directory. */
  anchorsPatterns: boolean;
  /** Whether `pi -p` can be kept from exiting until a background run has reported. */
  waitsForBackground: boolean;
  modeOf(ctx: ExtensionContext): ExtensionContext["mode"];
  settings(pi: ExtensionAPI, cwd: string): SettingsManager;
  /** Registers what the tool and the console need. It may add to `startup.tool`. */
  register(pi: ExtensionAPI, startup: Startup): void;
  /** Puts a console entry that has just been appended on the screen. */
  showEntry(pi: ExtensionAPI, ctx: ExtensionContext, details: unknown, closed: AbortSignal): Promise<void>;
  keepSessionOnDisk(ctx: ExtensionContext): void;
  /** Whether the project holds something that makes Pi decide on trust. Otherwise Pi calls it trusted unasked. */
  asksAboutTrust(cwd: string): boolean;
  /** Pi's decision about the project, where somebody really made one. */
  trustDecision(pi: ExtensionAPI, ctx: ExtensionContext, askedAtStart: boolean): boolean | undefined;
  /** The session's tools that can be called now. It may leave out Pi's own, which we can build. */
  callableTools(runner: ExtensionRunner, active: Set<string>): readonly AgentTool[];
  toolContext(runner: ExtensionRunner, callId: string, signal: AbortSignal): ExtensionContext;
  pendingNamespaces(pi: ExtensionAPI): ReturnType<Toolbox["pending"]>;
  /** A path as Pi's file tools take it. */
  toolPath(written: string): string;
  /** As `--model` does, except that an unknown id is never sent as a custom one. */
  matchModel(registry: ModelRegistry, name: string): Match;
  clampLevel(model: Model<Api>, level: ThinkingLevel): ThinkingLevel;
  /** Adds to the session's totals. */
  addUsage(pi: ExtensionAPI, spent: Pick<AssistantMessage, "provider" | "model" | "usage">): void;
  /** Whether `enabledModels` or `--models` allow this model. They allow all if neither is set. */
  isInScope(ctx: ExtensionContext, settings: SettingsManager, model: Model<Api>): boolean;
  retrySettings(settings: SettingsManager): RetrySettings;
  /** The options that Pi's own turn has and that only this release knows. */
  requestOptions(settings: SettingsManager): SimpleStreamOptions;
  /** The model that a virtual model chooses for this request; undefined for any other model. May throw. */
  route(registry: ModelRegistry, request: RouteRequest): Promise<Required<Match> | undefined>;
  /** Pi's verdict on a failed reply. */
  judge(message: AssistantMessage): Pick<ProviderFailure, "transient" | "spent" | "stopReason">;
  /** Makes one request with the session's own providers and credentials. May throw. */
  complete(registry: ModelRegistry, completion: Completion): Promise<AssistantMessage>;
}
