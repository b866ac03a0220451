// The entry of dist/runtime.mjs: everything that Pi's start-up does not need.
import {
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
  type ToolDefinition,
} from "@mariozechner/pi-coding-agent";
import type { AutocompleteItem } from "@mariozechner/pi-tui";
import { messageOf } from "../base/errors.ts";
import { loadConfig } from "../config/load.ts";
import { tidy } from "../fleet/retention.ts";
import { Session } from "../session/session.ts";
import { Background } from "./background/background.ts";
import { markWhileGoing } from "./background/cut-short.ts";
import { calibrateInPi } from "./calibrate.ts";
import { cxCommand } from "./console/cx.ts";
import { runInConsole } from "./console/run.ts";
import { completeSnippets } from "./console/snippet-folders.ts";
import { Dialogs } from "./dialogs.ts";
import { announce } from "./events.ts";
import { fleetCommand } from "./fleet/command.ts";
import { Hooks } from "./internals.ts";
import type { PiSession } from "./pi-session.ts";
import { say } from "./say.ts";
import { executeTool } from "./tool.ts";

const COMMANDS = { cx: cxCommand, fleet: fleetCommand, calibrate: calibrateInPi };

export type Command = keyof typeof COMMANDS;

/** One per Pi session. */
export class Runtime {
  readonly background: Background;
  readonly #session: PiSession;
  readonly #closing = new AbortController();

  /** `trustAsked`: the project held something that made Pi decide on its trust when the session began. */
  constructor(pi: ExtensionAPI, ctx: ExtensionContext, trustAsked: boolean) {
    const core = new Session(getAgentDir(), ctx.sessionManager.getSessionId());
    this.background = new Background(pi, ctx, core);
    core.onStart = (run) => {
      this.background.watch(run);
      markWhileGoing(pi, run, this.#closing.signal);
      announce(pi, run);
    };
    this.#session = {
      pi,
      core,
      background: this.background,
      hooks: new Hooks(ctx),
      dialogs: new Dialogs(ctx, core.runs),
      trustAsked,
      closed: this.#closing.signal,
      consoleRuns: new Map(),
    };
  }

  /** Starts what the first run would otherwise wait for. */
  warmUp(): void {
    if (!this.#closing.signal.aborted) this.#session.core.threads.warm("sandbox");
  }

  tool(...call: Parameters<ToolDefinition["execute"]>): ReturnType<typeof executeTool> {
    return executeTool(this.#session, ...call);
  }

  userSpoke(): void {
    this.#session.core.budgets.renew();
  }

  evaluate(typed: string, ctx: ExtensionContext): Promise<void> {
    return runInConsole(this.#session, ctx, { entry: "console", typed, source: { code: typed.slice(1) } });
  }

  async command(name: Command, line: string, ctx: ExtensionContext, stdin?: string): Promise<void> {
    this.#session.stdin = stdin;
    try {
      await COMMANDS[name](this.#session, ctx, line);
    } catch (error) {
      if (!this.#closing.signal.aborted) await say(this.#session.pi, ctx, messageOf(error), "error");
    }
  }

  complete(prefix: string, ctx: ExtensionContext): AutocompleteItem[] {
    return completeSnippets(this.#session, ctx, prefix);
  }

  /** With a bad config nothing is known about retention, so this throws and removes nothing. */
  tidy(): Promise<void> {
    const { core } = this.#session;
    return tidy(core.openFleet(), loadConfig(core.places.config));
  }

  async close(reason: string): Promise<void> {
    this.#closing.abort();
    await this.#session.core.close(reason);
    this.background.close();
    this.#session.dialogs.close();
  }
}
