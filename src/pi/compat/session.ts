// This folder is the only place that knows how Pi 0.73 differs from Pi 1.x.
import { appendFileSync, existsSync } from "node:fs";
import type {
  ExtensionAPI,
  ExtensionContext,
  ExtensionToolContext,
  Theme,
  ToolDefinition,
} from "@mariozechner/pi-coding-agent";
import * as agent from "@mariozechner/pi-coding-agent";
import type { Component } from "@mariozechner/pi-tui";

export const IS_LEGACY: boolean = agent.createCodemodeExtension === undefined;

export const PROJECT_FOLDER: string = agent.CONFIG_DIR_NAME ?? ".pi";

export type Mode = ExtensionContext["mode"];

export function modeOf(ctx: ExtensionContext): Mode {
  if (ctx.mode) return ctx.mode;
  const flag = process.argv[process.argv.indexOf("--mode") + 1];
  if (flag === "json" || flag === "rpc") return flag;
  if (!ctx.hasUI) return "print";
  return process.stdout.isTTY ? "tui" : "rpc";
}

export function settingsOf(pi: ExtensionAPI, cwd: string): agent.SettingsManager {
  return IS_LEGACY ? agent.SettingsManager.create(cwd) : agent.SettingsManager.inMemory(pi.getSettings());
}

/** Only a tool's own context on 1.x can call other tools through the session's hooks. */
export function pipelineOf(ctx: ExtensionContext): ExtensionToolContext | undefined {
  return "executeTool" in ctx ? (ctx as ExtensionToolContext) : undefined;
}

/** The parts of Pi's own codemode that present the other tools to the model: hints, "only" mode, the prompt section. */
export function borrowFromBuiltin(pi: ExtensionAPI): Partial<ToolDefinition> {
  let builtin: Partial<ToolDefinition> = {};
  const registerTool = (definition: unknown): void => {
    builtin = definition as ToolDefinition;
  };
  if (!IS_LEGACY) void agent.createCodemodeExtension()({ ...pi, registerTool });
  const { prepareLoadout, directCallError, reachesTools, exposure } = builtin;
  return { prepareLoadout, directCallError, reachesTools, exposure };
}

/** Registering a tool makes Pi activate all that `--tools` names, even those that an extension has switched off. */
export function registerKeepingActive(pi: ExtensionAPI, tools: ToolDefinition[]): void {
  const allowed = new Set([...pi.getActiveTools(), ...tools.map(({ name }) => name)]);
  for (const tool of tools) pi.registerTool(tool);
  const active = pi.getActiveTools();
  if (active.some((name) => !allowed.has(name))) pi.setActiveTools(active.filter((name) => allowed.has(name)));
}

export type DrawEntry = (data: unknown, expanded: boolean, theme: Theme) => Component | undefined;

export interface StartupNeeds {
  tool: ToolDefinition;
  isFailure(details: unknown): boolean;
  entryType: string;
  drawEntry: DrawEntry;
}

/** Registers what each release needs in its own way. */
export function adaptToHost(pi: ExtensionAPI, { tool, isFailure, entryType, drawEntry }: StartupNeeds): void {
  // Messages of this type are for the screen alone. Their content is empty, since compaction skips this handler.
  pi.on("context", ({ messages }) => {
    const kept = messages.filter((message) => message.role !== "custom" || message.customType !== entryType);
    return kept.length < messages.length ? { messages: kept } : undefined;
  });
  if (IS_LEGACY) {
    pi.registerMessageRenderer(entryType, ({ details }, { expanded }, theme) => drawEntry(details, expanded, theme));
    pi.registerFlag("approve", { type: "boolean", description: "Trust the project's snippets for this run" });
    pi.on("tool_result", ({ toolName, details }) =>
      toolName === tool.name && isFailure(details) ? { isError: true } : undefined,
    );
    return;
  }
  pi.registerEntryRenderer(entryType, ({ data }, { expanded }, theme) => drawEntry(data, expanded, theme));
  // A session begun on 0.73 has each block as a message as well.
  pi.registerMessageRenderer(entryType, () => ({ render: () => [], invalidate() {} }));
  // After /reload, old calls are drawn before the tool is registered again.
  pi.registerToolRenderer((name, next) => (name === tool.name ? tool : next()));
}

/** 0.73 cannot draw an entry. A message can be drawn, but one sent during a turn would steer the model. */
export async function showEntry(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  entryType: string,
  details: unknown,
  closed: AbortSignal,
): Promise<void> {
  if (!IS_LEGACY) return;
  while (!closed.aborted && !ctx.isIdle()) await new Promise((resolve) => setTimeout(resolve, 100));
  if (!closed.aborted) pi.sendMessage({ customType: entryType, content: "", display: true, details });
}

interface SessionInternals {
  flushed: boolean;
  _rewriteFile?(): void;
  _persist(entry: unknown): void;
}

/**
 * Pi writes no session file before the first message, so a session of console runs alone would be lost on exit.
 * Until then it also scans all entries on each append, which takes quadratic time in a large run.
 * There is no public way to make it. This uses private members, and a test pins them on both releases.
 */
export function keepSessionOnDisk(ctx: ExtensionContext): void {
  const { sessionManager } = ctx;
  const file = sessionManager.getSessionFile();
  const session = sessionManager as unknown as SessionInternals;
  if (!file || !session._rewriteFile) return;
  if (!existsSync(file) || !session.flushed) session._rewriteFile();
  session.flushed = true;
  if (!IS_LEGACY) return;
  // 0.73 would hold back all later entries until the model answers, and then write the earlier ones a second time.
  session._persist = (entry) => {
    if (sessionManager.getSessionFile() === file) appendFileSync(file, `${JSON.stringify(entry)}\n`);
    else Object.getPrototypeOf(session)._persist.call(session, entry);
  };
}

/** Pi's decision about the project, where somebody really made one. */
export function trustDecision(pi: ExtensionAPI, ctx: ExtensionContext, askedAtStart: boolean): boolean | undefined {
  if (IS_LEGACY) return pi.getFlag("approve") === true || undefined;
  if (!ctx.isProjectTrusted()) return false;
  if (askedAtStart || agent.parseArgs(process.argv.slice(2)).projectTrustOverride) return true;
  const saved = new agent.ProjectTrustStore(agent.getAgentDir()).get(ctx.cwd);
  return saved ?? { always: true, never: false, ask: undefined }[pi.getSettings().defaultProjectTrust ?? "ask"];
}

/** Whether the project holds something that made Pi decide on trust. Otherwise Pi calls it trusted unasked. */
export function piAsksAboutTrust(cwd: string): boolean {
  return !IS_LEGACY && agent.hasTrustRequiringProjectResources(cwd);
}
