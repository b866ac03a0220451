import type { BoundaryResult, ExtensionAPI, SessionBoundaryDraft } from "@mariozechner/pi-coding-agent";
import { onAbort } from "../../base/abort.ts";
import { BACKGROUND_SHORTCUT } from "../names.ts";
import type { Runtime } from "../runtime.ts";

/** Tells the runtime what the user and the model do. Until it has loaded there is no run, and so nothing to tell. */
export function followConversation(pi: ExtensionAPI, loaded: () => Runtime | undefined): void {
  pi.on("input", ({ source }) => {
    if (source !== "extension") loaded()?.userSpoke();
  });
  pi.on("before_agent_start", () => loaded()?.background.turnBegan());
  pi.on("agent_start", (_event, ctx) => void onAbort(ctx.signal, () => loaded()?.background.interrupted()));
  // Between two attempts at a request there is no signal for Esc to fire.
  pi.on("agent_settled", ({ aborted }) => (aborted ? loaded()?.background.interrupted() : undefined));

  // Pi 0.73 has no such boundaries, so there a result waits until the model is idle.
  const deliver = async (
    event: { outcome?: string; entries: SessionBoundaryDraft[] },
    waitForAll: boolean,
  ): Promise<BoundaryResult | undefined> => {
    const due = event.outcome === "completed" ? await loaded()?.background.due(waitForAll) : undefined;
    return (
      due && {
        entries: [...event.entries, { type: "custom_message", ...due.notice }],
        ...(due.isNews && { continue: true }),
      }
    );
  };
  pi.on("turn_end", (event) => deliver(event, false));
  pi.on("agent_before_settle", (event, ctx) => deliver(event, !ctx.hasUI));

  const ask = async (targetId?: string): Promise<{ cancel: boolean } | undefined> =>
    (await loaded()?.background.mayLeave(targetId)) === false ? { cancel: true } : undefined;
  pi.on("session_before_switch", () => ask());
  pi.on("session_before_fork", () => ask());
  pi.on("session_before_tree", ({ preparation }) => ask(preparation.targetId));

  pi.registerShortcut(BACKGROUND_SHORTCUT, {
    description: "Send the codemode run in progress to the background",
    handler: () => loaded()?.background.detachCurrent(),
  });
}
