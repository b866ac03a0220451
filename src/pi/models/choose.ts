import { randomUUID } from "node:crypto";
import { cleanupSessionResources } from "@mariozechner/pi-ai";
import type { ExtensionContext, SettingsManager } from "@mariozechner/pi-coding-agent";
import type { ModelSource } from "../../ports.ts";
import type { PiSession } from "../pi-session.ts";
import { release } from "../release/chosen.ts";
import type { Match } from "../release/release.ts";
import { createCatalog } from "./catalog.ts";
import { sendChat } from "./chat.ts";

const LISTED_MODELS = 20;

/** The session's models, as one run sees them. */
export function createModels({ pi, hooks }: PiSession, ctx: ExtensionContext, settings: SettingsManager): ModelSource {
  const { modelRegistry: registry, model: sessionModel } = ctx;
  const sessionLevel = pi.getThinkingLevel();
  const connection = { pi, hooks, registry, settings, cacheKey: randomUUID() };

  const listChoices = (name: string | undefined): string => {
    const usable = registry.getAvailable().map(({ provider, id }) => `${provider}/${id}`);
    const near = usable.filter((each) => each.split("/")[0] === name?.split("/")[0]);
    const listed = [...new Set([...near, ...usable])].slice(0, LISTED_MODELS).join(", ");
    return `Available: ${listed || "none; log in with /login"}${usable.length > LISTED_MODELS ? ", …" : ""}.`;
  };

  return {
    catalog: release.hasDecisionModels ? createCatalog(connection, ctx.sessionManager.getSessionId()) : undefined,
    chat(name, level, fallback) {
      const { model, level: suffix }: Match =
        name === undefined ? { model: sessionModel } : release.matchModel(registry, name);
      if (!model)
        throw new Error(`${name ? `Unknown model "${name}".` : "The session has no model."} ${listChoices(name)}`);
      if (!registry.hasConfiguredAuth(model))
        throw new Error(`There are no credentials for ${model.provider}/${model.id}. ${listChoices(name)}`);
      const thinking = release.clampLevel(model, level ?? suffix ?? fallback ?? sessionLevel);
      return {
        name: `${model.provider}/${model.id}`,
        provider: model.provider,
        contextWindow: model.contextWindow,
        enabled: true,
        level: thinking,
        askedLevel: level ?? suffix,
        send: (request) => sendChat(connection, model, thinking, request),
      };
    },
    close: () => cleanupSessionResources(connection.cacheKey),
  };
}
