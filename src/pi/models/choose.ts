import { modelsAreEqual } from "@mariozechner/pi-ai";
import type { ExtensionContext, SettingsManager } from "@mariozechner/pi-coding-agent";
import { THINKING_LEVELS } from "../../config/thinking-levels.ts";
import type { ModelSource } from "../../ports.ts";
import type { PiSession } from "../pi-session.ts";
import { release } from "../release/chosen.ts";
import type { Match } from "../release/release.ts";
import { createCatalog } from "./catalog.ts";
import { sendChat } from "./chat.ts";
import { Conversations } from "./conversations.ts";

const LISTED_MODELS = 20;

/** The session's models, as one run sees them. */
export function createModels({ pi, hooks }: PiSession, ctx: ExtensionContext, settings: SettingsManager): ModelSource {
  const { modelRegistry: registry, model: sessionModel } = ctx;
  const sessionLevel = pi.getThinkingLevel();
  const connection = { pi, hooks, registry, settings, conversations: new Conversations() };

  /** The session's model may be one that Pi's list lacks, since `--model` takes any id. */
  const match = (name: string | undefined): Match => {
    if (name === undefined) return { model: sessionModel };
    const level = THINKING_LEVELS.find((each) => name.endsWith(`:${each}`));
    const wanted = (level ? name.slice(0, -level.length - 1) : name).toLowerCase();
    const isOwn =
      sessionModel &&
      [`${sessionModel.provider}/${sessionModel.id}`, sessionModel.id].some((own) => own.toLowerCase() === wanted);
    return isOwn ? { model: sessionModel, level } : release.matchModel(registry, name);
  };

  const listChoices = (name: string | undefined): string => {
    const usable = registry.getAvailable().map(({ provider, id }) => `${provider}/${id}`);
    const near = usable.filter((each) => each.split("/")[0] === name?.split("/")[0]);
    const listed = [...new Set([...near, ...usable])].slice(0, LISTED_MODELS).join(", ");
    return `Available: ${listed || "none; log in with /login"}${usable.length > LISTED_MODELS ? ", …" : ""}.`;
  };

  return {
    catalog: release.hasDecisionModels ? createCatalog(connection, ctx.sessionManager.getSessionId()) : undefined,
    chat(name, level, fallback) {
      const { model, level: suffix } = match(name);
      if (!model)
        throw new Error(`${name ? `Unknown model "${name}".` : "The session has no model."} ${listChoices(name)}`);
      if (!registry.hasConfiguredAuth(model))
        throw new Error(`There are no credentials for ${model.provider}/${model.id}. ${listChoices(name)}`);
      const thinking = release.clampLevel(model, level ?? suffix ?? fallback ?? sessionLevel);
      return {
        name: `${model.provider}/${model.id}`,
        provider: model.provider,
        contextWindow: model.contextWindow,
        enabled: modelsAreEqual(model, sessionModel) || release.isInScope(ctx, settings, model),
        retry: release.retrySettings(settings),
        level: thinking,
        askedLevel: level ?? suffix,
        send: (request) => sendChat(connection, model, thinking, request),
      };
    },
    close: () => connection.conversations.close(),
  };
}
