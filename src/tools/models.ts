import * as z from "zod";
import { Slots } from "../base/slots.ts";
import { validate } from "../base/validate.ts";
import type { Budget } from "../budget/budget.ts";
import type { Catalog, ModelAnswer, Tool } from "../ports.ts";
import type { SnippetTools } from "./snippet-tools.ts";

const CALLS_AT_ONCE = 4;

const modelType = z.enum(["chat", "image", "classifier"]);
const modelRef = z.object({ provider: z.string(), id: z.string() });
const imageBlock = z.looseObject({ type: z.literal("image"), data: z.string(), mimeType: z.string() });
const filled = <T extends z.ZodType<object>>(schema: T): T =>
  schema.refine((value) => Object.keys(value).length > 0, "must not be empty");
const question = <T extends string>(type: T, criteria: z.ZodType) =>
  z.looseObject({ type: z.literal(type), instructions: z.string(), criteria });

const classifierContext = z.looseObject({
  state: z.looseObject({}),
  images: z.array(imageBlock).optional(),
  questions: filled(
    z.record(
      z.string(),
      z.discriminatedUnion("type", [
        question("choice", filled(z.record(z.string(), z.string()))),
        question("score", z.array(z.string()).min(1)),
        question("bool", z.looseObject({ true: z.string(), false: z.string() })),
      ]),
    ),
  ),
});
const imagesContext = z.looseObject({
  input: z
    .array(z.discriminatedUnion("type", [z.looseObject({ type: z.literal("text"), text: z.string() }), imageBlock]))
    .min(1),
});
// Strict, so that a snippet cannot slip in a base URL or headers beside the user's credentials.
const imagesOptions = z
  .strictObject({ aspectRatio: z.string().trim().min(1), size: z.string().trim().min(1) })
  .partial();

/** Decision and image models for one run, within its budgets. */
export class Models {
  readonly #catalog: Catalog | undefined;
  readonly #budget: Budget;
  readonly #slots = new Slots(CALLS_AT_ONCE);

  constructor(catalog: Catalog | undefined, budget: Budget) {
    this.#catalog = catalog;
    this.#budget = budget;
  }

  /** Rejects once a budget is spent. */
  run(...[type, model, context, options]: Parameters<Catalog["run"]>): Promise<ModelAnswer["result"]> {
    return this.#slots.run(options.signal, async () => {
      const spent = await this.#budget.refusal(options.signal);
      if (spent) throw new Error(spent);
      const { result, usage } = await this.#require().run(type, model, context, options);
      this.#budget.charge(usage);
      return result;
    });
  }

  /** Answers `models.<method>(…args)`. */
  async answer(tools: SnippetTools, method: string, args: unknown[], signal: AbortSignal): Promise<unknown> {
    const catalog = this.#require();
    const name = `models.${method}`;
    const take = <T>(schema: z.ZodType<T>, index: number, what: string): T =>
      validate(schema, args[index] ?? undefined, `${name}() ${what}`);
    if (method !== "classify" && method !== "generateImages") {
      const type = take(modelType, 0, "type");
      if (method === "getModelOfType")
        return catalog.find(type, take(z.string(), 1, "provider"), take(z.string(), 2, "id"));
      const provider = take(z.string().optional(), 1, "provider");
      return method === "getModelsOfType" ? catalog.list(type, provider) : catalog.available(type, provider, signal);
    }
    const type = method === "classify" ? "classifier" : "image";
    const model = take(modelRef, 0, `model (see models.getAvailableOfType("${type}"))`);
    const context = take<object>(type === "image" ? imagesContext : classifierContext, 1, "context");
    const options = type === "image" ? take(imagesOptions.optional(), 2, "options") : {};
    const tool: Tool = {
      name,
      description: "",
      parameters: {},
      outputSchema: {},
      kind: "other",
      readOnly: true,
      builtin: false,
      call: async () => {
        const result = await this.run(type, model, context, { ...options, signal });
        return {
          structured: result,
          content: [{ type: "text", text: result.errorMessage ?? "" }],
          isError: result.stopReason !== "stop",
        };
      },
    };
    return tools.call(tool, { model, context, ...options }, signal);
  }

  #require(): Catalog {
    if (!this.#catalog) throw new Error("Decision and image models need Pi 1.x.");
    return this.#catalog;
  }
}
