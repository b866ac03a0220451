import { Outages } from "../agent/outages.ts";
import type { Pace } from "../agent/pace.ts";
import { PromptCache } from "../agent/prompt-cache/prompt-cache.ts";
import { Slots } from "../base/slots.ts";
import { Budgets } from "../budget/budgets.ts";
import { ChildSlots } from "../children/child-slots.ts";
import { ThreadPool } from "../engine/thread-pool.ts";
import type { Fleet } from "../fleet/fleet.ts";
import { FileStates } from "../reuse/file-states.ts";
import { type Places, places } from "../store/paths.ts";
import { newTreeLock } from "../workflows/tree-lock.ts";
import { BackgroundRuns } from "./background.ts";

/** What the runs of one session share. It is all that a run sees of its `Session`. */
export abstract class Shared {
  readonly places: Places;
  readonly background: BackgroundRuns;
  /** Has one slot, which the run in the foreground holds. */
  readonly queue = new Slots(1);
  readonly threads = new ThreadPool();
  readonly childSlots = new ChildSlots();
  /** The lock on the working tree. */
  readonly tree = newTreeLock();
  readonly paces = new Map<string, Pace>();
  readonly outages = new Outages();
  readonly budgets = new Budgets();
  readonly promptCache = new PromptCache();
  readonly fileStates = new FileStates();
  readonly consent = { node: false };

  constructor(agentDir: string) {
    this.places = places(agentDir);
    this.background = new BackgroundRuns(this.places);
  }

  abstract openFleet(): Fleet;
}
