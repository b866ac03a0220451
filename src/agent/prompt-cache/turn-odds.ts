/** The odds of another turn above which caching pays: a write costs a quarter more, and a read saves nine tenths. */
const BREAK_EVEN = 0.25 / 1.15;
/** The weight of the newest child. Three that end at a turn stop the writing there, and two that go on bring it back. */
const WEIGHT = 0.2;

/** How likely children with the same tools are to need another turn, learnt from those before them. */
export class TurnOdds {
  readonly #turns: { odds: number; largest: number }[] = [];
  readonly #atFirst: number;

  constructor(hasTools: boolean) {
    this.#atFirst = hasTools ? 0.4 : 0;
  }

  /** `tokens` is the size of the request. Far smaller ones say little about it, and a wrong guess costs more. */
  worthWriting(turn: number, tokens: number): boolean {
    const { odds = 0, largest = 0 } = this.#turns[turn] ?? {};
    return (tokens > 2 * largest ? Math.max(odds, this.#atFirst) : odds) > BREAK_EVEN;
  }

  /** The size that children have reached by their third turn, if most of them go on past it. Otherwise 0. */
  sizeIfLong(): number {
    const { odds = 0, largest = 0 } = this.#turns[2] ?? {};
    return odds > 0.5 ? largest : 0;
  }

  learn(turn: number, tokens: number, wentOn: boolean): void {
    const { odds = this.#atFirst, largest = 0 } = this.#turns[turn] ?? {};
    this.#turns[turn] = { odds: odds * (1 - WEIGHT) + (wentOn ? WEIGHT : 0), largest: Math.max(largest, tokens) };
  }
}
