import { randomUUID } from "node:crypto";
import { inSlices, pathWithin } from "../base/files.ts";
import { remember } from "../base/objects.ts";
import type { Write } from "../store/journal.ts";
import { type Activity, authorsOf, type Writer } from "./authorship.ts";
import { ABSENT, type FileStates, listProject, partOfTree, realPath } from "./file-states.ts";

/** Others may make files without a pause. A state that still lacks one matches no later tree, so its work is done again. */
const SCAN_ATTEMPTS = 4;

/** A project's files as they were last seen. */
interface Tree {
  files: Set<string>;
  state: bigint;
  /** A scan has been through all of it, so a file that turns up later is a new one. */
  isKnown: boolean;
}

/** Tells what a run itself changes in the working tree from what anybody else does, and remembers the former. */
export class OwnChanges {
  readonly #states: FileStates;
  readonly #leftOut: () => string[];
  readonly #save: (write: Write) => void;
  /** Oldest first. */
  readonly #byPath = new Map<string, Write[]>();
  readonly #writers = new Set<string>();
  readonly #seen = new Map<string, string>();
  readonly #trees = new Map<string, Tree>();
  readonly #atWork = new Set<Activity>();
  /** When the snippet learnt that each writer had ended, in this run. */
  readonly #reported = new Map<string, number>();
  #clock = 0;

  /** `leftOut` are files and folders that are no part of any tree, such as our own records. */
  constructor(states: FileStates, leftOut: () => string[], save: (write: Write) => void) {
    this.#states = states;
    this.#leftOut = leftOut;
    this.#save = save;
  }

  /** The time, but never twice the same, and never before `after`, which may come from another machine's clock. */
  now(after = 0): number {
    this.#clock = Math.max(Date.now(), this.#clock + 0.001, after + 0.001);
    return this.#clock;
  }

  /** Takes in a write of an earlier run. */
  add(write: Write): void {
    const writes = remember(this.#byPath, write.path, () => []);
    const before = writes.findLastIndex(({ at }) => at <= write.at);
    if (writes[before]?.at !== write.at) writes.splice(before + 1, 0, write);
    this.#writers.add(write.by);
  }

  hasWritten(by: string): boolean {
    return this.#writers.has(by);
  }

  /** Notes that the snippet has been told of a writer's end. */
  report(by: string): void {
    if (!this.#reported.has(by)) this.#reported.set(by, this.now());
  }

  /** Whether a write outdates some work: its writer began after the work had ended, and ended before the snippet asked again. */
  supersedes(write: Write, workEndedAt: number, askedAt: number): boolean {
    return [write, ...(write.others ?? [])].some(
      ({ by, since }) => since > workEndedAt && (this.#reported.get(by) ?? askedAt) < askedAt,
    );
  }

  writes(): Write[] {
    return [...this.#byPath.values()].flat();
  }

  writtenPaths(): Iterable<string> {
    return this.#byPath.keys();
  }

  stateOf(path: string): string {
    return this.#states.of(path);
  }

  /** The file's state now, and then each state that undoing its writes since `at` leads back to. Only those that `counts` accepts are undone. */
  statesBackTo(path: string, at: number, counts: (write: Write) => boolean, now = this.stateOf(path)): string[] {
    const states = [now];
    for (const write of this.#byPath.get(path)?.toReversed() ?? []) {
      if (write.at <= at) break;
      if (write.after === states.at(-1) && counts(write)) states.push(write.before);
    }
    return states;
  }

  /**
   * The states that the scanned tree around `cwd` would be in without the writes since `at` that `counts` accepts. There are two,
   * since a write may have put back what somebody else had changed, and nothing says whether they did so before `at` or after.
   */
  treesBackTo(cwd: string, at: number, counts: (write: Write) => boolean): string[] {
    const tree = this.#trees.get(cwd);
    if (!tree) return [];
    // Others may have written since the scan, and the tree's state has to agree with the writes that are undone.
    for (const path of this.#byPath.keys()) this.#observe(path);
    let [allUndone, asTheRunLeftIt] = [tree.state, tree.state];
    for (const [path, writes] of this.#byPath) {
      const states = tree.files.has(path) ? this.statesBackTo(path, at, counts, this.#seen.get(path)) : [];
      if (states.length < 2) continue;
      const [now, oldest] = [states[0] as string, states.at(-1) as string];
      const left = writes.findLast((write) => write.at <= at)?.after ?? oldest;
      allUndone ^= partOfTree(path, now) ^ partOfTree(path, oldest);
      asTheRunLeftIt ^= partOfTree(path, now) ^ partOfTree(path, states.includes(left) ? left : oldest);
    }
    return [allUndone.toString(16), asTheRunLeftIt.toString(16)];
  }

  /** Runs `work`, and counts what changes meanwhile as the writer's: in the files `paths`, or anywhere in the tree around a directory. */
  async watch<T>(
    writer: Writer,
    where: string[] | string,
    work: () => Promise<T>,
    args: unknown = {},
  ): Promise<{ value: T; tree?: string }> {
    const look = async (): Promise<string | undefined> => {
      if (typeof where === "string") return this.scan(where);
      for (const path of where) this.#observe(path);
      return undefined;
    };
    await look();
    const paths = typeof where === "string" ? undefined : where;
    const activity = { writer, began: Date.now(), paths, text: paths ? "" : JSON.stringify(args) };
    this.#atWork.add(activity);
    try {
      const value = await work();
      return { value, tree: await look() };
    } catch (error) {
      await look();
      throw error;
    } finally {
      this.#atWork.delete(activity);
    }
  }

  /** The state of the tree around `cwd`. Where it cannot be known, it is one that never comes again. */
  async scan(cwd: string, attemptsLeft = SCAN_ATTEMPTS): Promise<string> {
    const pathsBefore = this.#byPath.size;
    const listed = await listProject(cwd);
    if (!listed) {
      this.#trees.delete(cwd);
      return randomUUID();
    }
    // It is kept from the start, so that it follows the writes that others make while this scan is going.
    const tree = remember(this.#trees, cwd, () => ({ files: new Set<string>(), state: 0n, isKnown: false }));
    const { isKnown } = tree;
    const leftOut = this.#leftOut();
    const current = listed.filter((path) =>
      leftOut.every((each) => !path.startsWith(each) || pathWithin(each, path) === undefined),
    );
    // A file that a run has deleted is in no list any more, and may have to be counted again as it was.
    const isDeleted = (path: string): boolean =>
      pathWithin(realPath(cwd), path) !== undefined && this.stateOf(path) === ABSENT;
    const deleted = isKnown ? [] : [...this.#byPath.keys()].filter(isDeleted);
    await inSlices(new Set([...current, ...tree.files, ...deleted]), (path) => {
      if (!tree.files.has(path)) {
        // A file that was in no earlier list did not exist then, unless we have seen it by another way.
        const state = remember(this.#seen, path, () => (isKnown ? ABSENT : this.stateOf(path)));
        tree.files.add(path);
        tree.state ^= partOfTree(path, state);
      }
      this.#observe(path);
    });
    tree.isKnown = true;
    // The list lacks a file that the run has made since, and only a new list tells whether that file is ignored.
    const missedOne = [...this.#byPath.keys()].slice(pathsBefore).some((path) => !tree.files.has(path));
    if (missedOne && attemptsLeft > 1) return this.scan(cwd, attemptsLeft - 1);
    return tree.state.toString(16);
  }

  /** A change that is found while none of the run's calls is at work is somebody else's. */
  #observe(path: string): void {
    const [before, after] = [this.#seen.get(path), this.stateOf(path)];
    this.#seen.set(path, after);
    if (before === undefined || before === after) return;
    for (const tree of this.#trees.values())
      if (tree.files.has(path)) tree.state ^= partOfTree(path, before) ^ partOfTree(path, after);
    const authors = authorsOf({ path, before, after }, [...this.#atWork], this.#byPath.get(path) ?? []);
    if (!authors) return;
    const write: Write = { type: "write", at: this.now(), ...authors, path, before, after };
    this.add(write);
    this.#save(write);
  }
}
