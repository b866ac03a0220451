import { messageOf } from "../base/errors.ts";
import { inSlices } from "../base/files.ts";
import { addUsage, noUsage } from "../snippet-api/usage.ts";
import { isGoing } from "../store/owner.ts";
import type { Places } from "../store/paths.ts";
import { listChildIds, listRunIds, readChild, readRun, runIdOf } from "../store/read-records.ts";
import { type ChildRecord, countChildren, isSettled, type RunRecord } from "../store/records.ts";
import { recoverChild, recoverPatches, recoverRun } from "./recover.ts";

/** A run of this session that is still going. */
export interface LiveRun {
  state: { run: RunRecord; children: ChildRecord[] };
  cancel(): void;
  setPaused(paused: boolean): void;
  /** Present once it has children. */
  controls:
    | { cancel(id: string): void; steer(id: string, text: string): boolean; streaming(id: string): string | undefined }
    | undefined;
}

export interface FleetRun {
  record: RunRecord;
  children: ChildRecord[];
}

export type FleetScope = "session" | "all";

/** The runs of this machine: this session's from memory, the others from their records. */
export class Fleet {
  readonly places: Places;
  /** Records that could not be read, and were skipped. */
  readonly damaged = new Set<string>();
  /** What went wrong in cleaning up after a crash. */
  readonly problems = new Set<string>();
  readonly #sessionId: string;
  readonly #live: ReadonlySet<LiveRun>;
  readonly #runs = new Map<string, FleetRun>();
  /** Runs whose children are all in memory and will not change on disk. */
  readonly #complete = new Set<string>();
  #newestFirst: FleetRun[] | undefined;

  constructor(places: Places, sessionId: string, live: ReadonlySet<LiveRun>) {
    this.places = places;
    this.#sessionId = sessionId;
    this.#live = live;
  }

  live(runId: string): LiveRun | undefined {
    return [...this.#live].find(({ state }) => state.run.id === runId);
  }

  /** From what has been read so far. The session's scope is its active runs or else its latest. */
  list(scope: FleetScope): FleetRun[] {
    for (const { state } of this.#live) {
      const { run: record, children } = state;
      if (this.#runs.get(record.id)?.record !== record) this.#add({ record, children });
      this.#complete.add(record.id);
    }
    if (scope === "session" && this.#live.size > 0)
      return [...this.#live].flatMap(({ state }) => this.#runs.get(state.run.id) ?? []);
    this.#newestFirst ??= [...this.#runs.values()].sort(
      (a, b) => b.record.queuedAt - a.record.queuedAt || a.record.id.localeCompare(b.record.id),
    );
    if (scope === "all") return this.#newestFirst;
    const latest = this.#newestFirst.find(({ record }) => record.sessionId === this.#sessionId);
    return latest ? [latest] : [];
  }

  /**
   * Reads what is new or unsettled, a few milliseconds at a time, and settles what a dead process left open.
   * `onRuns` is called once the runs can be listed; their children take longer.
   */
  async scan(scope: FleetScope, onRuns?: () => void): Promise<void> {
    if (scope === "session" && this.list(scope).length > 0 && this.#live.size > 0) return;
    const patched = await recoverPatches(this.places, this.#failed);
    for (const id of patched) this.#complete.delete(runIdOf(id));
    await this.scanRuns();
    onRuns?.();
    const wanted = this.list(scope).filter(({ record }) => !this.#complete.has(record.id));
    if (scope === "session" && wanted.length === 0) return;
    const childIds = await listChildIds(this.places);
    await inSlices(wanted, (run) => this.#readChildren(run, childIds.get(run.record.id) ?? []));
    if (scope === "session") return;
    await inSlices(childIds, async ([id, ids]) => {
      if (!this.#runs.has(id)) await this.#adopt(id, ids);
    });
  }

  /** Without their children. */
  async scanRuns(): Promise<void> {
    await inSlices(await listRunIds(this.places), (id) => this.#readRun(id));
  }

  /** The run or child whose id starts so. Throws unless there is just one. */
  async find(start: string): Promise<{ run: FleetRun; child?: ChildRecord }> {
    this.list("session");
    const wanted = runIdOf(start.toLowerCase());
    const childIds = await listChildIds(this.places);
    const ids = new Set([...this.#runs.keys(), ...(await listRunIds(this.places)), ...childIds.keys()]);
    const matches = [...ids].filter((id) => id.startsWith(wanted));
    if (matches.length > 1)
      throw new Error(`"${start}" is the start of several ids: ${matches.slice(0, 5).join(", ")}.`);
    const [id = ""] = matches;
    if (id && !this.#complete.has(id)) {
      await recoverPatches(this.places, this.#failed);
      await this.#readRun(id);
      const known = this.#runs.get(id);
      await (known ? this.#readChildren(known, childIds.get(id) ?? []) : this.#adopt(id, childIds.get(id) ?? []));
    }
    const run = this.#runs.get(id);
    const child = run?.children.find(({ runId }) => runId === id + start.slice(wanted.length));
    if (!run || (wanted.length < start.length && !child))
      throw new Error(`No run or child has an id that starts with "${start}".`);
    return { run, child };
  }

  #add(run: FleetRun): void {
    this.#runs.set(run.record.id, run);
    this.#newestFirst = undefined;
  }

  #read<T>(id: string, read: (places: Places, id: string) => T | undefined): T | undefined {
    try {
      return read(this.places, id);
    } catch {
      this.damaged.add(id);
      return undefined;
    }
  }

  readonly #failed = (error: unknown): void => void this.problems.add(messageOf(error));

  async #readRun(id: string): Promise<void> {
    const known = this.#runs.get(id);
    if (this.live(id) || (known && isSettled(known.record))) return;
    const record = this.#read(id, readRun);
    if (!record) return;
    if (!isSettled(record) && !isGoing(this.places, record, id))
      await recoverRun(this.places, record).catch(this.#failed);
    if (known) known.record = record;
    else this.#add({ record, children: [] });
  }

  async #readChildren(run: FleetRun, ids: string[]): Promise<void> {
    const settled = isSettled(run.record);
    const known = new Map(
      run.children.filter((child) => isSettled(child) && !settled).map((child) => [child.runId, child]),
    );
    const children: ChildRecord[] = [];
    // The first reading shows as it goes; a later one replaces the old list whole.
    if (run.children.length === 0) run.children = children;
    await inSlices(ids, async (id) => {
      const child = known.get(id) ?? this.#read(id, readChild);
      if (child && !isSettled(child) && !isGoing(this.places, child, run.record.id))
        await recoverChild(this.places, child).catch(this.#failed);
      if (child) children.push(child);
    });
    run.children = children;
    if (!settled) return;
    this.#complete.add(run.record.id);
    if (children.length > 0) run.record.counts = countChildren(children);
  }

  /** Children whose run's own record is lost still cost money, so they are shown under a stand-in. */
  async #adopt(id: string, ids: string[]): Promise<void> {
    const run: FleetRun = { record: { id, status: "running" } as RunRecord, children: [] };
    await this.#readChildren(run, ids);
    const [first] = run.children;
    if (!first) return;
    run.record = {
      version: 1,
      id,
      entry: "tool",
      label: "(no run record)",
      code: "",
      cwd: "",
      sessionId: "",
      stages: [],
      logs: [],
      status: run.children.find((child) => child.status !== "completed")?.status ?? "completed",
      usage: run.children.reduce((total, child) => addUsage(total, child.usage), noUsage()),
      hostPid: first.hostPid,
      queuedAt: first.startedAt,
      counts: countChildren(run.children),
    };
    this.#add(run);
  }
}
