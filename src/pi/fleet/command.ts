import { resolve } from "node:path";
import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { onAbort } from "../../base/abort.ts";
import { messageOf } from "../../base/errors.ts";
import { writeWhole } from "../../base/files.ts";
import { plural } from "../../base/text.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import { traceOf } from "../../fleet/timeline.ts";
import { rowsOf } from "../../fleet/tree.ts";
import type { RunRecord } from "../../store/records.ts";
import { resumeRun } from "../console/resume.ts";
import type { PiSession } from "../pi-session.ts";
import { release } from "../release/chosen.ts";
import { say } from "../say.ts";
import { plainTable } from "./rows.ts";
import { FleetView, type ViewSetup } from "./view.ts";

async function exportTrace(fleet: Fleet, ctx: ExtensionContext, id: string | undefined): Promise<string> {
  if (id === undefined) await fleet.scan("session");
  const run = id === undefined ? fleet.list("session")[0] : (await fleet.find(id)).run;
  if (!run) throw new Error("This session has no run to export. Name one: /fleet export <id>.");
  const path = resolve(ctx.cwd, `codemode-${run.record.id}.trace.json`);
  writeWhole(path, JSON.stringify(traceOf(run, Date.now())));
  return `Wrote ${path}. Open it in Perfetto.`;
}

async function showView(
  session: PiSession,
  ctx: ExtensionContext,
  setup: Pick<ViewSetup, "fleet" | "scope" | "target">,
): Promise<void> {
  if (session.fleetOpen) return;
  session.fleetOpen = true;
  let stopWatching = (): void => {};
  const resume = await session.dialogs.screen
    .run(undefined, () =>
      ctx.ui.custom<RunRecord | undefined>(
        (tui, theme, _keys, close) => {
          stopWatching = onAbort(session.closed, () => close(undefined));
          return new FleetView({
            ...setup,
            theme,
            close,
            height: () => tui.terminal.rows,
            redraw: () => tui.requestRender(),
          });
        },
        { overlay: true, overlayOptions: { width: "100%", maxHeight: "100%", anchor: "top-left" } },
      ),
    )
    .finally(() => {
      session.fleetOpen = false;
      stopWatching();
    });
  if (resume) await resumeRun(session, ctx, resume);
}

/** Throws what the user should read. */
export async function fleetCommand(session: PiSession, ctx: ExtensionContext, line: string): Promise<void> {
  const { pi, core, closed } = session;
  const [first, second] = line.toLowerCase().split(/\s+/).filter(Boolean);
  const fleet = core.openFleet();
  if (first === "export") return say(pi, ctx, await exportTrace(fleet, ctx, second));
  const scope = first === "all" ? "all" : "session";
  const target = first === undefined || first === "all" ? undefined : await fleet.find(first);
  if (release.modeOf(ctx) === "tui") {
    // Not awaited: Pi's input loop waits for a command, and the view may stay open for long.
    showView(session, ctx, { fleet, scope, target }).catch((error) =>
      closed.aborted ? undefined : say(pi, ctx, messageOf(error), "error"),
    );
    return;
  }
  if (!target) await fleet.scan(scope);
  const rows = rowsOf(target ? [target.run] : fleet.list(scope), "", () => true);
  const table =
    rows.length > 0
      ? plainTable(rows)
      : scope === "all"
        ? "No runs."
        : "No runs in this session. /fleet all shows the others.";
  const damaged = fleet.damaged.size > 0 ? [`${plural(fleet.damaged.size, "damaged record")} skipped.`] : [];
  await say(pi, ctx, [table, ...damaged, ...fleet.problems].join("\n"));
}
