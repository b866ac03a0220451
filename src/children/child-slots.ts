import { onAbort } from "../base/abort.ts";
import { Slots } from "../base/slots.ts";

const PROCESS_CEILING = 8;
/** Shared by every session of the process. */
const processSlots = new Slots(PROCESS_CEILING);

/** One run's children that wait for a slot, and the number that have one. */
interface Queue {
  waiting: Set<() => void>;
  working: number;
  paused: boolean;
}

/** The session's places for children at work. A free one goes to the run that has the fewest, so that no run starves. */
export class ChildSlots {
  readonly #queues = new Map<string, Queue>();
  #size = 0;

  open(runId: string, size: number): void {
    this.#queues.set(runId, { waiting: new Set(), working: 0, paused: false });
    this.#size = size;
    processSlots.resize(Math.max(PROCESS_CEILING, size));
    this.#advance();
  }

  /** Once the run's children have ended. */
  close(runId: string): void {
    this.#queues.delete(runId);
  }

  setPaused(runId: string, paused: boolean): void {
    Object.assign(this.#queues.get(runId) ?? {}, { paused });
    this.#advance();
  }

  /** Runs `work` in a slot. Rejects with the signal's reason if it fires first. */
  async run<T>(runId: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const queue = this.#queues.get(runId) as Queue;
    await new Promise<void>((resolve, reject) => {
      queue.waiting.add(resolve);
      onAbort(signal, () => queue.waiting.delete(resolve) && reject(signal.reason));
      this.#advance();
    });
    try {
      return await processSlots.run(signal, work);
    } finally {
      queue.working--;
      this.#advance();
    }
  }

  #advance(): void {
    const queues = [...this.#queues];
    for (let used = queues.reduce((sum, [, { working }]) => sum + working, 0); used < this.#size; used++) {
      const ready = [...this.#queues].filter(([, { waiting, paused }]) => waiting.size > 0 && !paused);
      const [runId, queue] = ready.sort(([, a], [, b]) => a.working - b.working)[0] ?? [];
      const [admit] = queue?.waiting ?? [];
      if (runId === undefined || !queue || !admit) return;
      queue.waiting.delete(admit);
      queue.working++;
      // Runs with equally many take turns.
      this.#queues.delete(runId);
      this.#queues.set(runId, queue);
      admit();
    }
  }
}
