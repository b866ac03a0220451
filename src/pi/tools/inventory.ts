import type { AgentTool } from "@mariozechner/pi-agent-core";
import type { SettingsManager, ToolInfo } from "@mariozechner/pi-coding-agent";
import * as agent from "@mariozechner/pi-coding-agent";
import type { ToolKind } from "../../ports.ts";
import { TOOL_NAME } from "../names.ts";
import type { PiSession } from "../pi-session.ts";
import { release } from "../release/chosen.ts";

type Make = (cwd: string, settings: SettingsManager) => unknown;

/** A command that a signal has killed has no exit code, which Pi's tool may take for success. */
function failingIfKilled(local: agent.BashOperations): agent.BashOperations {
  const KILLED = 137;
  return { exec: async (...args) => ({ exitCode: (await local.exec(...args)).exitCode ?? KILLED }) };
}

/** Pi's own tools. A replacement under one of these names takes the same arguments, so it is of the same kind. */
const BUILT_IN: Record<string, { kind: ToolKind; make: Make }> = {
  read: {
    kind: "read",
    make: (cwd, settings) => agent.createReadTool(cwd, { autoResizeImages: settings.getImageAutoResize() }),
  },
  grep: { kind: "search", make: (cwd) => agent.createGrepTool(cwd) },
  find: { kind: "search", make: (cwd) => agent.createFindTool(cwd) },
  ls: { kind: "search", make: (cwd) => agent.createLsTool(cwd) },
  edit: { kind: "write", make: (cwd) => agent.createEditTool(cwd) },
  write: { kind: "write", make: (cwd) => agent.createWriteTool(cwd) },
  bash: {
    kind: "shell",
    make: (cwd, settings) =>
      agent.createBashTool(cwd, {
        commandPrefix: settings.getShellCommandPrefix(),
        operations: failingIfKilled(agent.createLocalBashOperations({ shellPath: settings.getShellPath() })),
      }),
  },
  powershell: { kind: "shell", make: (cwd) => agent.createPowerShellTool(cwd) },
};

export function kindOf(name: string): ToolKind {
  return (Object.hasOwn(BUILT_IN, name) && BUILT_IN[name]?.kind) || "other";
}

export interface SessionTool {
  info: ToolInfo;
  /** Pi's own implementation, not an extension's. */
  builtin: boolean;
  /** A search tool that is not active, and that we offer beside `read`. */
  added: boolean;
  /** The tool as it works in a directory. */
  at(cwd: string): AgentTool;
}

/** What the session lets us call. Nothing is kept, since a mode or an extension can change it at any moment. */
export class Inventory {
  readonly #session: PiSession;
  readonly #settings: SettingsManager;

  constructor(session: PiSession, settings: SettingsManager) {
    this.#session = session;
    this.#settings = settings;
  }

  now(): Map<string, SessionTool> {
    const active = new Set(this.#session.pi.getActiveTools());
    const callable = new Map(
      release.callableTools(this.#session.hooks.runner, active).map((tool) => [tool.name, tool]),
    );
    const infos = this.#session.pi.getAllTools().filter(({ name }) => name !== TOOL_NAME);
    const isBuiltIn = ({ name, sourceInfo }: ToolInfo): boolean =>
      kindOf(name) !== "other" && sourceInfo.source === "builtin";
    // Pi leaves grep, find and ls inactive only because bash covers them. They show no more than `read` does, so they
    // go with Pi's own `read`. If that is off or runs in a container, searching this machine would be new authority.
    const maySearch = active.has("read") && infos.some((info) => info.name === "read" && isBuiltIn(info));
    const tools = new Map<string, SessionTool>();
    for (const info of infos) {
      const { name } = info;
      const builtin = isBuiltIn(info);
      const added = builtin && !active.has(name) && kindOf(name) === "search" && maySearch;
      const own = callable.get(name);
      const at = (cwd: string): AgentTool => own ?? (BUILT_IN[name]?.make(cwd, this.#settings) as AgentTool);
      if (own || added || (builtin && active.has(name))) tools.set(name, { info, builtin, added, at });
    }
    return tools;
  }

  whyAbsent(typed: string): string | undefined {
    const isMeant = (name: string): boolean => name.toLowerCase() === typed.toLowerCase();
    if (this.#session.pi.getAllTools().some(({ name }) => isMeant(name))) return "It is not active in this session.";
    return Object.keys(BUILT_IN).some(isMeant) ? "This session was started without it." : undefined;
  }
}
