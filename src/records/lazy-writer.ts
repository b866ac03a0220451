import { inSlices, writeWhole } from "./files.ts";

const DELAY_MS = 200;

/** Writes JSON files a moment after they change, so that a burst of changes costs one write and no call waits for it. */
export class LazyWriter {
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

  saveNow(path: string, value: object): void {
    this.#changed.delete(path);
    try {
      writeWhole(path, JSON.stringify(value));
    } catch (error) {
      this.#onError(error);
    }
  }

  /** Writes what has changed so far. */
  async flush(): Promise<void> {
    await inSlices([...this.#changed.keys()], (path) => {
      const value = this.#changed.get(path);
      if (value) this.saveNow(path, value);
    });
    clearTimeout(this.#timer);
    this.#timer = this.#changed.size > 0 ? setTimeout(() => void this.flush(), DELAY_MS) : undefined;
  }
}
