import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { messageOf } from "../../base/errors.ts";
import { clipMiddle, inert, oneLine } from "../../base/text.ts";
import { LIMITS } from "../../config/limits.ts";
import { errorText, summarize } from "../../session/report/closing-lines.ts";
import { keepImages } from "../../session/report/for-model.ts";
import type { Report, RunRequest } from "../../session/run-request.ts";
import { costText } from "../../snippet-api/usage-text.ts";
import { detailsOf } from "../details.ts";
import { createHost } from "../host.ts";
import { CONSOLE_ENTRY, FLEET_SHORTCUT } from "../names.ts";
import type { PiSession } from "../pi-session.ts";
import { followProgress } from "../progress.ts";
import { release } from "../release/chosen.ts";
import { say, suppressOldAnswer, writeStderr, writeStdout } from "../say.ts";
import { type ConsoleEntry, valueText } from "../views/console-block.ts";
import type { ToolDetails } from "../views/status.ts";
import { bindingsOf, boundValues } from "./history.ts";
import { updateWidget } from "./widget.ts";

const STDERR_PROGRESS_MS = 1000;

export interface ConsoleRequest extends Pick<RunRequest, "entry" | "source" | "resume" | "timeoutMs" | "background"> {
  typed: string;
}

function summaryOf(report: Report): string[] {
  return summarize(report, (id) => `use /cx --resume ${id}`);
}

function printed(report: Report, ...types: string[]): string[] {
  return report.output.flatMap((item) => (item.type !== "image" && types.includes(item.type) ? [item.text] : []));
}

function toEntry(report: Report, typed: string, ctx: ExtensionContext): ConsoleEntry {
  const { run, json, neverStarted } = report;
  const output = [...printed(report, "text", "console"), ...keepImages(report).map(({ label }) => label)].join("\n");
  return {
    ...detailsOf(run),
    typed,
    code: run.code,
    file: run.file,
    json,
    binding: json === undefined ? undefined : (boundValues(ctx)[0]?.binding ?? 0) + 1,
    output: clipMiddle(output, LIMITS.recordOutputBytes * 16),
    error: report.error && clipMiddle(errorText(report), LIMITS.resultBytes),
    // The block's status line has the totals.
    summary: summaryOf(report).filter((line) => !/^(Children|Models): /.test(line)),
    neverStarted: neverStarted || undefined,
  };
}

/** For scripts: the whole value on stdout, everything else on stderr. */
async function printReport(
  session: PiSession,
  ctx: ExtensionContext,
  report: Report,
  entry: ConsoleEntry,
): Promise<void> {
  const value = [...printed(report, "text"), ...(entry.json === undefined ? [] : [valueText(entry.json)])];
  const failed = entry.status !== "completed" || entry.notOk;
  const remarks = [...printed(report, "console"), ...(entry.error ? [entry.error] : []), ...summaryOf(report)];
  if (release.modeOf(ctx) === "rpc")
    return say(session.pi, ctx, [...value, ...remarks].join("\n"), failed ? "error" : "info");
  if (failed) process.exitCode = 1;
  if (remarks.length > 0) writeStderr(remarks.join("\n"));
  if (release.modeOf(ctx) !== "print") return;
  suppressOldAnswer(session.pi, ctx);
  await writeStdout(value.map((text) => (text.endsWith("\n") ? text : `${text}\n`)).join(""));
}

function progressToStderr(): (details: ToolDetails) => void {
  let last = Date.now();
  return ({ counts: { queued, running, done, failed }, usage }) => {
    if (queued + running === 0 || Date.now() - last < STDERR_PROGRESS_MS) return;
    last = Date.now();
    writeStderr(`${running} running, ${queued} queued, ${done} done, ${failed} failed, ${costText(usage)}`);
  };
}

/** Runs the user's own code. In the TUI it resolves at once, so that the editor stays usable. */
export async function runInConsole(
  session: PiSession,
  ctx: ExtensionContext,
  { typed, ...request }: ConsoleRequest,
): Promise<void> {
  const { pi, core, consoleRuns, closed } = session;
  const inTerminal = release.modeOf(ctx) === "tui";
  const controller = new AbortController();
  const tellProgress = ctx.hasUI ? undefined : progressToStderr();
  let entry: ConsoleEntry | undefined;
  release.keepSessionOnDisk(ctx);
  if (inTerminal) consoleRuns.set(controller, { typed });

  const run = core.start(
    {
      ...request,
      source: request.source && { stdin: session.stdin, ...request.source },
      label: request.source ? typed : undefined,
      signal: controller.signal,
      bindings: () => bindingsOf(ctx),
      onEnd(report) {
        if (consoleRuns.delete(controller)) updateWidget(session, ctx);
        entry = toEntry(report, typed, ctx);
        pi.appendEntry(CONSOLE_ENTRY, entry);
      },
    },
    createHost(session, ctx),
  );
  if (!ctx.hasUI) run.on((event) => event.type === "log" && writeStderr(event.text));
  followProgress(session, ctx, run, () => {
    const progress = detailsOf(run.state.run);
    tellProgress?.(progress);
    if (!consoleRuns.has(controller)) return;
    // Esc cancels what the widget shows, and must leave a run in the background alone.
    if (progress.background) {
      consoleRuns.delete(controller);
      const what = oneLine(typed.replace(/^\/cx\s+--bg/, "/cx"), 34);
      ctx.ui.notify(inert(`↗ ${what} runs in the background. ${FLEET_SHORTCUT} shows it.`), "info");
    } else consoleRuns.set(controller, { typed, progress });
    updateWidget(session, ctx);
  });

  const present = async (report: Report): Promise<void> => {
    if (!entry || closed.aborted) return;
    if (!inTerminal) return printReport(session, ctx, report, entry);
    const isTypo = typed.startsWith("=") && report.neverStarted && report.error?.line !== undefined;
    if (isTypo && ctx.ui.getEditorText() === "") ctx.ui.setEditorText(typed);
    // The copy for the screen need not hold a large value again.
    const json = entry.json && clipMiddle(entry.json, LIMITS.recordOutputBytes);
    await release.showEntry(pi, ctx, { ...entry, json }, closed);
  };
  const presented = run.done
    .then(present)
    .catch((error) =>
      closed.aborted ? undefined : say(pi, ctx, `The console run failed: ${messageOf(error)}`, "error"),
    );
  // Without a user interface, Pi exits as soon as the command returns.
  if (!inTerminal && !(request.background && ctx.hasUI)) await presented;
}
