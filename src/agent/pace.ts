import { sleep } from "../base/abort.ts";
import { Slots } from "../base/slots.ts";

const UNLIMITED = 1024;
const FORGET_MS = 60_000;
const MAX_PATIENCE = 32;

/** A request's place among those under way. */
export interface Ticket {
  /** The number of pauses before it. */
  pauses: number;
  /** The number of requests before it; -1 if some of them were still under way. */
  aloneAfter: number;
}

/** How hard one model may be pushed. A rate limit narrows and pauses it for everyone; answers widen it again. */
export class Pace {
  /** Requests that were refused together count as one pause. */
  pauses = 0;
  readonly #slots = new Slots(UNLIMITED);
  #pausesAtLastAnswer = 0;
  #requests = 0;
  #resumeAt = 0;
  #streak = 0;
  /** Rounds of answers before the next widening. It doubles when one is refused, as each probe costs a pause. */
  #patience = 1;
  #probing = false;

  /** Calls `onHeld` if it has to wait. Resolves to undefined, holding nothing, if the signal fires first. */
  async enter(signal: AbortSignal, onHeld: () => void): Promise<Ticket | undefined> {
    if (Date.now() > this.#resumeAt + FORGET_MS) this.#slots.resize(UNLIMITED);
    if (!this.#slots.isFree()) onHeld();
    while (await this.#slots.take(signal)) {
      if (Date.now() >= this.#resumeAt) {
        const before = this.#requests++;
        return { pauses: this.pauses, aloneAfter: this.#slots.used === 1 ? before : -1 };
      }
      this.#slots.give();
      onHeld();
      await sleep(this.#resumeAt - Date.now(), signal);
    }
    return undefined;
  }

  leave(): void {
    this.#slots.give();
  }

  /** Whether another request was under way at any time during this one. */
  wasCrowded({ aloneAfter }: Ticket): boolean {
    return aloneAfter < 0 || this.#requests > aloneAfter + 1;
  }

  /** How many pauses there have been with no answer between them, counted from pause number `since` at the earliest. */
  fruitlessPauses(since: number): number {
    return this.pauses - Math.max(since, this.#pausesAtLastAnswer);
  }

  succeeded(): void {
    this.#pausesAtLastAnswer = this.pauses;
    const { size } = this.#slots;
    if (size >= UNLIMITED || ++this.#streak < size * this.#patience) return;
    if (this.#probing) this.#patience = 1;
    this.#probing = true;
    this.#streak = 0;
    this.#slots.resize(size + 1);
  }

  /** Call before `leave`: the requests still in flight are those that the provider took. */
  refused(ticket: Ticket, waitMs: number): void {
    if (ticket.pauses === this.pauses) this.pauses++;
    if (this.#probing) this.#patience = Math.min(MAX_PATIENCE, this.#patience * 2);
    this.#probing = false;
    this.#streak = 0;
    this.#resumeAt = Math.max(this.#resumeAt, Date.now() + waitMs);
    this.#slots.resize(Math.max(1, Math.min(this.#slots.size, this.#slots.used - 1)));
  }
}
