import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { amountText, readAmount } from "../budget/amounts.ts";
import type { SpendAnswer, SpendQuestion } from "../ports.ts";
import type { PiSession } from "./pi-session.ts";
import { release } from "./release/chosen.ts";

const STOP = "Stop, and keep the finished work";
const OTHER = "Go on up to another amount…";
/** A program that drives Pi may never answer a dialog, and its run must still end. */
const PROGRAM_PATIENCE_MS = 5 * 60_000;

async function choose(ctx: ExtensionContext, question: SpendQuestion, signal: AbortSignal): Promise<SpendAnswer> {
  const { text, unit, spent, offers } = question;
  const labels = offers.map((amount) => `Go on up to ${amountText(amount, unit)}`);
  for (;;) {
    // Stop comes first, so that an Enter that was meant for the editor spends nothing.
    const choice = await ctx.ui.select(text, [STOP, ...labels, OTHER], { signal });
    if (choice !== OTHER) {
      const upTo = offers[labels.indexOf(choice ?? STOP)];
      return upTo === undefined ? "stop" : { upTo };
    }
    const ask = `Go on up to what total, in ${unit === "usd" ? "US dollars" : "tokens (such as 20M)"}?`;
    for (let title = ask; !signal.aborted; ) {
      const typed = await ctx.ui.input(title, undefined, { signal });
      if (typed === undefined) break;
      const upTo = readAmount(typed);
      if (upTo !== undefined && upTo > spent) return { upTo };
      title = `${ask}\nType a number above the ${amountText(spent, unit)} spent so far.`;
    }
    if (signal.aborted) return undefined;
  }
}

/** Asks whether to go on spending. It takes its turn on the screen with the guards' dialogs and the fleet view. */
export async function askToSpend(
  session: PiSession,
  ctx: ExtensionContext,
  question: SpendQuestion,
  signal: AbortSignal,
): Promise<SpendAnswer> {
  if (!ctx.hasUI) return undefined;
  return session.dialogs.screen.run(signal, async () => {
    const over =
      release.modeOf(ctx) === "tui" ? signal : AbortSignal.any([signal, AbortSignal.timeout(PROGRAM_PATIENCE_MS)]);
    const answer = await choose(ctx, question, over);
    return over.aborted ? undefined : answer;
  });
}
