import type { Explained } from "../compile/explain-error.ts";
import type { OutputItem } from "../engine/protocol.ts";
import type { Denial } from "../snippet-api/types.ts";
import type { RunEvent, RunState } from "../state/run-state.ts";
import type { ChildRecord, Entry, RunRecord, Source } from "../store/records.ts";
import type { Bindings } from "./console-values.ts";

export interface RunRequest {
  entry: Entry;
  /** May be absent with `resume`. */
  source?: Source;
  resume?: string;
  label?: string;
  timeoutMs?: number;
  /** Skips the queue. */
  background?: boolean;
  /** Cancels the run for as long as it is in the foreground. */
  signal?: AbortSignal;
  /** Called when the run leaves the queue. */
  bindings?(): Bindings;
  /** Called before the next run starts. A throw rejects the run's promise. */
  onEnd?(report: Report): void;
}

export interface RunHandle {
  id: string;
  state: RunState;
  /** Resolves to true once the snippet runs, and to false if it is refused, wrong or cancelled before that. */
  started: Promise<boolean>;
  /** Rejects only if the request's `onEnd` throws. */
  done: Promise<Report>;
  cancel(reason?: string): void;
  /** Lets the run go on beside others, and the next one in the queue start. */
  detach(): void;
  /** Returns the undo. */
  on(listener: (event: RunEvent) => void): () => void;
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
  /** The error of each child and stage that the end of the run stopped. */
  stopReason: string;
  notes: string[];
  /** The snippet's own calls that a guard denied. */
  denied: Denial[];
  /** Why finished children cannot be replayed. */
  journalError?: string;
  /** From the `// @options` line. */
  maxOutputTokens?: number;
}
