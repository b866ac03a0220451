// All that Pi loads at start-up: registrations and renderers. The rest is in runtime.ts, which loads on first use.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { ExtensionAPI, ExtensionContext, ToolDefinition } from "@mariozechner/pi-coding-agent";
import * as agent from "@mariozechner/pi-coding-agent";
import { loadBuilt } from "../load-built.mjs";
import { textOf } from "../ports.ts";
import { offerToResume } from "./background/cut-short.ts";
import { followConversation } from "./background/follow-conversation.ts";
import { DESCRIPTION, dropEmpty, PARAMETERS, PROMPT_SNIPPET, type ToolParams } from "./description.ts";
import { CONSOLE_ENTRY, FLEET_SHORTCUT, RESULT_NOTICE, SHARED_VALUE, TOOL_NAME } from "./names.ts";
import { release } from "./release/chosen.ts";
import type { Command, Runtime } from "./runtime.ts";
import { type BackgroundResults, drawBackgroundResults } from "./views/background-result.ts";
import { drawConsoleBlock, drawMessage } from "./views/console-block.ts";
import { drawCall, drawResult, isFailure } from "./views/tool-row.ts";

const TIDY_AFTER_MS = 5000;

const COMMANDS: Record<Command, string> = {
  cx: "Run a named snippet, or list them",
  fleet: "Watch, stop and steer subagents",
  calibrate: "Find the confidence at which classify may act alone",
};
const COMMAND_LINE = new RegExp(`^/(${Object.keys(COMMANDS).join("|")})(?:\\s+([^]*))?$`);

interface OpenSession {
  ctx: ExtensionContext;
  trustAsked: boolean;
  /** The timer that removes old records. */
  tidying: NodeJS.Timeout;
  runtime?: Promise<Runtime>;
  /** The same runtime, for handlers that must not wait for it. */
  loaded?: Runtime;
}

/** Registering a tool makes Pi activate all that `--tools` names, even those that an extension has switched off. */
function registerKeepingActive(pi: ExtensionAPI, tool: ToolDefinition): void {
  const allowed = new Set([...pi.getActiveTools(), tool.name]);
  pi.registerTool(tool);
  const active = pi.getActiveTools();
  if (active.some((name) => !allowed.has(name))) pi.setActiveTools(active.filter((name) => allowed.has(name)));
}

export function register(pi: ExtensionAPI): void {
  let session: OpenSession | undefined;

  const runtime = (): Promise<Runtime> => {
    const current = session;
    if (!current) return Promise.reject(new Error("codemode needs a session."));
    current.runtime ??= loadBuilt("runtime").then(
      (bundle) => {
        current.loaded = new (bundle as typeof import("./runtime.ts")).Runtime(pi, current.ctx, current.trustAsked);
        return current.loaded;
      },
      (error) => {
        current.runtime = undefined;
        throw error;
      },
    );
    return current.runtime;
  };
  /** For work that nobody awaits. */
  const detach = (what: string, work: (loaded: Runtime) => unknown): void => {
    runtime()
      .then(work)
      .catch((error) => session?.ctx.ui.notify(`codemode could not ${what}: ${error}`, "warning"));
  };

  const tool = {
    name: TOOL_NAME,
    label: TOOL_NAME,
    description: DESCRIPTION,
    promptSnippet: PROMPT_SNIPPET,
    parameters: PARAMETERS,
    prepareArguments: dropEmpty,
    execute: async (...call) => (await runtime()).tool(...call),
    renderCall: (params, theme, { expanded, isPartial }) => drawCall(params as ToolParams, expanded, theme, !isPartial),
    renderResult: (result, { expanded }, theme, { isError, isPartial, args }) =>
      drawResult(result, expanded, isError, theme, isPartial ? undefined : (args as ToolParams)),
  } as ToolDefinition;
  const takeLine = (text: string, ctx: ExtensionContext): boolean => {
    if (!/^=(?![=>])/.test(text)) return false;
    // Pi holds back or drops what is typed while a handler is awaited.
    detach("run that", (loaded) => loaded.evaluate(text, ctx));
    return true;
  };
  release.register(pi, { tool, isFailure, drawEntry: drawConsoleBlock, takeLine });
  pi.registerMessageRenderer(SHARED_VALUE, ({ content }, { expanded }, theme) =>
    drawMessage(typeof content === "string" ? content : textOf(content), expanded, theme),
  );
  pi.registerMessageRenderer(RESULT_NOTICE, (message, { expanded }, theme) =>
    drawBackgroundResults(message as BackgroundResults, expanded, theme),
  );
  pi.on("input", ({ text, source }, ctx) => ({
    action: source === "interactive" && release.modeOf(ctx) === "tui" && takeLine(text, ctx) ? "handled" : "continue",
  }));
  // Pi puts piped text before the message, which is then no command to it and would go to the model.
  pi.on("input", async ({ text }, ctx) => {
    const typed = ctx.hasUI ? undefined : process.argv.find((word) => COMMAND_LINE.test(word) && text.endsWith(word));
    if (!typed) return { action: "continue" };
    const [, name, line = ""] = COMMAND_LINE.exec(typed) ?? [];
    await (await runtime()).command(name as Command, line, ctx, text.slice(0, -typed.length));
    return { action: "handled" };
  });
  followConversation(pi, () => session?.loaded);
  // Messages of this type are for the screen alone. Their content is empty, since compaction skips this handler.
  pi.on("context", ({ messages }) => {
    const kept = messages.filter((message) => message.role !== "custom" || message.customType !== CONSOLE_ENTRY);
    return kept.length < messages.length ? { messages: kept } : undefined;
  });

  pi.on("session_start", (_event, ctx) => {
    const tidy = (): void => {
      if (existsSync(join(agent.getAgentDir(), "codemode"))) detach("remove old records", (loaded) => loaded.tidy());
    };
    session = { ctx, trustAsked: release.asksAboutTrust(ctx.cwd), tidying: setTimeout(tidy, TIDY_AFTER_MS).unref() };
    // Registered this late, the tool shadows Pi's own codemode without a warning.
    registerKeepingActive(pi, tool);
    if (existsSync(ctx.sessionManager.getSessionFile() ?? "")) release.keepSessionOnDisk(ctx);
    if (ctx.hasUI) offerToResume(ctx);
  });

  pi.on("session_shutdown", async ({ reason }) => {
    const ending = session;
    session = undefined;
    clearTimeout(ending?.tidying);
    await (await ending?.runtime)?.close(`Cancelled: the session ended (${reason}).`);
  });

  // A model takes seconds to write its snippet, and the engine starts meanwhile.
  pi.on("message_update", ({ assistantMessageEvent: event }) => {
    const block = event.type === "toolcall_start" ? event.partial.content[event.contentIndex] : undefined;
    if (block?.type === "toolCall" && block.name === TOOL_NAME) detach("start", (loaded) => loaded.warmUp());
  });

  for (const [name, description] of Object.entries(COMMANDS) as [Command, string][]) {
    pi.registerCommand(name, {
      description,
      handler: async (line, ctx) => (await runtime()).command(name, line, ctx),
      getArgumentCompletions: async (prefix) =>
        name === "cx" && session ? (await runtime()).complete(prefix, session.ctx) : null,
    });
  }
  pi.registerShortcut(FLEET_SHORTCUT, {
    description: COMMANDS.fleet,
    handler: async (ctx) => (await runtime()).command("fleet", "", ctx),
  });
}
