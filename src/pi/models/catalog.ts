import type { Catalog, ModelAnswer } from "../../ports.ts";
import { noUsage } from "../../snippet-api/usage.ts";
import { release } from "../release/chosen.ts";
import type { Connection } from "./chat.ts";
import { providerHooks } from "./provider-hooks.ts";
import { usageOf } from "./reply.ts";

/** A model's headers can hold credentials. */
function forSnippet({ headers, ...model }: { headers?: unknown }): object {
  return model;
}

export function createCatalog({ pi, hooks, registry }: Connection, sessionId: string): Catalog {
  return {
    list: (type, provider) => registry.getModelsOfType(type, provider).map(forSnippet),
    available: async (type, provider, signal) =>
      (await registry.getAvailableOfType(type, provider, { signal })).map(forSnippet),
    find(type, provider, id) {
      const model = registry.getModelOfType(type, provider, id);
      return model && forSnippet(model);
    },
    async run(type, { provider, id }, context, options): Promise<ModelAnswer> {
      // Looked up by name, so that the credentials go only where the user's catalog says.
      const model = registry.getModelOfType(type, provider, id) as never;
      if (!model)
        throw new Error(
          `Unknown ${type} model "${provider}/${id}". models.getAvailableOfType("${type}") lists the usable ones.`,
        );
      const result = await registry[type === "image" ? "generateImages" : "classify"](model, context as never, {
        ...options,
        ...providerHooks(hooks, model, options.signal),
        sessionId,
      });
      if (result.usage) release.addUsage(pi, { provider, model: id, usage: result.usage });
      return { result, usage: result.usage ? usageOf(result.usage, model) : noUsage() };
    },
  };
}
