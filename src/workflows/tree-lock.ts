import { follow } from "../base/abort.ts";
import { Slots } from "../base/slots.ts";

/** Each child holds one share of the working tree, and whoever edits it alone holds them all. */
const ALL_SHARES = 2 ** 30;

export function newTreeLock(): Slots {
  return new Slots(ALL_SHARES);
}

/** Runs `work` with the tree to itself. Rejects with the signal's reason if it fires first. */
export function withWholeTree<T>(lock: Slots, signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  return lock.run(signal, work, ALL_SHARES);
}

/** What the lock needs to know of a stage. */
export interface Place {
  /** The stage whose gate or prompt function started this one's workflow. */
  parent?: Place;
  /** While a `sharesTree` stage holds the tree, it hands out shares of its own, so that its gate can spawn. */
  shares?: Slots;
}

/** Runs `next` when its turn in `queue` has come. Other runs may have the tree meanwhile, so that a long queue holds none of them up. */
export type AfterQueue = <T>(queue: <U>(inTurn: () => Promise<U>) => Promise<U>, next: () => Promise<T>) => Promise<T>;

/** For a child that holds on to its share of the tree while it is queued. */
export const keepingShare: AfterQueue = (queue, next) => queue(next);

/** One run's use of the working tree. Its own lock keeps the order of its calls, and the session's keeps runs apart. */
export class TreeLock {
  readonly #session: Slots;
  readonly #own = newTreeLock();
  /** For each stage that holds the tree, how it gives that back. */
  readonly #holders = new Map<Place, () => void>();
  /** For each child that waits, a way to end its wait. */
  readonly #waitingChildren = new Set<AbortController>();
  #waitingCalls = 0;
  #idleCalls: number | undefined;

  constructor(session: Slots) {
    this.#session = session;
  }

  /** Runs a child's `work` once no `sharesTree` stage holds the tree. Rejects with the signal's reason if it fires first. */
  async withShare<T>(
    place: Place | undefined,
    signal: AbortSignal,
    work: (afterQueue: AfterQueue) => Promise<T>,
  ): Promise<T> {
    const lock = this.#lockAt(place);
    const { controller, release } = follow(signal);
    if (await this.#take(lock, controller.signal, 1, controller).finally(release)) {
      // A stage that hands out shares has the session's lock already.
      return (lock === this.#own ? this.#besideOtherRuns(signal, work) : work(keepingShare)).finally(() => lock.give());
    }
    signal.throwIfAborted();
    return this.withShare([...this.#holders.keys()].at(-1), signal, work);
  }

  /** Runs `work` with the tree to itself. */
  async alone<T>(place: Place | undefined, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const giveBack = await this.#takeWhole(place, signal);
    return work().finally(giveBack);
  }

  /** Gives a stage the tree until `release`. */
  async hold(stage: Place, signal: AbortSignal): Promise<void> {
    this.#holders.set(stage, await this.#takeWhole(stage, signal));
    stage.shares = newTreeLock();
  }

  release(stage: Place): void {
    this.#holders.get(stage)?.();
    this.#holders.delete(stage);
    stage.shares = undefined;
  }

  /** The snippet can do nothing until one of its `calls` is answered; undefined once it can again. */
  setIdle(calls: number | undefined): void {
    this.#idleCalls = calls;
    this.#breakDeadlock();
  }

  /** Resolves to what gives it back. */
  async #takeWhole(place: Place | undefined, signal: AbortSignal): Promise<() => void> {
    const lock = this.#lockAt(place);
    if (!(await this.#take(lock, signal, ALL_SHARES))) throw signal.reason;
    const session = lock === this.#own ? this.#session : undefined;
    if (session && !(await session.take(signal, ALL_SHARES))) {
      lock.give(ALL_SHARES);
      throw signal.reason;
    }
    return () => {
      session?.give(ALL_SHARES);
      lock.give(ALL_SHARES);
    };
  }

  async #besideOtherRuns<T>(signal: AbortSignal, work: (afterQueue: AfterQueue) => Promise<T>): Promise<T> {
    const session = this.#session;
    let held = false;
    const take = async (): Promise<void> => {
      held = await session.take(signal);
      signal.throwIfAborted();
    };
    const give = (): void => {
      if (held) session.give();
      held = false;
    };
    const afterQueue: AfterQueue = async (queue, next) => {
      give();
      // A child that kept its slot while it waited for the tree would keep out the gate of the stage that has the tree.
      const done = await queue(async () => (session.isFree() ? { value: await take().then(next) } : undefined));
      if (done) return done.value;
      // Now it keeps its share, so that it is overtaken only once.
      await take();
      return queue(next);
    };
    try {
      await take();
      return await work(afterQueue);
    } finally {
      give();
    }
  }

  #lockAt(place: Place | undefined): Slots {
    return place ? (place.shares ?? this.#lockAt(place.parent)) : this.#own;
  }

  async #take(lock: Slots, signal: AbortSignal, count: number, child?: AbortController): Promise<boolean> {
    if (lock.isFree(count)) return lock.take(signal, count);
    const taking = lock.take(signal, count);
    this.#waitingCalls++;
    if (child) this.#waitingChildren.add(child);
    this.#breakDeadlock();
    return taking.finally(() => {
      this.#waitingCalls--;
      if (child) this.#waitingChildren.delete(child);
    });
  }

  /**
   * A gate may wait for a spawn that was made outside it, which in turn waits for the gate's stage to free the tree.
   * When nothing else can move, that spawn is the gate's own in effect, and goes ahead inside the stage.
   */
  #breakDeadlock(): void {
    const [first] = this.#waitingChildren;
    if (first && this.#holders.size > 0 && this.#idleCalls === this.#waitingCalls) first.abort();
  }
}
