import type { Model } from "../../ports.ts";
import { ModelCache } from "./model-cache.ts";
import type { Opening } from "./parts.ts";
import { Sender } from "./sender.ts";
import { TurnOdds } from "./turn-odds.ts";

export type { Opening };

/** Calling one of these ends a child, so they are no reason to expect another turn. */
const ENDING_TOOLS = ["submit_answer", "give_up"];

/** Knows what a session's children are about to send, so that text which they share is paid for once. */
export class PromptCache {
  readonly #caches = new Map<string, ModelCache>();
  /** Each run has Model objects of its own, so one run's children say nothing about another's. */
  readonly #odds = new WeakMap<Model, Map<string, TurnOdds>>();

  /** Called while the child is still queued. It sends through the returned model, and leaves when it has ended. */
  join(model: Model, opening: Opening): { model: Model; leave(): void } {
    const name = `${model.name} ${model.level}`;
    const cache = this.#caches.get(name) ?? new ModelCache();
    this.#caches.set(name, cache);
    const byTools = this.#odds.get(model) ?? new Map<string, TurnOdds>();
    this.#odds.set(model, byTools);
    const sender = new Sender(model, cache, opening, (tools) => {
      const odds = byTools.get(tools) ?? new TurnOdds(opening.tools.some((tool) => !ENDING_TOOLS.includes(tool.name)));
      byTools.set(tools, odds);
      return odds;
    });
    return { model: { ...model, send: (request) => sender.send(request) }, leave: () => sender.leave() };
  }
}
