import { onAbort, unlessAborted } from "../base/abort.ts";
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

  /** Calls `fail` when a child that waits to use this model has no hope, or at once if it has none. Returns the undo. */
  watch(model: Model, fail: (halt: Halt) => void): () => void {
    const undo = this.#both(model).map(({ signal }) => onAbort(signal, () => fail(signal.reason)));
    return () => {
      for (const each of undo) each();
    };
  }

  isInDoubt(model: Model): boolean {
    return this.#both(model).some(({ inDoubt }) => inDoubt);
  }

  /** Waits for the verdict on any outage that is suspected now. Rejects if the signal fires. */
  async verdict(model: Model, signal: AbortSignal): Promise<void> {
    await unlessAborted(Promise.all(this.#both(model).map(({ inDoubt }) => inDoubt)), signal);
  }

  ofAccount({ provider }: Model): Outage {
    return this.#of(`account ${provider}`);
  }

  ofModel({ name }: Model): Outage {
    return this.#of(`model ${name}`);
  }

  #both(model: Model): Outage[] {
    return [this.ofAccount(model), this.ofModel(model)];
  }

  #of(key: string): Outage {
    const outage = this.#outages.get(key) ?? new Outage();
    this.#outages.set(key, outage);
    return outage;
  }
}
