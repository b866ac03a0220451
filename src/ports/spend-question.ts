/** What the user is shown before a run spends more. The figures are worked out anew each time that they are read. */
export interface SpendQuestion {
  /** What is spent, what is left to do and the likely total. */
  text: string;
  /** Tokens are for models whose prices are not known. */
  unit: "usd" | "tokens";
  spent: number;
  /** Totals that the user may want to go on up to, in rising order. */
  offers: number[];
}

/** `upTo` is a total, in the question's unit. Undefined where there is nobody to ask. */
export type SpendAnswer = { upTo: number } | "stop" | undefined;
