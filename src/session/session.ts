import { Paces } from "../agent/pace.ts";
import { PromptCache } from "../agent/prompt-cache/prompt-cache.ts";
import { Outages } from "../agent/retry.ts";
import { Slots } from "../base/slots.ts";
import { Budgets } from "../budget/budgets.ts";
import { ChildSlots } from "../children/child-slots.ts";
import { ThreadPool } from "../engine/thread-pool.ts";
import { Fleet } from "../fleet/fleet.ts";
import type { Host } from "../ports.ts";
import { FileStates } from "../reuse/file-states.ts";
import { type Places, places } from "../store/paths.ts";
import { newTreeLock } from "../workflows/tree-lock.ts";
import { BackgroundRuns } from "./background.ts";
import { Run } from "./run.ts";
import type { RunHandle, RunRequest } from "./run-request.ts";
import type { Shared } from "./shared.ts";

/** Owns a session's runs, and all that they share. */
export class Session implements Shared {
  readonly places: Places;
  readonly queue = new Slots(1);
  readonly threads = new ThreadPool();
  readonly childSlots = new ChildSlots();
  readonly tree = newTreeLock();
  readonly paces = new Paces();
  readonly outages = new Outages();
  readonly budgets = new Budgets();
  readonly promptCache = new PromptCache();
  readonly fileStates = new FileStates();
  readonly consent = { node: false };
  /** The runs that have not ended. */
  readonly runs = new Set<Run>();
  readonly background: BackgroundRuns;
  /** Is told of each run before anything has happened in it. Must not throw. */
  onStart: ((run: RunHandle) => void) | undefined;
  readonly #id: string;
  #closed: string | undefined;

  constructor(agentDir: string, id: string) {
    this.places = places(agentDir);
    this.#id = id;
    this.background = new BackgroundRuns(this.places);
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
