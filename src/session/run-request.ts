import type { Paces } from "../agent/pace.ts";
import type { PromptCache } from "../agent/prompt-cache/prompt-cache.ts";
import type { Outages } from "../agent/retry.ts";
import type { Slots } from "../base/slots.ts";
import type { Budgets } from "../budget/budgets.ts";
import type { ChildSlots } from "../children/child-slots.ts";
import type { Explained } from "../compile/explain-error.ts";
import type { OutputItem } from "../engine/protocol.ts";
import type { ThreadPool } from "../engine/thread-pool.ts";
import type { Fleet } from "../fleet/fleet.ts";
import type { FileStates } from "../reuse/file-states.ts";
import type { Denial } from "../snippet-api/types.ts";
import type { RunEvent, RunState } from "../state/run-state.ts";
import type { Places } from "../store/paths.ts";
import type { ChildRecord, Entry, RunRecord, Source } from "../store/records.ts";
import type { Consent } from "../tools/grant.ts";
import type { Bindings } from "./console-values.ts";

export interface RunRequest {
  entry: Entry;
  /** May be absent with `resume`. */
  source?: Source;
  resume?: string;
  label?: string;
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Called when the run leaves the queue. */
  bindings?(): Bindings;
  /** Called before the next run starts. A throw rejects the run's promise. */
  onEnd?(report: Report): void;
}

export interface RunHandle {
  id: string;
  state: RunState;
  /** Rejects only if the request's `onEnd` throws. */
  done: Promise<Report>;
  cancel(reason?: string): void;
  /** Lets the run go on beside others, and the next one in the queue start. */
  detach(): void;
  /** Returns the undo. */
  on(listener: (event: RunEvent) => void): () => void;
}

/** What the runs of one session share. */
export interface Shared {
  places: Places;
  queue: Slots;
  threads: ThreadPool;
  childSlots: ChildSlots;
  tree: Slots;
  paces: Paces;
  outages: Outages;
  consent: Consent;
  fileStates: FileStates;
  budgets: Budgets;
  promptCache: PromptCache;
  openFleet(): Fleet;
}

export interface Report {
  run: RunRecord;
  children: ChildRecord[];
  /** The run's folder. */
  folder: string;
  /** The JSON form of the snippet's result. */
  json?: string;
  output: OutputItem[];
  error?: Explained;
  /** It was refused or did not compile. */
  neverStarted: boolean;
  /** Children that were still at work when the snippet returned. */
  abandoned: ChildRecord[];
  notes: string[];
  /** The snippet's own calls that a guard denied. */
  denied: Denial[];
  /** Why finished children cannot be replayed. */
  journalError?: string;
  /** From the `// @options` line. */
  maxOutputTokens?: number;
}
