/** Writing costs a quarter more, and saves nine tenths if the text is sent again. */
const BREAK_EVEN = 0.25 / 1.15;
/** The weight of the newest child. Four that end at a turn stop the writing there, and two that go on bring it back. */
const WEIGHT = 0.2;

/** How likely children with the same tools are to need another turn, learnt from those before them. */
export class TurnOdds {
  readonly #odds: number[] = [];
  readonly #hasTools: boolean;

  constructor(hasTools: boolean) {
    this.#hasTools = hasTools;
  }

  worthWriting(turn: number): boolean {
    return this.#at(turn) > BREAK_EVEN;
  }

  learn(turn: number, wentOn: boolean): void {
    this.#odds[turn] = this.#at(turn) * (1 - WEIGHT) + (wentOn ? WEIGHT : 0);
  }

  #at(turn: number): number {
    return this.#odds[turn] ?? (this.#hasTools ? 0.5 : 0);
  }
}
