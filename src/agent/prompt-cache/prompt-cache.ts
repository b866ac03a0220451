import { remember } from "../../base/objects.ts";
import type { Model } from "../../ports.ts";
import { ModelCache } from "./model-cache.ts";
import type { RequestBody } from "./parts.ts";
import { Sender } from "./sender.ts";
import { TurnOdds } from "./turn-odds.ts";

/** Calling one of these ends a child, so they are no reason to expect another turn. */
const ENDING_TOOLS = ["submit_answer", "give_up"];

/** Knows what a session's children are about to send, so that text which they share is paid for once. */
export class PromptCache {
  readonly #caches = new Map<string, ModelCache>();
  /** Each run has Model objects of its own, so one run's children say nothing about another's. */
  readonly #odds = new WeakMap<Model, Map<string, TurnOdds>>();

  /** Called with a child's first request, while it is still queued. It sends through the returned model, and leaves when it has ended. */
  join(model: Model, first: RequestBody): { model: Model; leave(): void } {
    const cache = remember(this.#caches, `${model.name} ${model.level}`, () => new ModelCache());
    const byTools = remember(this.#odds, model, () => new Map());
    const hasTools = first.tools.some(({ name }) => !ENDING_TOOLS.includes(name));
    const sender = new Sender(model, cache, first, (tools) => remember(byTools, tools, () => new TurnOdds(hasTools)));
    return { model: { ...model, send: (request) => sender.send(request) }, leave: () => sender.leave() };
  }
}
