import { join } from "node:path";
import { inSlices } from "../base/files.ts";
import { remember } from "../base/objects.ts";
import type { Revision } from "../engine/protocol.ts";
import type { SpawnSuccess } from "../snippet-api/types.ts";
import type { RunState } from "../state/run-state.ts";
import {
  appendToJournal,
  type Journal,
  type JournalLine,
  journalPath,
  readJournal,
  type Snapshot,
  type Version1Line,
  type Write,
} from "../store/journal.ts";
import { isGoing } from "../store/owner.ts";
import { type Places, RUN_FILES } from "../store/paths.ts";
import { readRun } from "../store/read-records.ts";
import { isSettled, type RunRecord } from "../store/records.ts";
import type { FileStates } from "./file-states.ts";
import { OwnChanges } from "./own-changes.ts";
import type { Standing } from "./rule.ts";

/** What one child has done for a request, in this run or an earlier one. */
export interface Work {
  child: string;
  /** The child whose conversation it took up. */
  continues?: string;
  base?: Snapshot;
  done?: { at: number; result: SpawnSuccess; messages?: number; repository?: string };
  /** It comes from a journal of version 1, which kept no evidence. */
  unchecked?: boolean;
}

export interface Value {
  at: number;
  value: unknown;
  tree?: string;
}

/** Requests that may share answers: those of a run and its resumes, or of a workflow and those that take it up. */
export class RequestScope {
  readonly name: string;
  /** Work that was claimed after this moment is no candidate, so that a stage's retry starts afresh. */
  readonly openedAt: number;
  readonly #occurrences = new Map<string, { next: number; free: number[] }>();

  constructor(name: string, openedAt: number) {
    this.name = name;
    this.openedAt = openedAt;
  }

  /** Numbers equal requests. After a failure, `release` hands the number to the next one, which is its retry. */
  take(key: string): { occurrence: number; release(): void } {
    const known = remember(this.#occurrences, key, () => ({ next: 0, free: [] }));
    const occurrence = known.free.shift() ?? known.next++;
    return { occurrence, release: () => void known.free.push(occurrence) };
  }
}

export function requestName(scope: string, key: string, occurrence: number): string {
  return `${scope} ${key} ${occurrence}`;
}

/** The console is outside the model's context, so the model may not get at its code or its answers by resuming. */
export function refuseUsersRun(asker: RunRecord, earlier: RunRecord | undefined): void {
  if (asker.entry === "tool" && earlier && earlier.entry !== "tool")
    throw new Error(`Run ${earlier.id} is the user's, who can resume it with /cx --resume ${earlier.id}.`);
}

/** The journals of a run and of every run that it shares work with, read into memory. */
export class History {
  readonly changes: OwnChanges;
  readonly journal: Journal;
  /** The models of version 1's entries, whose keys hold the model even where the snippet named none. */
  readonly version1Models = new Set<string>();
  /** Version 1's states of the tree, as diffs. */
  readonly version1Diffs = new Map<string, string>();
  readonly #places: Places;
  readonly #state: RunState;
  readonly #loaded = new Set<string>();
  readonly #works = new Map<string, Work>();
  readonly #claims = new Map<string, { child: string; at: number }[]>();
  readonly #revisions = new Map<string, { child: string; feedback: string }>();
  /** The earlier runs: the times of their writes, the children whose work they used, and whether their code was this run's. */
  readonly #earlier: { writes: Set<number>; used: Set<string>; sameCode: boolean }[] = [];
  readonly #values = new Map<string, Value[]>();

  constructor(places: Places, state: RunState, journal: Journal, states: FileStates, leftOut: () => string[]) {
    this.#places = places;
    this.#state = state;
    this.journal = journal;
    this.changes = new OwnChanges(states, leftOut, (write) => journal.write(write));
    this.#loaded.add(state.run.id);
  }

  /**
   * Reads the journals of the run `first` and of all that share work with it. Throws if one of them is still going.
   * Each run adds itself to the first one's journal before it reads that. So of two that start together, the later sees the earlier.
   */
  async join(first: string): Promise<void> {
    const { id } = this.#state.run;
    if (this.#loaded.has(first)) return;
    refuseUsersRun(this.#state.run, readRun(this.#places, first));
    await this.#state.flush();
    appendToJournal(journalPath(this.#places, first), [{ type: "relative", run: id }]);
    this.record({ type: "relative", run: first });
    const pending = new Set([first]);
    for (const run of pending) {
      if (this.#loaded.has(run)) continue;
      this.#refuseIfGoing(run);
      this.#loaded.add(run);
      this.#state.use(run);
      const lines: (JournalLine | Version1Line)[] = [];
      await inSlices(readJournal(journalPath(this.#places, run)), (line) => lines.push(line));
      const relatives = lines.flatMap((line) => ("run" in line ? [line.run] : []));
      for (const relative of relatives.includes(id) ? relatives.slice(0, relatives.indexOf(id)) : relatives)
        pending.add(relative);
      await this.#takeIn(lines, run);
      const own = lines.filter((line) => "type" in line);
      this.#earlier.push({
        writes: new Set(own.flatMap((line) => (line.type === "write" ? [line.at] : []))),
        used: new Set(
          own.flatMap((line) =>
            line.type === "claim" ? [line.child] : line.type === "done" ? [line.result.runId] : [],
          ),
        ),
        sameCode: readRun(this.#places, run)?.code === this.#state.run.code,
      });
    }
  }

  /** Version 1 kept a journal for each workflow as well. */
  joinVersion1Workflow(id: string): Promise<void> {
    return this.#takeIn(readJournal(join(this.#places.workflows, id, RUN_FILES.journal)), id);
  }

  record(line: JournalLine): void {
    this.journal.write(line);
    this.#apply(line);
  }

  /** The children that have taken on a request, newest first. */
  candidates(request: string, before: number): Work[] {
    const claims = (this.#claims.get(request) ?? []).filter(({ at }) => at < before).sort((a, b) => b.at - a.at);
    return [...new Set(claims.map(({ child }) => this.#work(child)))];
  }

  /** A child's id, and those of the children whose conversation it took up. */
  lineOf(child: string): string[] {
    const { continues } = this.#works.get(child) ?? {};
    return continues ? [child, ...this.lineOf(continues)] : [child];
  }

  standingOf({ at }: Write, child: string): Standing {
    const makers = this.#earlier.filter(({ writes }) => writes.has(at));
    const line = this.lineOf(child);
    const users = makers.filter(({ used }) => line.some((id) => used.has(id)));
    if (users.some(({ sameCode }) => sameCode)) return "accepted";
    return users.length === 0 && makers.length > 0 ? "foreign" : undefined;
  }

  hasWritten(child: string): boolean {
    return this.lineOf(child).some((id) => this.changes.hasWritten(id));
  }

  /** If a revision has since written over a draft, the feedback that led to it. The tree no longer shows that draft to a gate. */
  overwrittenBy(draft: string): string | undefined {
    const { child, feedback } = this.#revisions.get(draft) ?? {};
    if (child === undefined) return undefined;
    return this.hasWritten(child) || this.#work(child).unchecked || this.overwrittenBy(child) !== undefined
      ? feedback
      : undefined;
  }

  /** Records finished work that is no child's. With `tree`, it holds while the tree is in that state. */
  keepValue(key: string, value: unknown, tree?: string): void {
    this.record({ type: "value", at: this.changes.now(), key, value, tree });
  }

  /** Newest first. */
  values(key: string): Value[] {
    return (this.#values.get(key) ?? []).toSorted((a, b) => b.at - a.at);
  }

  #refuseIfGoing(id: string): void {
    const run = readRun(this.#places, id);
    if (!run || isSettled(run) || !isGoing(this.#places, run, id)) return;
    throw new Error(
      `Run ${id} is still going; resuming it now would pay for its children twice. A run that was killed on another machine counts as going for a minute.`,
    );
  }

  #takeIn(lines: Iterable<JournalLine | Version1Line>, scope: string): Promise<void> {
    return inSlices(lines, (line) => {
      if ("type" in line) this.#apply(line);
      else this.#applyVersion1(line, scope);
      if ("at" in line) this.changes.now(line.at);
    });
  }

  #work(child: string): Work {
    return remember(this.#works, child, () => ({ child }));
  }

  #revised(child: string, revision: Revision | undefined): void {
    if (revision) this.#revisions.set(revision.of, { child, feedback: revision.feedback });
  }

  #apply(line: JournalLine): void {
    if (line.type === "write") this.changes.add(line);
    else if (line.type === "done") {
      this.#work(line.result.runId).done = line;
      this.#apply({ type: "claim", at: line.at, child: line.result.runId, requests: line.requests ?? [] });
    } else if (line.type === "value") remember(this.#values, line.key, () => []).push(line);
    else if (line.type === "claim") {
      for (const request of line.requests) remember(this.#claims, request, () => []).push(line);
    } else if (line.type === "start") {
      Object.assign(this.#work(line.child), { continues: line.continues, base: line.base });
      this.#revised(line.child, line.revision);
    }
  }

  #applyVersion1(line: Version1Line, scope: string): void {
    if ("tree" in line) {
      this.version1Diffs.set(line.tree, line.diff);
      return;
    }
    const { at, key, occurrence, result, repository, revision } = line;
    this.#apply({ type: "claim", at, child: result.runId, requests: [requestName(scope, key, occurrence)] });
    Object.assign(this.#work(result.runId), { done: { at, result, repository }, unchecked: true });
    this.#revised(result.runId, revision);
    this.version1Models.add(result.model);
  }
}
