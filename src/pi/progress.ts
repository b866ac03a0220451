import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import type { RunHandle } from "../session/run-request.ts";
import { costText } from "../snippet-api/usage-text.ts";
import { FLEET_SHORTCUT } from "./names.ts";
import type { PiSession } from "./pi-session.ts";

const PROGRESS_MS = 100;

/** One line in Pi's footer while a run has children. */
function showFooter(session: PiSession, ctx: ExtensionContext): void {
  const lines = [...session.core.runs].flatMap(({ state: { run, children } }) => {
    const { running, queued, done, failed } = run.counts;
    const counts = `${running} running · ${queued} queued · ${done} done · ${failed} failed · ${costText(run.usage)}`;
    return children.length > 0 ? [counts] : [];
  });
  const line = lines.length > 0 ? `${lines.join(" │ ")} · ${FLEET_SHORTCUT} fleet` : undefined;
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
