import { LIMITS } from "../config/limits.ts";

/** A deadline that does not run while its owner is made to wait. */
export class Countdown {
  #left: number;
  #since = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;
  readonly #expire: () => void;

  constructor(ms: number, expire: () => void) {
    this.#left = ms;
    this.#expire = expire;
  }

  start(): void {
    if (this.#timer || this.#left > LIMITS.timerMs) return;
    this.#since = Date.now();
    this.#timer = setTimeout(this.#expire, Math.max(0, this.#left));
  }

  stop(): void {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#left -= Date.now() - this.#since;
  }
}
