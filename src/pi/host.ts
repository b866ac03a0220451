import { randomUUID } from "node:crypto";
import { cleanupSessionResources } from "@mariozechner/pi-ai";
import {
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
  loadProjectContextFiles,
  type SettingsManager,
} from "@mariozechner/pi-coding-agent";
import type { Host } from "../ports.ts";
import { createCatalog } from "./catalog.ts";
import { openChat } from "./chat.ts";
import { clampLevel, type Match, matchModel } from "./compat/models.ts";
import { IS_LEGACY, settingsOf } from "./compat/session.ts";
import { createToolbox } from "./toolbox.ts";

const LISTED_MODELS = 20;

/** Walks up from the leaf, since `getBranch` copies the whole branch and on 0.73 takes quadratic time. */
export function* branchEntries(ctx: ExtensionContext, type: string): Generator<unknown> {
  const session = ctx.sessionManager;
  for (
    let entry = session.getLeafEntry();
    entry;
    entry = entry.parentId ? session.getEntry(entry.parentId) : undefined
  ) {
    if (entry.type === "custom" && entry.customType === type) yield entry.data;
  }
}

/** Pi, as one run sees it. */
export function createHost(pi: ExtensionAPI, ctx: ExtensionContext): Host {
  const { cwd, modelRegistry: registry, sessionManager, model: sessionModel } = ctx;
  const sessionLevel = pi.getThinkingLevel();
  const agentDir = getAgentDir();
  const sessionId = sessionManager.getSessionId();
  let cacheKey: string | undefined;
  let loaded: SettingsManager | undefined;
  const settings = (): SettingsManager => {
    loaded ??= settingsOf(pi, cwd);
    return loaded;
  };

  return {
    agentDir,
    cwd,
    sessionId,
    sessionFile: sessionManager.getSessionFile(),
    toolbox: createToolbox(pi, ctx, settings),
    catalog: IS_LEGACY ? undefined : createCatalog(pi, registry, sessionId),
    chatModel(name, level, fallback) {
      const { model, level: suffix }: Match = name === undefined ? { model: sessionModel } : matchModel(registry, name);
      if (!model || !registry.hasConfiguredAuth(model)) {
        const usable = registry.getAvailable().map(({ provider, id }) => `${provider}/${id}`);
        const near = usable.filter((each) => each.split("/")[0] === name?.split("/")[0]);
        const choices =
          [...new Set([...near, ...usable])].slice(0, LISTED_MODELS).join(", ") +
          (usable.length > LISTED_MODELS ? ", …" : "");
        const problem = model
          ? `There are no credentials for ${model.provider}/${model.id}.`
          : name
            ? `Unknown model "${name}".`
            : "The session has no model.";
        throw new Error(`${problem} Available: ${choices || "none; log in with /login"}.`);
      }
      cacheKey ??= randomUUID();
      const environment = { pi, registry, settings: settings(), cacheKey };
      const thinking = clampLevel(model, level ?? suffix ?? fallback ?? sessionLevel);
      return {
        name: `${model.provider}/${model.id}`,
        provider: model.provider,
        askedLevel: level ?? suffix,
        open: (setup) => openChat(environment, model, thinking, setup),
      };
    },
    contextFiles: (directory) => loadProjectContextFiles({ cwd: directory, agentDir }),
    append(type, data) {
      // Pi also makes a replaced session's `pi` throw.
      if (sessionManager.getSessionId() !== sessionId) throw new Error("The session has been replaced.");
      pi.appendEntry(type, data);
    },
    entries: (type) => [...branchEntries(ctx, type)],
    close() {
      if (cacheKey) cleanupSessionResources(cacheKey);
    },
  };
}
