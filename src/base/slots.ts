import { onAbort } from "./abort.ts";

interface Waiter {
  count: number;
  admit(): void;
}

/** A first-in, first-out semaphore whose waits can be cancelled and whose size can change. */
export class Slots {
  used = 0;
  #size: number;
  readonly #waiters = new Set<Waiter>();

  constructor(size: number) {
    this.#size = size;
  }

  get size(): number {
    return this.#size;
  }

  isFree(count = 1): boolean {
    return this.#waiters.size === 0 && this.used + count <= this.#size;
  }

  resize(size: number): void {
    this.#size = size;
    this.#advance();
  }

  /** Resolves to false, holding nothing, if the signal fires first. */
  take(signal?: AbortSignal, count = 1): Promise<boolean> {
    if (signal?.aborted) return Promise.resolve(false);
    if (this.isFree(count)) {
      this.used += count;
      return Promise.resolve(true);
    }
    return new Promise((resolve) => {
      const waiter: Waiter = {
        count,
        admit: () => {
          this.#waiters.delete(waiter);
          this.used += count;
          undo();
          resolve(true);
        },
      };
      this.#waiters.add(waiter);
      const undo = onAbort(signal, () => {
        if (!this.#waiters.delete(waiter)) return;
        resolve(false);
        this.#advance();
      });
    });
  }

  give(count = 1): void {
    this.used -= count;
    this.#advance();
  }

  /** Runs `work` in a slot. Rejects with the signal's reason if it fires first. */
  async run<T>(signal: AbortSignal | undefined, work: () => Promise<T>, count = 1): Promise<T> {
    if (!(await this.take(signal, count))) throw signal?.reason;
    try {
      if (signal?.aborted) throw signal.reason;
      return await work();
    } finally {
      this.give(count);
    }
  }

  #advance(): void {
    for (const waiter of this.#waiters) {
      if (this.used + waiter.count > this.#size) return;
      waiter.admit();
    }
  }
}
