/** The longest delay that a timer can hold. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A deadline that does not run while its owner is made to wait. */
export class Countdown {
  #left: number;
  #since = 0;
  #holds = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;
  readonly #expire: () => void;

  constructor(ms: number, expire: () => void) {
    this.#left = ms;
    this.#expire = expire;
    this.#start();
  }

  /** Stops the clock, and returns the undo. The clock goes on once every hold is undone. */
  hold(): () => void {
    if (this.#holds++ === 0) {
      clearTimeout(this.#timer);
      this.#left -= Date.now() - this.#since;
    }
    return () => {
      if (--this.#holds === 0) this.#start();
    };
  }

  #start(): void {
    this.#since = Date.now();
    if (this.#left <= LONGEST_TIMER_MS) this.#timer = setTimeout(this.#expire, Math.max(0, this.#left));
  }
}
