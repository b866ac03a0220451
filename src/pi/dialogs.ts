import { AsyncLocalStorage } from "node:async_hooks";
import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { follow } from "../base/abort.ts";
import { Slots } from "../base/slots.ts";
import { inert } from "../base/text.ts";
import type { Caller } from "../ports.ts";
import type { RunHandle } from "../session/run-request.ts";
import { withCancelKey } from "./cancel-key.ts";
import { type DialogName, interceptDialogs, type OpenDialog } from "./internals.ts";

/** One tool call, as far as its dialogs go. */
export interface Asker {
  caller: Caller;
  /** Work that a hook starts and leaves running is no longer this call's. */
  over: boolean;
  /** Hooks may see one call in two spellings. This makes their questions equal, so that the user answers once. */
  respell?(text: string): string;
  answers: Map<string, unknown>;
}

/**
 * The questions that guards and tools put to the user during our calls. Many children may ask at once, so the questions
 * take turns, say who is asking, and close when their child is cancelled.
 */
export class Dialogs {
  /** Held by the dialog on screen, or by the fleet view, which would cover a dialog that has the keyboard. */
  readonly screen = new Slots(1);
  readonly #ctx: ExtensionContext;
  readonly #runs: Iterable<RunHandle>;
  readonly #askers = new AsyncLocalStorage<Asker>();
  #restore: (() => void) | undefined;

  constructor(ctx: ExtensionContext, runs: Iterable<RunHandle>) {
    this.#ctx = ctx;
    this.#runs = runs;
  }

  /** Runs `work`, and treats each dialog that it opens as the caller's. */
  async during<T>(caller: Caller, work: (asker: Asker) => Promise<T>): Promise<T> {
    const asker: Asker = { caller, over: false, answers: new Map() };
    if (!this.#ctx.hasUI) return work(asker);
    this.#restore ??= interceptDialogs(this.#ctx, (name, args, open) => {
      const current = this.#askers.getStore();
      // Pi may build one kind of dialog from another, which must not wait for the screen a second time.
      const openOutside: OpenDialog = (...given) => this.#askers.exit(() => open(...given));
      return current && !current.over ? this.#ask(current, name, args, openOutside) : open(...args);
    });
    try {
      return await this.#askers.run(asker, () => work(asker));
    } finally {
      asker.over = true;
    }
  }

  close(): void {
    this.#restore?.();
  }

  async #ask(asker: Asker, name: DialogName, args: unknown[], open: OpenDialog): Promise<unknown> {
    const { caller, answers, respell = (text) => text } = asker;
    const [title, body, options] = args as [unknown, unknown, { signal?: AbortSignal } | undefined];
    const question = JSON.stringify([name, title, body]);
    const earlier = [question, respell(question)].find((each) => answers.has(each));
    if (asker.respell && earlier !== undefined) return answers.get(earlier);

    const closing = follow(caller.signal, options?.signal);
    const { signal } = closing.controller;
    const heading = caller.label === undefined ? "" : `For the subagent "${inert(caller.label)}"\n`;
    // A guard quotes the call in its question, and a model wrote that call.
    const message = name === "confirm" && typeof body === "string" ? inert(body) : body;
    const shown = name === "custom" ? args : [heading + inert(String(title)), message, { ...options, signal }];
    const answered = caller.onAsk?.();
    try {
      const answer = await this.screen.run(caller.signal, () =>
        withCancelKey(this.#ctx, this.#runs, () => open(...shown)),
      );
      if (!asker.respell) answers.set(question, answer);
      return answer;
    } finally {
      answered?.();
      closing.release();
    }
  }
}
