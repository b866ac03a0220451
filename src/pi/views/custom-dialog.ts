import type { ExtensionContext, Theme } from "@mariozechner/pi-coding-agent";
import type { Component, TUI } from "@mariozechner/pi-tui";
import { onAbort } from "../../base/abort.ts";

/** A question that we draw ourselves. As with Pi's own, the terminal hears that Pi waits, and `signal` closes it. */
export function customDialog<T>(
  ctx: ExtensionContext,
  question: string,
  signal: AbortSignal,
  unanswered: T,
  draw: (tui: TUI, theme: Theme, done: (answer: T) => void) => Component,
): Promise<T> {
  let stopWatching = (): void => {};
  return ctx.ui
    .custom<T>(
      (tui, theme, _keys, done) => {
        stopWatching = onAbort(signal, () => done(unanswered));
        return draw(tui, theme, done);
      },
      { blocked: { kind: "question", message: question.replace(/\n.*/s, "") } },
    )
    .finally(() => stopWatching());
}
