import * as ai from "@mariozechner/pi-ai";
import type { ExtensionAPI, ToolDefinition } from "@mariozechner/pi-coding-agent";
import * as agent from "@mariozechner/pi-coding-agent";
import { LONGEST_TIMER_MS } from "../../base/countdown.ts";
import { writeSessionFile } from "../internals.ts";
import { CONSOLE_ENTRY } from "../names.ts";
import { retrySettings, scopePatterns } from "./model-settings.ts";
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
  anchorsPatterns: true,
  waitsForBackground: true,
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
  isInScope({ scopedModels }, settings, model) {
    // Patterns that match nothing leave Pi's list empty, just as no patterns do.
    if (scopedModels.length === 0) return scopePatterns(settings).length === 0;
    return scopedModels.some((scoped) => ai.modelsAreEqual(scoped.model, model));
  },
  retrySettings: (settings) =>
    retrySettings(settings, { maxDelayMs: settings.getRetrySettings().maxAgentDelayMs, providerRetries: 0 }),
  requestOptions: (settings) => ({
    // An idle timeout of 0 means none.
    timeoutMs: settings.getProviderRetrySettings().timeoutMs ?? (settings.getHttpIdleTimeoutMs() || LONGEST_TIMER_MS),
    websocketConnectTimeoutMs: settings.getWebSocketConnectTimeoutMs(),
    identity: {
      userAgent: "detailed",
      version: agent.VERSION,
      client: "pi-coding-agent",
      attribution: ai.PI_ATTRIBUTION,
    },
  }),
  async route(registry, { model, level, context, signal, routing }) {
    // The registry itself routes each request as a stray one, with no state and no word of the last failure.
    const runtime: agent.ModelRuntime | undefined = Reflect.get(registry, "runtime");
    if (model.api !== "pi-virtual" || !runtime?.resolveModel) return undefined;
    const { state, failed } = routing;
    const reason = failed ? "retry" : context.messages.at(-1)?.role === "user" ? "user" : "continuation";
    const { messages } = ai.normalizeContext(context);
    const route = await runtime.resolveModel(model, messages, { reason, thinkingLevel: level, signal, failed, state });
    routing.state = route.state ?? state;
    return { model: route.model, level: route.thinkingLevel };
  },
  judge: (message) => ({
    transient: ai.isRetryableAssistantError(message),
    // Pi retries every 429 but those on its list of spent quotas, which it does not export.
    spent: !ai.isRetryableAssistantError({
      ...message,
      stopReason: "error",
      errorMessage: `429 ${message.errorMessage}`,
    }),
    stopReason: message.rawStopReason,
  }),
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
