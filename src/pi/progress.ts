import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import type { RunHandle } from "../session/run-request.ts";
import { costText } from "../snippet-api/usage-text.ts";
import { FLEET_SHORTCUT } from "./names.ts";
import type { PiSession } from "./pi-session.ts";

const PROGRESS_MS = 100;

/** One line in Pi's footer for the runs that have children or are in the background. Several have to share it. */
function showFooter(session: PiSession, ctx: ExtensionContext): void {
  const runs = [...session.core.runs].flatMap(({ state: { run, children } }) =>
    run.background || children.length > 0 ? [run] : [],
  );
  const parts = runs.map(({ id, background, asking, counts: { running, queued, done, failed }, usage }) => {
    const mark = asking ? "? " : background && runs.length === 1 ? "background: " : "";
    if (runs.length === 1)
      return `${mark}${running} running · ${queued} queued · ${done} done · ${failed} failed · ${costText(usage)}`;
    return `${mark}${id.slice(0, 4)} ${done + failed}/${running + queued + done + failed}${failed > 0 ? "!" : ""} ${costText(usage)}`;
  });
  // A question has the keyboard, so no shortcut works.
  const hint = runs.some(({ asking }) => asking) ? "" : ` · ${FLEET_SHORTCUT} fleet`;
  const line = parts.length > 0 ? parts.join(" │ ") + hint : undefined;
  if (line !== session.footer) ctx.ui.setStatus("codemode", line);
  session.footer = line;
}

/** Calls `show` at once and then a few times a second while the run changes, and keeps the footer current. */
export function followProgress(session: PiSession, ctx: ExtensionContext, run: RunHandle, show: () => void): void {
  let timer: NodeJS.Timeout | undefined;
  const update = (): void => {
    clearTimeout(timer);
    timer = undefined;
    if (session.closed.aborted) return;
    show();
    showFooter(session, ctx);
  };
  const stopListening = run.on(() => {
    timer ??= setTimeout(update, PROGRESS_MS);
  });
  const end = (): void => {
    stopListening();
    clearTimeout(timer);
    if (!session.closed.aborted) showFooter(session, ctx);
  };
  run.done.then(end, end);
  // A run that is first in the queue has started by then, so it is never shown as waiting.
  setImmediate(() => run.state.run.endedAt === undefined && update());
}
