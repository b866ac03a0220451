// The bundle's entry: everything that Pi's start-up does not need.
import { setImmediate } from "node:timers/promises";
import type { AgentToolResult, AgentToolUpdateCallback } from "@mariozechner/pi-agent-core";
import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@mariozechner/pi-coding-agent";
import type { AutocompleteItem } from "@mariozechner/pi-tui";
import { messageOf } from "../base/errors.ts";
import { loadConfig } from "../config/load.ts";
import { Runner } from "../session/session.ts";
import type { ToolParams } from "./description.ts";
import type { Session } from "./extension-state.ts";
import { showFooter } from "./footer.ts";
import { createHost } from "./host.ts";
import { executeTool } from "./tool.ts";
import type { ToolDetails } from "./views/tool-row.ts";

export type Command = "cx" | "fleet" | "calibrate";

/** One per Pi session. */
export class Runtime {
  readonly #session: Session;
  readonly #closing = new AbortController();

  /** `trustAsked`: the project held something that made Pi decide on its trust when the session began. */
  constructor(pi: ExtensionAPI, ctx: ExtensionContext, trustAsked: boolean) {
    const runner = new Runner(getAgentDir(), () => this.#closing.signal.aborted || showFooter(ctx, runner));
    this.#session = { pi, runner, trustAsked, closed: this.#closing.signal, consoleRuns: new Map() };
  }

  /** Starts what the first run would otherwise wait for. */
  async warmUp(): Promise<void> {
    if (!this.#closing.signal.aborted) this.#session.runner.threads.get("sandbox");
    await setImmediate();
    await import("../session/prepare.ts");
  }

  tool(
    params: ToolParams,
    signal: AbortSignal | undefined,
    onUpdate: AgentToolUpdateCallback<ToolDetails> | undefined,
    ctx: ExtensionContext,
  ): Promise<AgentToolResult<ToolDetails>> {
    return executeTool(this.#session.runner, createHost(this.#session.pi, ctx), params, signal, onUpdate);
  }

  async evaluate(typed: string, ctx: ExtensionContext): Promise<void> {
    const { runInConsole } = await import("./console/run.ts");
    await runInConsole(this.#session, ctx, { entry: "console", typed, source: { code: typed.slice(1) } });
  }

  async command(name: Command, line: string, ctx: ExtensionContext): Promise<void> {
    const { say } = await import("./say.ts");
    try {
      if (name === "cx") await (await import("./console/cx.ts")).cxCommand(this.#session, ctx, line);
      else if (name === "fleet") await (await import("./fleet/command.ts")).fleetCommand(this.#session, ctx, line);
      else await (await import("./calibrate.ts")).calibrateInPi(this.#session.pi, ctx, line);
    } catch (error) {
      if (!this.#closing.signal.aborted) await say(this.#session.pi, ctx, messageOf(error), "error");
    }
  }

  async complete(prefix: string, ctx: ExtensionContext): Promise<AutocompleteItem[]> {
    return (await import("./console/snippet-folders.ts")).completeSnippets(this.#session, ctx, prefix);
  }

  async tidy(ctx: ExtensionContext): Promise<void> {
    const { runner } = this.#session;
    const fleet = await runner.openFleet(ctx.sessionManager.getSessionId());
    // With a bad config, runs say what is wrong. Until then nothing is known about retention, so nothing is removed.
    const [config] = await Promise.allSettled([loadConfig(runner.places.config)]);
    if (config.status === "fulfilled") await (await import("../fleet/retention.ts")).tidy(fleet, config.value);
  }

  async close(reason: string): Promise<void> {
    this.#closing.abort();
    await this.#session.runner.close(reason);
  }
}
