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
import type { Toolbox } from "../../ports.ts";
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

/** Everything in which the two releases of Pi differ. current.ts is Pi 1.x and legacy.ts is Pi 0.73. */
export interface Release {
  projectFolder: string;
  hasDecisionModels: boolean;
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
  isTransient(message: AssistantMessage): boolean;
  /** Makes one request with the session's own providers and credentials. May throw. */
  complete(registry: ModelRegistry, completion: Completion): Promise<AssistantMessage>;
}
