import type { ThreadKind } from "./channel.ts";
import { Thread } from "./thread.ts";

/** A session's threads. It keeps one of each kind ready, and starts more for runs that work side by side. */
export class ThreadPool {
  readonly #idle = new Map<ThreadKind, Thread>();
  #closed = false;

  /** Starts a thread ahead of need. */
  warm(kind: ThreadKind): Thread {
    const known = this.#idle.get(kind);
    const thread = known?.alive ? known : new Thread(kind);
    this.#idle.set(kind, thread);
    return thread;
  }

  take(kind: ThreadKind): Thread {
    const thread = this.warm(kind);
    this.#idle.delete(kind);
    return thread;
  }

  /**
   * A model's Node thread serves one run, since nothing can undo what a snippet did to its modules.
   * The sandbox's thread makes a new QuickJS instance instead.
   */
  async release(kind: ThreadKind, thread: Thread): Promise<void> {
    thread.listen(undefined);
    if (kind !== "node") await thread.reset();
    if (kind === "node" || this.#closed || this.#idle.get(kind)?.alive) thread.kill();
    if (thread.alive) this.#idle.set(kind, thread);
    else setImmediate(() => this.#closed || this.warm(kind));
  }

  close(): void {
    this.#closed = true;
    for (const thread of this.#idle.values()) thread.kill();
  }
}
