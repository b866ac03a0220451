import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { matchesKey } from "@mariozechner/pi-tui";
import type { RunHandle } from "../session/run-request.ts";
import { CANCEL_KEY } from "./names.ts";
import { release } from "./release/chosen.ts";
import { prose } from "./views/lines.ts";

const WIDGET = "codemode-cancel";

/**
 * In a guard's dialog Esc denies one call, and then the next child asks. So for as long as `dialog` lasts, a key of our
 * own cancels the runs that have a question, and a line under the dialog says so.
 */
export function withCancelKey<T>(
  ctx: ExtensionContext,
  runs: Iterable<RunHandle>,
  dialog: () => Promise<T>,
): Promise<T> {
  if (release.modeOf(ctx) !== "tui") return dialog();
  const { ui } = ctx;
  const asking = (): RunHandle[] => [...runs].filter(({ state }) => state.run.asking);
  ui.setWidget(
    WIDGET,
    (_tui, theme) => ({
      render(width) {
        const { length } = asking();
        const what = length === 1 ? "the whole run" : `the ${length} runs that are asking`;
        return length > 0 ? prose(` ${CANCEL_KEY} cancels ${what}`, width, theme, "warning") : [];
      },
      invalidate() {},
    }),
    { placement: "belowEditor" },
  );
  const stopListening = ui.onTerminalInput((data) => {
    const cancelled = matchesKey(data, CANCEL_KEY) ? asking() : [];
    for (const run of cancelled) run.cancel();
    // A model that waits for the run would otherwise go on, and might start it again.
    if (cancelled.some(({ state: { run } }) => run.entry === "tool" && !run.background)) ctx.abort();
    return { consume: cancelled.length > 0 };
  });
  return dialog().finally(() => {
    stopListening();
    ui.setWidget(WIDGET, undefined);
  });
}
