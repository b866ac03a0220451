import { randomUUID } from "node:crypto";
import { isAbsolute, resolve } from "node:path";
import type { AgentTool } from "@mariozechner/pi-agent-core";
import { validateToolArguments } from "@mariozechner/pi-ai";
import type {
  ExtensionAPI,
  ExtensionContext,
  ExtensionToolContext,
  SettingsManager,
  ToolDefinition,
  ToolInfo,
} from "@mariozechner/pi-coding-agent";
import * as agent from "@mariozechner/pi-coding-agent";
import { messageOf } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { type Tool, type Toolbox, type ToolOutcome, textOf } from "../ports.ts";
import { FILE_TOOLS } from "../tools/file-paths.ts";
import { usageOf } from "./chat.ts";
import { pipelineOf, registerKeepingActive } from "./compat/session.ts";

const SEARCH = ["grep", "find", "ls"];
const READ_ONLY = ["read", ...SEARCH];

type Maker = (cwd: string, settings: SettingsManager) => unknown;

const MAKERS: Record<string, Maker> = {
  read: (cwd, settings) => agent.createReadTool(cwd, { autoResizeImages: settings.getImageAutoResize() }),
  bash: (cwd, settings) =>
    agent.createBashTool(cwd, { commandPrefix: settings.getShellCommandPrefix(), shellPath: settings.getShellPath() }),
  powershell: (cwd) => agent.createPowerShellTool(cwd),
  edit: (cwd) => agent.createEditTool(cwd),
  write: (cwd) => agent.createWriteTool(cwd),
  grep: (cwd) => agent.createGrepTool(cwd),
  find: (cwd) => agent.createFindTool(cwd),
  ls: (cwd) => agent.createLsTool(cwd),
};

/** The session's tools at one moment. */
class Inventory {
  readonly infos: Map<string, ToolInfo>;
  readonly active: Set<string>;

  constructor(pi: ExtensionAPI) {
    this.infos = new Map(pi.getAllTools().map((info) => [info.name, info]));
    this.active = new Set(pi.getActiveTools());
  }

  /** One of the search tools that we registered again; see `lendSearchTools`. */
  isLent(name: string): boolean {
    return (
      SEARCH.includes(name) &&
      this.infos.has(name) &&
      this.infos.get(name)?.sourceInfo.path === this.infos.get("codemode")?.sourceInfo.path
    );
  }

  isPis(name: string): boolean {
    return Object.hasOwn(MAKERS, name) && (this.infos.get(name)?.sourceInfo.source === "builtin" || this.isLent(name));
  }

  /**
   * Pi leaves grep, find and ls inactive only because bash covers them. They show no more than `read` does, so they
   * go with Pi's own `read`. If that is off or runs in a container, searching this machine would be new authority.
   */
  mayUse(name: string): boolean {
    return this.isPis(name) && (this.active.has(name) || (SEARCH.includes(name) && this.mayUse("read")));
  }
}

/** The pipeline has no working directory, so a child's goes into the arguments, where hooks see it too. */
function inDirectory(name: string, args: unknown, cwd: string): unknown {
  const { path: given, command } = args as { path?: unknown; command?: unknown };
  // A call that lacks what it needs goes on as it is, for the tool to turn down.
  if (FILE_TOOLS.has(name)) {
    if ((given === undefined || given === null) && !SEARCH.includes(name)) return args;
    const path = String(given ?? "");
    const isAnchored = isAbsolute(path) || /^(~($|[\\/])|file:\/\/)/.test(path);
    return isAnchored ? args : { ...(args as object), path: resolve(cwd, path) };
  }
  if (typeof command !== "string") return args;
  if (name === "bash")
    return { ...(args as object), command: `cd '${cwd.replaceAll("'", "'\\''")}' || exit 1\n${command}` };
  if (name === "powershell") {
    return {
      ...(args as object),
      command: `Set-Location -ErrorAction Stop -LiteralPath '${cwd.replace(/['‘’‚‛]/g, "$&$&")}'\n${command}`,
    };
  }
  return args;
}

function describe(
  { name, description, parameters, outputSchema, prepareArguments }: AgentTool,
  inventory: Inventory,
): Omit<Tool, "call"> {
  const info = inventory.infos.get(name);
  const builtin = inventory.isPis(name);
  const readOnly = builtin ? READ_ONLY.includes(name) : info?.annotations?.readOnlyHint === true;
  return {
    name,
    description,
    parameters,
    outputSchema,
    prepareArguments,
    builtin,
    readOnly,
    guidelines: info?.promptGuidelines,
    namespace: info?.namespace,
  };
}

/** The pipeline cannot call an inactive tool. Registered again as deferred, it is callable and still not declared. */
function lendSearchTools(pi: ExtensionAPI, cwd: string): void {
  const inventory = new Inventory(pi);
  const definitions = [
    agent.createGrepToolDefinition(cwd),
    agent.createFindToolDefinition(cwd),
    agent.createLsToolDefinition(cwd),
  ] as unknown as ToolDefinition[];
  const missing = definitions.filter(
    ({ name }) => inventory.mayUse(name) && !inventory.active.has(name) && !inventory.isLent(name),
  );
  if (missing.length > 0)
    registerKeepingActive(
      pi,
      missing.map((definition) => ({ ...definition, exposure: "deferred" })),
    );
}

function pipelineTools(pi: ExtensionAPI, ctx: ExtensionToolContext): Tool[] {
  lendSearchTools(pi, ctx.cwd);
  const inventory = new Inventory(pi);
  const sessionCwd = ctx.cwd;
  return ctx.tools
    .filter(({ name }) => name !== "codemode" && (!inventory.isLent(name) || inventory.mayUse(name)))
    .map((tool) => ({
      ...describe(tool, inventory),
      async call(args, signal, cwd) {
        const { result, isError } = await ctx.executeTool(
          tool.name,
          cwd === sessionCwd ? args : inDirectory(tool.name, args, cwd),
          { signal },
        );
        return {
          content: result.content ?? [],
          structured: result.structuredContent,
          isError,
          usage: result.usage && usageOf(result.usage),
        };
      },
    }));
}

/** Where there is no pipeline: Pi's own tools, built here, as far as the session has neither replaced nor left them out. */
function ownTools(pi: ExtensionAPI, sessionCwd: string, settings: SettingsManager): Tool[] {
  const inventory = new Inventory(pi);
  return Object.entries(MAKERS)
    .filter(([name]) => inventory.mayUse(name))
    .map(([name, make]) => {
      const tool = make(sessionCwd, settings) as AgentTool;
      const call = async (given: unknown, signal: AbortSignal, cwd: string): Promise<ToolOutcome> => {
        try {
          const args = validateToolArguments(tool, { type: "toolCall", id: name, name, arguments: given as never });
          const result = await (cwd === sessionCwd ? tool : (make(cwd, settings) as AgentTool)).execute(
            name,
            args,
            signal,
          );
          const image = name === "read" ? result.content.find(({ type }) => type === "image") : undefined;
          const structured = result.structuredContent ?? (image && { ...image, note: textOf(result.content) });
          return { content: result.content, structured, isError: result.isError === true };
        } catch (error) {
          return { content: [{ type: "text", text: messageOf(error) }], isError: true };
        }
      };
      return {
        ...describe(tool, inventory),
        outputSchema: tool.outputSchema ?? (name === "read" ? { type: "string" } : undefined),
        call,
      };
    });
}

/** Shows the session's hooks the code inside a command that does nothing. */
async function probeShell(
  pi: ExtensionAPI,
  ctx: ExtensionToolContext,
  code: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const end = `CODEMODE_${randomUUID().replaceAll("-", "")}`;
  const command = `# codemode asks to run this snippet on Node. The command itself does nothing.\n: <<'${end}'\n${code}\n${end}`;
  // Hooks share one input object, so this sees their changes whichever runs first.
  const inputs: { command?: unknown }[] = [];
  const stopWatching = pi.on(
    "tool_call",
    ({ toolName, input }) => void (toolName === "bash" && JSON.stringify(input).includes(end) && inputs.push(input)),
  );
  const { result, isError } = await ctx.executeTool("bash", { command }, { signal }).finally(stopWatching);
  if (isError) return `the session did not let it run a shell command (${oneLine(textOf(result.content), 300)})`;
  return inputs[0]?.command === command
    ? undefined
    : "an extension rewrites this session's shell commands, which Node would get around";
}

export function createToolbox(pi: ExtensionAPI, ctx: ExtensionContext, settings: () => SettingsManager): Toolbox {
  const pipeline = pipelineOf(ctx);
  const forChildren = (): Tool[] => (pipeline ? pipelineTools(pi, pipeline) : ownTools(pi, ctx.cwd, settings()));
  return {
    forChildren,
    forSnippet: () => forChildren().filter((tool) => pipeline || tool.readOnly),
    pending: () => (pipeline ? pi.getPendingNamespaces() : []),
    whyAbsent(typed) {
      const inventory = new Inventory(pi);
      const name = [...inventory.infos.keys(), ...Object.keys(MAKERS)].find(
        (each) => each.toLowerCase() === typed.toLowerCase(),
      );
      if (name !== undefined && !inventory.infos.has(name)) return "This session was started without it.";
      if (name !== undefined && (pipeline || (inventory.isPis(name) && !inventory.mayUse(name))))
        return "It is not active in this session.";
      if (pipeline || (name === undefined && !/^mcp/i.test(typed))) return undefined;
      const place = "Pi offers no tool pipeline here (the console, and Pi 0.73)";
      if (name !== undefined && inventory.isPis(name))
        return `${place}, so tools holds only its read-only built-ins. A child can be given it.`;
      return `${place}, so an extension's tools and replacements cannot be called.`;
    },
    async whyNoShell(code, signal) {
      const inventory = new Inventory(pi);
      if (!inventory.active.has("bash")) return "bash is not active in this session";
      if (!inventory.isPis("bash")) return "an extension has replaced this session's bash";
      return pipeline && probeShell(pi, pipeline, code, signal);
    },
  };
}
