import type { ExtensionContext, Theme } from "@mariozechner/pi-coding-agent";
import { isKeyRelease, matchesKey, type TUI, truncateToWidth } from "@mariozechner/pi-tui";
import { editorWithKeyboard } from "../internals.ts";
import type { PiSession } from "../pi-session.ts";
import { flat } from "../views/lines.ts";
import { logLines, statusLines } from "../views/status.ts";

const KEY = "codemode-console";

function draw(session: PiSession, width: number, theme: Theme): string[] {
  const lines = [...session.consoleRuns.values()].flatMap(({ typed, progress }) => [
    theme.fg("accent", flat(typed.slice(0, 500))),
    ...(progress ? [...logLines(progress.logs, false, width, theme), ...statusLines(progress, width - 1, theme)] : []),
  ]);
  // While a question is open, Esc is its answer.
  const isAsking = [...session.consoleRuns.values()].some(({ progress }) => progress?.asking);
  return [...lines, ...(isAsking ? [] : [theme.fg("dim", "esc to cancel")])].map((line) =>
    truncateToWidth(` ${line}`, width, "…"),
  );
}

function mount(session: PiSession, ctx: ExtensionContext): PiSession["widget"] {
  let screen: TUI | undefined;
  ctx.ui.setWidget(KEY, (tui, theme) => {
    screen = tui;
    return { render: (width) => draw(session, width, theme), invalidate() {} };
  });
  // This listener comes before dialogs and overlays, whose Esc is their own.
  const stopListening = ctx.ui.onTerminalInput((data) => {
    const isOurEsc = matchesKey(data, "escape") && !isKeyRelease(data) && screen && editorWithKeyboard(screen);
    const running = [...session.consoleRuns.keys()].filter(({ signal }) => !signal.aborted);
    if (!isOurEsc || running.length === 0) return undefined;
    for (const controller of running) controller.abort();
    if (ctx.isIdle()) session.background.tellWhatGoesOn();
    // Esc means "stop spending", so a model at work gets it too.
    return { consume: ctx.isIdle() };
  });
  return {
    redraw: () => screen?.requestRender(),
    remove() {
      stopListening();
      ctx.ui.setWidget(KEY, undefined);
    },
  };
}

/** Shows the console's unfinished runs above the editor and lets Esc cancel them, for as long as there are any. */
export function updateWidget(session: PiSession, ctx: ExtensionContext): void {
  if (session.consoleRuns.size > 0) session.widget ??= mount(session, ctx);
  else {
    session.widget?.remove();
    session.widget = undefined;
  }
  session.widget?.redraw();
}
