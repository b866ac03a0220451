import type { MessagePort } from "node:worker_threads";

/** Cells of the memory that a thread shares with the host. */
export const CELL = {
  /** Messages that the host has not yet got through. */
  backlog: 0,
  /** Set once the answer to an `ask` is on its port. */
  answered: 1,
  /** Stops QuickJS from inside: Bun cannot terminate a thread that spins in WebAssembly. */
  interrupt: 2,
} as const;

/** The console runs on Node too, in a thread that serves many runs and keeps their values. */
export type ThreadKind = "sandbox" | "node" | "console";

export interface ThreadData {
  kind: ThreadKind;
  cells: Int32Array;
  answers: MessagePort;
  /** The built guest code, by file name. */
  files: Record<string, Uint8Array>;
}

/** Set in the environment of every subprocess of a snippet, so that it can be found when the run ends. */
export const RUN_MARK = "PI_CODEMODE_RUN";

/** The global that stands in for a computed `import()`, which would otherwise resolve from a temporary folder. */
export const IMPORT_HELPER = "__codemodeImport";
