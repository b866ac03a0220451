import { resolve } from "node:path";
import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { onAbort } from "../../base/abort.ts";
import { messageOf } from "../../base/errors.ts";
import { writeWhole } from "../../base/files.ts";
import { plural } from "../../base/text.ts";
import type { Fleet, FleetRun } from "../../fleet/fleet.ts";
import { reportOf } from "../../fleet/report/report.ts";
import { traceOf } from "../../fleet/timeline.ts";
import { rowsOf } from "../../fleet/tree.ts";
import type { RunRecord } from "../../store/records.ts";
import { resumeRun } from "../console/resume.ts";
import type { PiSession } from "../pi-session.ts";
import { release } from "../release/chosen.ts";
import { say } from "../say.ts";
import { markdownHtml } from "./markdown.ts";
import { operationsOf } from "./operations.ts";
import { plainTable } from "./plain-table.ts";
import { FleetView, type ViewSetup } from "./view.ts";

/** Without an id, the session's run. A later step of a CI job has none, and gets the last run in its directory. */
async function chosenRun(
  fleet: Fleet,
  ctx: ExtensionContext,
  command: string,
  id: string | undefined,
): Promise<FleetRun> {
  if (id !== undefined) return (await fleet.find(id)).run;
  await fleet.scan("session");
  const run = fleet.list("session")[0] ?? fleet.list("all").find(({ record }) => record.cwd === ctx.cwd);
  if (!run) throw new Error(`There is no run in this session or directory. Name one: /fleet ${command} <id>.`);
  return (await fleet.find(run.record.id)).run;
}

function exportTrace(run: FleetRun, ctx: ExtensionContext): string {
  const path = resolve(ctx.cwd, `codemode-${run.record.id}.trace.json`);
  writeWhole(path, JSON.stringify(traceOf(run, Date.now())));
  return `Wrote ${path}. Open it in Perfetto.`;
}

async function writeReport(fleet: Fleet, run: FleetRun, ctx: ExtensionContext): Promise<string> {
  const path = resolve(ctx.cwd, `codemode-${run.record.id}.report.html`);
  writeWhole(path, await reportOf(fleet.places, run, Date.now(), markdownHtml));
  return `Wrote ${path}. It holds the prompts and what the children read, so look before you share it.`;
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
            operations: operationsOf(session, ctx),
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
  if (first === "export") return say(pi, ctx, exportTrace(await chosenRun(fleet, ctx, first, second), ctx));
  if (first === "report")
    return say(pi, ctx, await writeReport(fleet, await chosenRun(fleet, ctx, first, second), ctx));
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
  const none = scope === "all" ? "No runs." : "No runs in this session. /fleet all shows the others.";
  const table = rows.length > 0 ? plainTable(rows, scope === "all") : none;
  const damaged = fleet.damaged.size > 0 ? [`${plural(fleet.damaged.size, "damaged record")} skipped.`] : [];
  await say(pi, ctx, [table, ...damaged, ...fleet.problems].join("\n"));
}
