import { type ExtensionContext, ExtensionSelectorComponent } from "@mariozechner/pi-coding-agent";
import type { Component } from "@mariozechner/pi-tui";
import { follow } from "../base/abort.ts";
import { amountText, readAmount } from "../budget/amounts.ts";
import type { SpendAnswer, SpendQuestion } from "../ports.ts";
import type { PiSession } from "./pi-session.ts";
import { release } from "./release/chosen.ts";
import { customDialog } from "./views/custom-dialog.ts";

const STOP = "Stop, and keep the finished work";
const OTHER = "Go on up to another amount…";
/** A program that drives Pi may never answer a dialog, and its run must still end. */
const PROGRAM_PATIENCE_MS = 5 * 60_000;

type Choice = NonNullable<SpendAnswer> | "other";

/** Each label, with the answer that it stands for. Stop comes first, so that an Enter meant for the editor spends nothing. */
function choicesOf({ offers, unit }: SpendQuestion): Map<string, Choice> {
  const goOn = offers.map((upTo): [string, Choice] => [`Go on up to ${amountText(upTo, unit)}`, { upTo }]);
  return new Map([[STOP, "stop"], ...goOn, [OTHER, "other"]]);
}

/** Pi's own list, built again whenever the figures change, since it cannot change its title. */
export function liveSelector(question: SpendQuestion, done: (choice: Choice) => void): Component {
  let choices = choicesOf(question);
  let pressed: string[] = [];
  let shown: { text: string; selector: ExtensionSelectorComponent } | undefined;
  return {
    invalidate: () => shown?.selector.invalidate(),
    handleInput(key) {
      pressed.push(key);
      shown?.selector.handleInput(key);
    },
    render(width) {
      const { text, spent } = question;
      // The offers stay still under the cursor until one of them is spent. The cursor then goes back to Stop.
      if ([...choices.values()].some((choice) => typeof choice === "object" && choice.upTo <= spent))
        [choices, pressed, shown] = [choicesOf(question), [], undefined];
      if (shown?.text !== text) {
        const pick = (label = STOP): void => done(choices.get(label) ?? "stop");
        shown = { text, selector: new ExtensionSelectorComponent(text, [...choices.keys()], pick, pick) };
        for (const key of pressed) shown.selector.handleInput(key);
      }
      return shown.selector.render(width);
    },
  };
}

async function select(ctx: ExtensionContext, question: SpendQuestion, signal: AbortSignal): Promise<Choice> {
  if (release.modeOf(ctx) === "tui")
    return customDialog<Choice>(ctx, question.text, signal, "stop", (_tui, _theme, done) =>
      liveSelector(question, done),
    );
  const choices = choicesOf(question);
  return choices.get((await ctx.ui.select(question.text, [...choices.keys()], { signal })) ?? STOP) ?? "stop";
}

async function choose(ctx: ExtensionContext, question: SpendQuestion, signal: AbortSignal): Promise<SpendAnswer> {
  const { unit } = question;
  for (;;) {
    const choice = await select(ctx, question, signal);
    if (choice !== "other") return choice;
    const ask = `Go on up to what total, in ${unit === "usd" ? "US dollars" : "tokens (such as 20M)"}?`;
    for (let title = ask; !signal.aborted; ) {
      const typed = await ctx.ui.input(title, undefined, { signal });
      if (typed === undefined) break;
      const upTo = readAmount(typed);
      if (upTo !== undefined && upTo > question.spent) return { upTo };
      title = `${ask}\nType a number above the ${amountText(question.spent, unit)} spent so far.`;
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
    // Node 20 may collect an `AbortSignal.timeout` that only `AbortSignal.any` holds, and then it never fires.
    const over = follow(signal);
    const timer =
      release.modeOf(ctx) === "tui" ? undefined : setTimeout(() => over.controller.abort(), PROGRAM_PATIENCE_MS);
    try {
      const answer = await choose(ctx, question, over.controller.signal);
      return over.controller.signal.aborted ? undefined : answer;
    } finally {
      clearTimeout(timer);
      over.release();
    }
  });
}
