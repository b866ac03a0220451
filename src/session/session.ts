import { Slots } from "../base/slots.ts";
import { Threads } from "../engine/thread-pool.ts";
import type { Fleet } from "../fleet/fleet.ts";
import type { Host } from "../ports.ts";
import { type Places, places } from "../store/paths.ts";
import { Run } from "./run.ts";
import type { Report, RunRequest } from "./run-request.ts";

/** One session's runs: first in, first out, whichever way they came in. */
export class Runner {
  readonly active = new Set<Run>();
  readonly places: Places;
  readonly threads = new Threads();
  readonly #queue = new Slots(1);
  readonly #onProgress: () => void;
  #closed: string | undefined;

  /** `onProgress` must not throw. */
  constructor(agentDir: string, onProgress: () => void) {
    this.places = places(agentDir);
    this.#onProgress = onProgress;
  }

  async submit(request: RunRequest, host: Host): Promise<Report> {
    if (this.#closed) throw new Error(this.#closed);
    const openFleet = (): Promise<Fleet> => this.openFleet(host.sessionId);
    const run = new Run(request, host, {
      places: this.places,
      queue: this.#queue,
      threads: this.threads,
      openFleet,
      onProgress: this.#onProgress,
    });
    this.active.add(run);
    request.onProgress?.(this.active.size > 1 ? run.record : { ...run.record, status: "running" });
    try {
      return await run.report;
    } finally {
      this.active.delete(run);
      this.#onProgress();
    }
  }

  async openFleet(sessionId: string): Promise<Fleet> {
    const { Fleet } = await import("../fleet/fleet.ts");
    return new Fleet(this.places, sessionId, this.active);
  }

  /** Resolves when every run has written its last record and session entry. */
  async close(reason: string): Promise<void> {
    this.#closed = reason;
    for (const run of this.active) run.cancel(reason);
    await Promise.allSettled([...this.active].map((run) => run.report));
    this.threads.close();
  }
}
