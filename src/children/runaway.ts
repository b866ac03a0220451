import { sleep } from "../base/abort.ts";
import type { SpawnReply } from "../engine/protocol.ts";

/** How many more spawns a snippet may ask for once it has been told that a budget is spent. */
const ASKS_PAST_LIMIT = 100;
/** How far the queue may outgrow what the run could ever pay for. */
const QUEUE_PAST_LIMIT = 10_000;

/** Ends a snippet that spawns without end. Its children cost nothing past a budget, but it would never stop by itself. */
export class RunawayWatch {
  readonly #maxSpawns: number;
  readonly #halt: (reason: string) => void;
  #limit: string | undefined;
  #asksPastLimit = 0;
  #unanswered = 0;
  /** The unanswered spawns that were made before the limit was reached. */
  #paidFor = 0;

  constructor(maxSpawns: number, halt: (reason: string) => void) {
    this.#maxSpawns = maxSpawns;
    this.#halt = halt;
  }

  async watch(signal: AbortSignal, spawn: () => Promise<SpawnReply>): Promise<SpawnReply> {
    if (++this.#unanswered > this.#maxSpawns + QUEUE_PAST_LIMIT)
      this.#halt(
        `The snippet queued ${this.#unanswered} children, far more than the run's maxSpawns limit (${this.#maxSpawns}).`,
      );
    const pastLimit = this.#limit !== undefined;
    if (!pastLimit) this.#paidFor++;
    const reply = await spawn();
    this.#unanswered--;
    if (!pastLimit) this.#paidFor--;
    if (!reply.limited || reply.result.ok) return reply;
    this.#limit = reply.result.error;
    if (!pastLimit || ++this.#asksPastLimit < ASKS_PAST_LIMIT) return reply;
    // Children that are being paid for get to finish first.
    while (this.#paidFor > 0 && !signal.aborted) await sleep(20);
    this.#halt(`The snippet kept spawning past a limit. ${this.#limit}`);
    return reply;
  }
}
