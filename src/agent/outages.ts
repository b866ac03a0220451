import { unlessAborted } from "../base/abort.ts";
import { remember } from "../base/objects.ts";
import type { Model } from "../ports.ts";
import type { Halt } from "./ending.ts";

/** Whether one model, or one account, can be used. */
export class Outage {
  readonly #controller = new AbortController();
  /** Fires with a Halt. */
  readonly signal = this.#controller.signal;
  /** Settles when the one request that tests a suspected outage has ended. */
  inDoubt: Promise<void> | undefined;

  /** Holds back the other requests. Returns the undo. */
  suspect(): () => void {
    let settle: () => void;
    this.inDoubt = new Promise((resolve) => {
      settle = resolve;
    });
    return () => {
      this.inDoubt = undefined;
      settle();
    };
  }

  confirm(halt: Halt): void {
    this.#controller.abort(halt);
  }
}

/** The accounts and the models that have failed. */
export class Outages {
  readonly #outages = new Map<string, Outage>();

  /** Before a new run, for which the user may have mended the cause. */
  forget(): void {
    for (const [key, { signal }] of this.#outages) if (signal.aborted) this.#outages.delete(key);
  }

  /** One of these fires, with a Halt, once the model or its account is known to be out of use. */
  signalsOf(model: Model): AbortSignal[] {
    return this.#both(model).map(({ signal }) => signal);
  }

  isInDoubt(model: Model): boolean {
    return this.#both(model).some(({ inDoubt }) => inDoubt);
  }

  /** Waits for the verdict on any outage that is suspected now. Rejects if the signal fires. */
  async verdict(model: Model, signal: AbortSignal): Promise<void> {
    await unlessAborted(Promise.all(this.#both(model).map(({ inDoubt }) => inDoubt)), signal);
  }

  ofAccount({ provider }: Model): Outage {
    return remember(this.#outages, `account ${provider}`, () => new Outage());
  }

  ofModel({ name }: Model): Outage {
    return remember(this.#outages, `model ${name}`, () => new Outage());
  }

  #both(model: Model): Outage[] {
    return [this.ofAccount(model), this.ofModel(model)];
  }
}
