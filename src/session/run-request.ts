import type { Explained } from "../compile/explain-error.ts";
import type { OutputItem } from "../engine/protocol.ts";
import type { ChildRecord, Entry, RunRecord, Source } from "../store/records.ts";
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
  /** Called a few times a second at most. Must not throw. */
  onProgress?(run: RunRecord): void;
  /** Must not throw. */
  onLog?(text: string): void;
  /** Called before the next run starts. A throw rejects the run's promise. */
  onEnd?(report: Report): void;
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
  /** Why finished children cannot be replayed. */
  journalError?: string;
  /** From the `// @options` line. */
  maxOutputTokens?: number;
}
