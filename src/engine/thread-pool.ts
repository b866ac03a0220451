import type { EngineName } from "./protocol.ts";
import { Thread } from "./thread.ts";

/** The console runs on Node, in a thread that keeps its values. */
export type Lane = EngineName | "console";

/** A session's threads, started ahead of need. */
export class Threads {
  readonly #ready = new Map<Lane, Thread>();
  #closed = false;

  /** The lane's thread. Runs are serialized, so each lane needs only one. */
  get(lane: Lane): Thread {
    const known = this.#ready.get(lane);
    if (known?.alive) return known;
    const thread = new Thread(lane === "sandbox" ? "sandbox" : "node");
    this.#ready.set(lane, thread);
    return thread;
  }

  /**
   * A model's Node thread serves one run, since nothing can undo what a snippet did to its modules.
   * The sandbox's thread makes a new QuickJS instance instead.
   */
  async release(lane: Lane, thread: Thread): Promise<void> {
    thread.listen(undefined);
    if (lane === "node") thread.kill();
    else await thread.reset();
    if (!thread.alive) setImmediate(() => this.#closed || this.get(lane));
  }

  close(): void {
    this.#closed = true;
    for (const thread of this.#ready.values()) thread.kill();
  }
}
