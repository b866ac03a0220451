// All that Pi 0.73 needs in place of the API that it lacks.
import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";
import type { AgentTool } from "@mariozechner/pi-agent-core";
import type { Api, AssistantMessage, Model, ProviderResponse } from "@mariozechner/pi-ai";
import * as ai from "@mariozechner/pi-ai";
import { type ExtensionContext, type ModelRegistry, SettingsManager } from "@mariozechner/pi-coding-agent";
import { type Editor, getKeybindings, isKeyRelease, type TUI } from "@mariozechner/pi-tui";
import { sleep } from "../../base/abort.ts";
import { LONGEST_TIMER_MS } from "../../base/countdown.ts";
import { messageOf } from "../../base/errors.ts";
import { THINKING_LEVELS } from "../../config/thinking-levels.ts";
import { appendEntriesAtOnce, editorWithKeyboard, writeSessionFile } from "../internals.ts";
import { CONSOLE_ENTRY } from "../names.ts";
import { retrySettings, scopePatterns } from "./model-settings.ts";
import type { Completion, Match, Release, Startup } from "./release.ts";

export const legacy: Release = {
  projectFolder: ".pi",
  hasDecisionModels: false,
  anchorsPatterns: false,
  waitsForBackground: false,
  modeOf(ctx) {
    const flag = process.argv[process.argv.indexOf("--mode") + 1];
    if (flag === "json" || flag === "rpc") return flag;
    if (!ctx.hasUI) return "print";
    return process.stdout.isTTY ? "tui" : "rpc";
  },
  settings: (_pi, cwd) => SettingsManager.create(cwd),

  register(pi, { tool, isFailure, drawEntry, takeLine }) {
    pi.registerMessageRenderer(CONSOLE_ENTRY, ({ details }, { expanded }, theme) =>
      drawEntry(details, expanded, theme),
    );
    pi.registerFlag("approve", { type: "boolean", description: "Trust the project's snippets for this run" });
    pi.on("tool_result", ({ toolName, details }) =>
      toolName === tool.name && isFailure(details) ? { isError: true } : undefined,
    );
    // 0.73 queues what is typed while it writes a summary, and sends it on without the input hook.
    // It does not tell when a summary fails, so the listener stays for the session.
    let stopListening: (() => void) | undefined;
    const listen = (_event: unknown, ctx: ExtensionContext): undefined => {
      stopListening?.();
      if (legacy.modeOf(ctx) === "tui") stopListening = takeAtTheKeyboard(ctx, takeLine);
    };
    pi.on("session_before_compact", listen);
    pi.on("session_before_tree", listen);
  },
  // 0.73 cannot draw an entry. A message can be drawn, but one sent during a turn would steer the model.
  async showEntry(pi, ctx, details, closed) {
    while (!closed.aborted && !ctx.isIdle()) await sleep(100);
    if (!closed.aborted) pi.sendMessage({ customType: CONSOLE_ENTRY, content: "", display: true, details });
  },
  keepSessionOnDisk(ctx) {
    writeSessionFile(ctx);
    // 0.73 would hold back all later entries until the model answers, and then write the earlier ones a second time.
    appendEntriesAtOnce(ctx);
  },

  asksAboutTrust: () => false,
  trustDecision: (pi) => pi.getFlag("approve") === true || undefined,

  // A definition's `execute` takes its context as a last argument, as a tool's does on 1.x.
  callableTools: (runner, active) =>
    [...active].flatMap((name) => (runner.getToolDefinition(name) as AgentTool | undefined) ?? []),
  toolContext: (runner) => runner.createContext(),
  pendingNamespaces: () => [],
  toolPath: (written) => written.replace(/^@/, ""),

  matchModel,
  clampLevel: (model, level) => ai.clampThinkingLevel(model, level === "max" ? "xhigh" : level),
  // 0.73 has no way to add to a session's totals.
  addUsage() {},
  isInScope,
  // 0.73 sets no ceiling on its waits, and leaves the providers' libraries their two retries.
  retrySettings: (settings) => retrySettings(settings, { maxDelayMs: LONGEST_TIMER_MS, providerRetries: 2 }),
  requestOptions: (settings) => ({ timeoutMs: settings.getProviderRetrySettings().timeoutMs }),
  route: async () => undefined,
  judge,
  complete,
};

function submits(key: string, editor: Partial<Editor>): boolean {
  const keys = getKeybindings();
  if (isKeyRelease(key)) return false;
  if (keys.matches(key, "app.message.followUp")) return true;
  const cursor = editor.getCursor?.();
  // After a backslash, Enter begins a new line.
  return (
    keys.matches(key, "tui.input.submit") && !(cursor && editor.getLines?.()[cursor.line]?.[cursor.col - 1] === "\\")
  );
}

function takeAtTheKeyboard(ctx: ExtensionContext, take: Startup["takeLine"]): () => void {
  let screen: TUI | undefined;
  // Only a widget is handed the screen.
  ctx.ui.setWidget("codemode-input", (tui) => {
    screen = tui;
    return { render: () => [], invalidate() {} };
  });
  ctx.ui.setWidget("codemode-input", undefined);
  return ctx.ui.onTerminalInput((key) => {
    const editor = screen && editorWithKeyboard(screen);
    if (!editor || !submits(key, editor)) return undefined;
    const text = ctx.ui.getEditorText().trim();
    if (!take(text, ctx)) return undefined;
    editor.addToHistory?.(text);
    ctx.ui.setEditorText("");
    screen?.requestRender();
    return { consume: true };
  });
}

/** 0.73 does not export its resolver. */
function matchModel(registry: ModelRegistry, name: string): Match {
  const all = registry.getAll();
  const byName = (text: string): Model<Api> | undefined => {
    const wanted = text.toLowerCase();
    const usable = registry.getAvailable();
    const exact =
      [...usable, ...all].find(({ provider, id }) => `${provider}/${id}`.toLowerCase() === wanted) ??
      usable.find(({ id }) => id.toLowerCase() === wanted);
    const partial = usable.filter(({ provider, id }) =>
      id
        .toLowerCase()
        .includes(wanted.startsWith(`${provider.toLowerCase()}/`) ? wanted.slice(provider.length + 1) : wanted),
    );
    const isDated = ({ id }: Model<Api>): number => Number(/-\d{8}$/.test(id));
    return exact ?? partial.sort((a, b) => isDated(a) - isDated(b) || b.id.localeCompare(a.id))[0];
  };
  const level = THINKING_LEVELS.find((each) => name.endsWith(`:${each}`));
  const model = byName(name);
  return model || !level ? { model } : { model: byName(name.slice(0, -level.length - 1)), level };
}

/** 0.73 does not show extensions which models its patterns chose. */
function isInScope({ modelRegistry }: ExtensionContext, settings: SettingsManager, model: Model<Api>): boolean {
  const patterns = scopePatterns(settings);
  const matches = (pattern: string): boolean => {
    if (!/[*?[]/.test(pattern)) return ai.modelsAreEqual(matchModel(modelRegistry, pattern).model, model);
    const glob = pattern.replace(new RegExp(`:(${THINKING_LEVELS.join("|")})$`), "");
    const source = glob.replace(/\[[\w.-]+\]|\*\*|[^\w]/g, (part) =>
      part.length > 2 ? part : ({ "**": ".*", "*": "[^/]*", "?": "[^/]" }[part] ?? `\\${part}`),
    );
    return [`${model.provider}/${model.id}`, model.id].some((name) => new RegExp(`^${source}$`, "i").test(name));
  };
  return patterns.length === 0 || patterns.some(matches);
}

/** 0.73 does not export its verdict on errors. These cover all that it retries. */
const PASSING = [
  /\b(429|50[0234])\b|overloaded|unavailable|rate.?limit|too many requests|retry delay/i,
  /(server|internal|returned).?error|api_error/i,
  /connect|network|socket|fetch failed|other side closed|reset before|ECONN|EPIPE|EAI_AGAIN/i,
  /timed? ?out|terminated|stream ended|ended without|did not get a response/i,
];

function judge({ api, errorMessage = "" }: AssistantMessage): ReturnType<Release["judge"]> {
  // 0.73 drops the provider's stop reason. On these two APIs, it is a refusal that leaves no other message.
  const isRefusal = /^(anthropic|bedrock)/.test(api) && errorMessage === "An unknown error occurred";
  return {
    transient: PASSING.some((pattern) => pattern.test(errorMessage)),
    spent: /quota.{0,20}(exceeded|exhausted)|out of (budget|credits)|insufficient.?(quota|balance)/i.test(errorMessage),
    stopReason: isRefusal ? "refusal" : undefined,
  };
}

type OnResponse = (response: ProviderResponse) => void;

let responses: AsyncLocalStorage<OnResponse> | undefined;

/** 0.73 shows no failed response, and so no Retry-After. Node's HTTP client announces them on a diagnostics channel. */
function watchResponses(): AsyncLocalStorage<OnResponse> {
  if (responses) return responses;
  const storage = new AsyncLocalStorage<OnResponse>();
  const listeners = new WeakMap<object, OnResponse | undefined>();
  subscribe("undici:request:create", (event) =>
    listeners.set((event as { request: object }).request, storage.getStore()),
  );
  subscribe("undici:request:headers", (event) => {
    const { request, response } = event as { request: object; response: { statusCode: number; headers: unknown } };
    if (response.statusCode < 400 || !Array.isArray(response.headers)) return;
    const fields = response.headers.map(String);
    const headers = Object.fromEntries(
      fields.flatMap((name, index) => (index % 2 === 0 ? [[name.toLowerCase(), fields[index + 1] ?? ""]] : [])),
    );
    listeners.get(request)?.({ status: response.statusCode, headers });
  });
  responses = storage;
  return storage;
}

/** 0.73 completes cut-off arguments without a word, which would turn `{"n": 12` of 123 into an answer. */
function markBrokenCalls({ content }: AssistantMessage, written: Map<number, string>): void {
  for (const [index, json] of written) {
    const block = content[index];
    if (block?.type !== "toolCall" || json.trim() === "") continue;
    try {
      ai.parseJsonWithRepair(json);
    } catch (error) {
      Object.assign(block, { arguments: {}, argumentsError: messageOf(error) });
    }
  }
}

const UNFINISHED = "pending";

async function complete(
  registry: ModelRegistry,
  { model, context, options, onRefused, onProgress }: Completion,
): Promise<AssistantMessage> {
  const auth = await registry.getApiKeyAndHeaders(model);
  if (!auth.ok) throw new Error(auth.error);
  options.signal?.throwIfAborted();
  let overHttp = false;
  const onResponse: typeof options.onResponse = (...args) => {
    overHttp = true;
    return options.onResponse?.(...args);
  };
  const stream = watchResponses().run(onRefused, () =>
    ai.streamSimple(model, context, { ...options, apiKey: auth.apiKey, headers: auth.headers, onResponse }),
  );
  const written = new Map<number, string>();
  for await (const event of stream) {
    if (event.type === "toolcall_delta")
      written.set(event.contentIndex, (written.get(event.contentIndex) ?? "") + event.delta);
    // 0.73 presets "stop", so a stream that just ends looks finished. A real finish overwrites this mark.
    const isBlank = event.type === "start" && event.partial.content.length === 0 && !event.partial.responseId;
    if (isBlank && (overHttp || /^(google|mistral)/.test(model.api))) event.partial.stopReason = UNFINISHED;
    if ("partial" in event) onProgress(event.partial);
  }
  const message = await stream.result();
  markBrokenCalls(message, written);
  if (message.stopReason !== UNFINISHED) return message;
  // Some servers never name a reason. OpenAI's format sends the usage last, so with it the answer is whole.
  if (model.api === "openai-completions" && message.usage.output > 0) return { ...message, stopReason: "stop" };
  return { ...message, stopReason: "error", errorMessage: "The stream ended without a finish reason." };
}
