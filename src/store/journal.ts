// A run's journal: which child answers which request, and what the run changed in the tree. docs/formats.md describes the lines.
import { join } from "node:path";
import * as z from "zod";
import { LineFile } from "../base/files.ts";
import type { SpawnSuccess } from "../snippet-api/types.ts";
import { readOwnLines } from "./own-lines.ts";
import { type Places, RUN_FILES } from "./paths.ts";

const result = z.custom<SpawnSuccess>(
  (value) => z.object({ ok: z.literal(true), text: z.string(), runId: z.string() }).safeParse(value).success,
);
const revision = z.object({ of: z.string(), feedback: z.string() });
const snapshot = z.object({ snapshot: z.string(), folder: z.string() });

/** A file went from one state to another. `by` is a child's id or names a call of the snippet, and `since` is when that began. */
const write = z.object({
  type: z.literal("write"),
  at: z.number(),
  by: z.string(),
  since: z.number(),
  /** Commands that were going at the same time, and may have done it instead. */
  others: z.array(z.object({ by: z.string(), since: z.number() })).optional(),
  /** The user may have done it. */
  unsure: z.boolean().optional(),
  path: z.string(),
  before: z.string(),
  after: z.string(),
});

const line = z.discriminatedUnion("type", [
  /** A child takes on a request, which is known by its scope, its key and its occurrence among equal ones. */
  z.object({ type: z.literal("claim"), at: z.number(), child: z.string(), requests: z.array(z.string()) }),
  /** `continues` is the child whose conversation it takes up. `base` is the tree before its `sharesTree` stage. */
  z.object({
    type: z.literal("start"),
    child: z.string(),
    continues: z.string().optional(),
    revision: revision.optional(),
    base: snapshot.optional(),
  }),
  /** `messages` is the length of its conversation. The requests are named again, so that one whole line is enough. */
  z.object({
    type: z.literal("done"),
    at: z.number(),
    result,
    requests: z.array(z.string()).optional(),
    messages: z.int().optional(),
    repository: z.string().optional(),
  }),
  write,
  /** Other finished work, such as a label or a diff. With `tree`, it holds while the tree is in that state. */
  z.object({
    type: z.literal("value"),
    at: z.number(),
    key: z.string(),
    value: z.unknown(),
    tree: z.string().optional(),
  }),
  /** Another run that shares work with this one. */
  z.object({ type: z.literal("relative"), run: z.string() }),
]);

const version1 = z.union([
  z.object({
    version: z.literal(1),
    at: z.number(),
    key: z.string(),
    occurrence: z.int(),
    result,
    repository: z.string().optional(),
    revision: revision.optional(),
  }),
  z.object({ version: z.literal(1), tree: z.string(), diff: z.string() }),
]);

export type JournalLine = z.infer<typeof line>;
export type Version1Line = z.infer<typeof version1>;
export type Write = z.infer<typeof write>;
export type Snapshot = z.infer<typeof snapshot>;

export function journalPath(places: Places, runId: string): string {
  return join(places.runs, runId, RUN_FILES.journal);
}

export function readJournal(path: string): Iterable<JournalLine | Version1Line> {
  return readOwnLines(path, 2, z.union([line, version1]));
}

/** Adds to the journal of a run that has ended. May throw. */
export function appendToJournal(path: string, lines: JournalLine[]): void {
  const file = new LineFile(path);
  try {
    for (const each of lines) file.append({ version: 2, ...each });
  } finally {
    file.close();
  }
}

/** The journal of a run that is going. */
export class Journal {
  /** Why finished work could not be saved. */
  error: unknown;
  readonly #file: LineFile;

  constructor(path: string) {
    this.#file = new LineFile(path);
  }

  /** Never throws. */
  write(added: JournalLine): void {
    try {
      this.#file.append({ version: 2, ...added });
    } catch (error) {
      this.fail(error);
    }
  }

  readonly fail = (error: unknown): void => {
    this.error ??= error;
  };

  close(): void {
    this.#file.close();
  }
}
