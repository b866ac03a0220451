const watchers = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls `react` when the signal fires, or at once if it has. Returns the undo.
 * One real listener serves all: Node scans its listeners on each add, and thousands of children share a signal.
 */
export function onAbort(signal: AbortSignal | undefined, react: () => void): () => void {
  if (signal?.aborted) react();
  if (!signal || signal.aborted) return () => {};
  const reactions = watchers.get(signal) ?? new Set();
  if (!watchers.has(signal)) {
    watchers.set(signal, reactions);
    signal.addEventListener("abort", () => {
      for (const each of [...reactions]) each();
    });
  }
  reactions.add(react);
  return () => void reactions.delete(react);
}

/** Aborts the controller when any of the signals fires, with that signal's reason. Returns the undo. */
export function forwardAbort(signals: (AbortSignal | undefined)[], controller: AbortController): () => void {
  const undo = signals.map((signal) => onAbort(signal, () => controller.abort(signal?.reason)));
  return () => {
    for (const each of undo) each();
  };
}

/** A controller that also fires with any of `signals`, until `release`. */
export function follow(...signals: (AbortSignal | undefined)[]): { controller: AbortController; release(): void } {
  const controller = new AbortController();
  return { controller, release: forwardAbort(signals, controller) };
}

/** Waits for `work`, but for at most `graceMs` once the signal fires; then rejects with the signal's reason. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined, graceMs = 0): Promise<T> {
  return new Promise((resolve, reject) => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const undo = onAbort(signal, () => {
      timer = setTimeout(() => reject(signal?.reason), graceMs);
    });
    work.then(resolve, reject).finally(() => {
      undo();
      clearTimeout(timer);
    });
  });
}

/** Ends early when the signal fires. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => {
      undo();
      resolve();
    }, ms);
    const undo = onAbort(signal, () => {
      clearTimeout(timer);
      resolve();
    });
  });
}

/** Resolves to undefined if `ms` pass or the signal fires before `work` settles. */
export function waitAtMost<T>(work: T, ms: number, signal: AbortSignal): Promise<Awaited<T> | undefined> {
  const { controller, release } = follow(signal);
  return Promise.race([work, sleep(ms, controller.signal).then(() => undefined)]).finally(() => {
    controller.abort();
    release();
  });
}
