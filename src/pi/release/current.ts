import * as ai from "@mariozechner/pi-ai";
import type { ExtensionAPI, ToolDefinition } from "@mariozechner/pi-coding-agent";
import * as agent from "@mariozechner/pi-coding-agent";
import { writeSessionFile } from "../internals.ts";
import { CONSOLE_ENTRY } from "../names.ts";
import type { Release } from "./release.ts";

/** The parts of Pi's own codemode that present the other tools to the model: hints, "only" mode, the prompt section. */
function borrowFromBuiltin(pi: ExtensionAPI): Partial<ToolDefinition> {
  let builtin: Partial<ToolDefinition> = {};
  const registerTool = (definition: unknown): void => {
    builtin = definition as ToolDefinition;
  };
  void agent.createCodemodeExtension()({ ...pi, registerTool });
  const { prepareLoadout, directCallError, reachesTools, exposure } = builtin;
  return { prepareLoadout, directCallError, reachesTools, exposure };
}

export const current: Release = {
  projectFolder: agent.CONFIG_DIR_NAME,
  hasDecisionModels: true,
  modeOf: (ctx) => ctx.mode,
  settings: (pi) => agent.SettingsManager.inMemory(pi.getSettings()),

  register(pi, { tool, drawEntry }) {
    Object.assign(tool, borrowFromBuiltin(pi));
    pi.registerEntryRenderer(CONSOLE_ENTRY, ({ data }, { expanded }, theme) => drawEntry(data, expanded, theme));
    // A session begun on 0.73 has each block as a message as well.
    pi.registerMessageRenderer(CONSOLE_ENTRY, () => ({ render: () => [], invalidate() {} }));
    // After /reload, old calls are drawn before the tool is registered again.
    pi.registerToolRenderer((name, next) => (name === tool.name ? tool : next()));
  },
  // Pi draws each entry as it is appended.
  async showEntry() {},
  keepSessionOnDisk: writeSessionFile,

  asksAboutTrust: (cwd) => agent.hasTrustRequiringProjectResources(cwd),
  trustDecision(pi, ctx, askedAtStart) {
    if (!ctx.isProjectTrusted()) return false;
    if (askedAtStart || agent.parseArgs(process.argv.slice(2)).projectTrustOverride) return true;
    const saved = new agent.ProjectTrustStore(agent.getAgentDir()).get(ctx.cwd);
    return saved ?? { always: true, never: false, ask: undefined }[pi.getSettings().defaultProjectTrust ?? "ask"];
  },

  callableTools: (runner) => runner.createToolContext("", undefined).tools,
  toolContext: (runner, callId, signal) => runner.createToolContext(callId, signal),
  pendingNamespaces: (pi) => pi.getPendingNamespaces(),
  toolPath: (written) => written,

  matchModel(registry, name) {
    const modelRuntime = {
      getModels: () => registry.getAll(),
      hasConfiguredAuth: (provider: string) => registry.getAvailable().some((model) => model.provider === provider),
    };
    const { model, thinkingLevel, warning } = agent.resolveCliModel({
      cliModel: name,
      modelRuntime: modelRuntime as never,
    });
    return model && !warning && registry.find(model.provider, model.id) ? { model, level: thinkingLevel } : {};
  },
  clampLevel: (model, level) => ai.clampThinkingLevel(model, level),
  addUsage(pi, { provider, model, usage }) {
    if (usage.totalTokens > 0 || usage.cost.total > 0) pi.appendUsage({ kind: "subagent", provider, model, usage });
  },
  isTransient: (message) => ai.isRetryableAssistantError(message),
  async complete(registry, { model, context, options, onRefused, onProgress }) {
    const onResponse: typeof options.onResponse = (response, ...rest) => {
      if (response.status >= 400) onRefused(response);
      return options.onResponse?.(response, ...rest);
    };
    const stream = registry.streamSimple(model, context, { ...options, onResponse });
    for await (const event of stream) if ("partial" in event) onProgress(event.partial);
    return stream.result();
  },
};
