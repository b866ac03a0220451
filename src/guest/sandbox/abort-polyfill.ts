// QuickJS has no AbortController, and snippets use it for races and deadlines.

type Listener = (event: { type: "abort"; target: Signal }) => void;

const FIRE = Symbol("fire");

class Signal {
  aborted = false;
  reason: unknown;
  onabort: Listener | null = null;
  readonly #listeners = new Set<Listener>();

  static abort(reason?: unknown): Signal {
    const signal = new Signal();
    signal[FIRE](reason);
    return signal;
  }

  static timeout(ms: number): Signal {
    const signal = new Signal();
    setTimeout(() => signal[FIRE](new DOMException("The operation timed out", "TimeoutError")), ms);
    return signal;
  }

  static any(sources: Iterable<Signal>): Signal {
    const signal = new Signal();
    for (const source of sources) {
      if (source.aborted) signal[FIRE](source.reason);
      else source.addEventListener("abort", () => signal[FIRE](source.reason));
    }
    return signal;
  }

  addEventListener(type: string, listener: Listener): void {
    if (type === "abort") this.#listeners.add(listener);
  }

  removeEventListener(type: string, listener: Listener): void {
    if (type === "abort") this.#listeners.delete(listener);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  [FIRE](reason: unknown = new DOMException("This operation was aborted", "AbortError")): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = reason;
    for (const listener of [this.onabort, ...this.#listeners]) listener?.({ type: "abort", target: this });
  }
}

class Controller {
  readonly signal = new Signal();

  abort(reason?: unknown): void {
    this.signal[FIRE](reason);
  }
}

export const abortGlobals = { AbortController: Controller, AbortSignal: Signal };
