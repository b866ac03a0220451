import type { Paces } from "../agent/pace.ts";
import type { PromptCache } from "../agent/prompt-cache/prompt-cache.ts";
import type { Outages } from "../agent/retry.ts";
import type { Slots } from "../base/slots.ts";
import type { Budgets } from "../budget/budgets.ts";
import type { ChildSlots } from "../children/child-slots.ts";
import type { ThreadPool } from "../engine/thread-pool.ts";
import type { Fleet } from "../fleet/fleet.ts";
import type { FileStates } from "../reuse/file-states.ts";
import type { Places } from "../store/paths.ts";
import type { Consent } from "../tools/grant.ts";
import type { BackgroundRuns } from "./background.ts";

/** What the runs of one session share. */
export interface Shared {
  places: Places;
  /** Has one slot, which the run in the foreground holds. */
  queue: Slots;
  background: BackgroundRuns;
  threads: ThreadPool;
  childSlots: ChildSlots;
  /** The lock on the working tree. */
  tree: Slots;
  fileStates: FileStates;
  paces: Paces;
  outages: Outages;
  budgets: Budgets;
  promptCache: PromptCache;
  consent: Consent;
  openFleet(): Fleet;
}
