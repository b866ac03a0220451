import { sleep } from "../base/abort.ts";
import { Slots } from "../base/slots.ts";

const UNLIMITED = 1024;
const FORGET_MS = 60_000;
const MAX_PATIENCE = 32;

/** How hard one provider may be pushed. A 429 narrows and pauses it for everyone; answers widen it again. */
class Pace {
  /** Lets a waiting request see that others are getting through. */
  answered = 0;
  readonly #slots = new Slots(UNLIMITED);
  #resumeAt = 0;
  #streak = 0;
  /** Rounds of answers before the next widening. It doubles when one is refused, as each probe costs a pause. */
  #patience = 1;
  #probing = false;

  get isOpen(): boolean {
    return Date.now() >= this.#resumeAt && this.#slots.used < this.#slots.size;
  }

  /** Resolves to false, holding nothing, if the signal fires first. */
  async enter(signal: AbortSignal): Promise<boolean> {
    if (Date.now() > this.#resumeAt + FORGET_MS) this.#slots.resize(UNLIMITED);
    while (await this.#slots.take(signal)) {
      if (Date.now() >= this.#resumeAt) return true;
      this.#slots.give();
      await sleep(this.#resumeAt - Date.now(), signal);
    }
    return false;
  }

  leave(): void {
    this.#slots.give();
  }

  succeeded(): void {
    this.answered++;
    const { size } = this.#slots;
    if (size >= UNLIMITED || ++this.#streak < size * this.#patience) return;
    if (this.#probing) this.#patience = 1;
    this.#probing = true;
    this.#streak = 0;
    this.#slots.resize(size + 1);
  }

  /** Call before `leave`: the requests still in flight are those that the provider took. */
  refused(waitMs: number): void {
    if (this.#probing) this.#patience = Math.min(MAX_PATIENCE, this.#patience * 2);
    this.#probing = false;
    this.#streak = 0;
    this.#resumeAt = Math.max(this.#resumeAt, Date.now() + waitMs);
    this.#slots.resize(Math.max(1, Math.min(this.#slots.size, this.#slots.used - 1)));
  }
}

/** The pace of each provider. */
export class Paces {
  readonly #paces = new Map<string, Pace>();

  of(provider: string): Pace {
    const pace = this.#paces.get(provider) ?? new Pace();
    this.#paces.set(provider, pace);
    return pace;
  }
}
