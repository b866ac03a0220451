import { formatCost, formatTokens } from "../base/text.ts";
import type { SpendQuestion } from "../ports.ts";
import type { Usage } from "../snippet-api/types.ts";

export type Unit = SpendQuestion["unit"];

export const UNITS: Unit[] = ["usd", "tokens"];

export function amountOf(usage: Usage, unit: Unit): number {
  return unit === "usd" ? usage.cost : (usage.unpricedTokens ?? 0);
}

export function amountText(amount: number, unit: Unit): string {
  return unit === "usd" ? formatCost(amount) : `${formatTokens(Math.round(amount))} tokens`;
}

/** Rounds up to two digits. */
export function roundUp(amount: number): number {
  const step = 10 ** (Math.floor(Math.log10(amount)) - 1);
  return Number((Math.ceil(amount / step - 1e-9) * step).toPrecision(2));
}

/** Reads an amount as a person types it, such as "$1,200" or "20M". Undefined if it is not one. */
export function readAmount(typed: string): number | undefined {
  const [, digits, scale = ""] =
    /^\$?\s*(\d{1,3}(?:,\d{3})+(?:\.\d*)?|\d+\.?\d*|\.\d+)\s*([km])?\s*(?:\$|usd|dollars?|tokens)?$/.exec(
      typed.trim().toLowerCase(),
    ) ?? [];
  const amount = Number(digits?.replaceAll(",", "")) * ({ k: 1e3, m: 1e6 }[scale] ?? 1);
  return Number.isFinite(amount) ? amount : undefined;
}
