import { yieldToEventLoop } from "../base/event-loop.ts";
import { writeWhole } from "../base/files.ts";

const DELAY_MS = 200;

/** Writes JSON files a moment after they change, so that a burst of changes costs one write and no call waits for it. */
export class DelayedWriter {
  readonly #changed = new Map<string, object>();
  readonly #onError: (error: unknown) => void;
  #timer: NodeJS.Timeout | undefined;

  constructor(onError: (error: unknown) => void) {
    this.#onError = onError;
  }

  /** `value` is read when it is written. */
  save(path: string, value: object): void {
    this.#changed.set(path, value);
    this.#timer ??= setTimeout(() => void this.flush(), DELAY_MS);
  }

  /** Writes what has changed so far. */
  async flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const path of [...this.#changed.keys()]) {
      const value = this.#changed.get(path);
      if (!this.#changed.delete(path)) continue;
      try {
        writeWhole(path, JSON.stringify(value));
      } catch (error) {
        this.#onError(error);
      }
      await yieldToEventLoop();
    }
  }
}
