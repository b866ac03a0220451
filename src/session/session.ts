import { Fleet } from "../fleet/fleet.ts";
import type { Host } from "../ports.ts";
import { Run } from "./run.ts";
import type { RunHandle, RunRequest } from "./run-request.ts";
import { Shared } from "./shared.ts";

/** Owns a session's runs, and all that they share. */
export class Session extends Shared {
  /** The runs that have not ended. */
  readonly runs = new Set<Run>();
  /** Is told of each run before anything has happened in it. Must not throw. */
  onStart: ((run: RunHandle) => void) | undefined;
  readonly #id: string;
  #closed: string | undefined;

  constructor(agentDir: string, id: string) {
    super(agentDir);
    this.#id = id;
  }

  /** Puts a run into the queue, which is first in, first out. Throws once the session is closed. */
  start(request: RunRequest, host: Host): RunHandle {
    if (this.#closed) throw new Error(this.#closed);
    const run = new Run(request, host, this, () => this.runs.delete(run));
    this.runs.add(run);
    if (request.background) run.detach();
    this.onStart?.(run);
    return run;
  }

  openFleet(): Fleet {
    return new Fleet(this.places, this.#id, this.runs);
  }

  /** Resolves when every run has written its last record and session entry. */
  async close(reason: string): Promise<void> {
    this.#closed = reason;
    for (const run of this.runs) run.cancel(reason);
    await Promise.allSettled([...this.runs].map((run) => run.done));
    this.threads.close();
  }
}
