import { writeWhole, writeWholeLater } from "../base/files.ts";

const DELAY_MS = 200;
const PATIENT_PER_ROUND = 32;
/** Half of Node's thread pool, which the children's own file tools need too. */
const WRITES_AT_ONCE = 2;

/** Writes JSON files a moment after they change, so that a burst of changes costs one write and no call waits for it. */
export class LazyWriter {
  readonly #changed = new Map<string, object>();
  readonly #patient = new Map<string, object>();
  readonly #writing = new Set<string>();
  readonly #onError: (error: unknown) => void;
  #timer: NodeJS.Timeout | undefined;
  #rounds = Promise.resolve();

  constructor(onError: (error: unknown) => void) {
    this.#onError = onError;
  }

  /** `value` is read when it is written. A `patient` one will soon change again, so only a few go in each round. */
  save(path: string, value: object, patient = false): void {
    this.#patient.delete(path);
    (patient ? this.#patient : this.#changed).set(path, value);
    this.#timer ??= setTimeout(() => void this.flush(), DELAY_MS);
  }

  /** Drops a write that has not begun. */
  forget(path: string): void {
    this.#changed.delete(path);
  }

  async saveNow(path: string, value: object): Promise<void> {
    // An older write of the file must not land after this one.
    while (this.#writing.has(path)) await this.#rounds;
    this.forget(path);
    try {
      writeWhole(path, JSON.stringify(value));
    } catch (error) {
      this.#onError(error);
    }
  }

  /** Writes what has changed so far. */
  flush(): Promise<void> {
    this.#rounds = this.#rounds.then(() => this.#round());
    return this.#rounds;
  }

  async #round(): Promise<void> {
    // The newest have the longest to wait, so their writes are the least wasted.
    for (const [path, value] of [...this.#patient].slice(-PATIENT_PER_ROUND)) this.save(path, value);
    const paths = [...this.#changed.keys()].values();
    const work = async (): Promise<void> => {
      for (const path of paths) {
        const value = this.#changed.get(path);
        if (!value) continue;
        this.forget(path);
        this.#writing.add(path);
        await writeWholeLater(path, JSON.stringify(value)).catch(this.#onError);
        this.#writing.delete(path);
      }
    };
    await Promise.all(Array.from({ length: WRITES_AT_ONCE }, work));
    clearTimeout(this.#timer);
    const more = this.#changed.size + this.#patient.size > 0;
    this.#timer = more ? setTimeout(() => void this.flush(), DELAY_MS) : undefined;
  }
}
