/** What the user is shown before a run spends more. */
export interface SpendQuestion {
  text: string;
}

/** Undefined where there is nobody to ask. */
export type SpendAnswer = undefined;
