import type { Theme, ThemeColor } from "@mariozechner/pi-coding-agent";
import { formatDuration } from "../../base/text.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import { type Bar, barsOf } from "../../fleet/timeline.ts";
import { cellsOf, dateOf, type Row } from "../../fleet/tree.ts";
import { isJsonAnswer } from "../../fleet/values.ts";
import { tokensText } from "../../snippet-api/usage-text.ts";
import { type ChildRecord, isSettled, type TranscriptEvent } from "../../store/records.ts";
import { TranscriptReader } from "../../store/transcripts.ts";
import { cell, fitLabel } from "../views/cells.ts";
import { code, flat, flow, prose, section, writing } from "../views/lines.ts";
import { jsonLines } from "../views/value.ts";
import { MARKS, markOf } from "./rows.ts";

const RESULT_LINES = 12;

/** A line, or a way to draw it if it comes into view. */
export type Line = string | (() => string);

/** A screen that scrolls. */
export interface Page {
  title: string;
  row: Row;
  kind: "child" | "run" | "timeline" | "patch";
  lines(width: number, theme: Theme): Line[];
  /** Reads what is new. Calls must not overlap. */
  refresh?(): Promise<void>;
  /** Whether tool results are shown whole. */
  whole?: boolean;
}

function factLines(facts: (string | undefined)[], color: ThemeColor, width: number, theme: Theme): string[] {
  const parts = facts.flatMap((fact) => (fact ? [theme.fg(color, flat(fact))] : []));
  return flow(parts, theme.fg("muted", " · "), width);
}

function answerLines(text: string, width: number, theme: Theme): string[] {
  return isJsonAnswer(text) ? jsonLines(text, width, theme) : writing(text, width, theme, "text")(text);
}

/** Nothing is drawn, not even the title, if there are no texts. */
function textSection(title: string, texts: string[], color: ThemeColor, width: number, theme: Theme): string[] {
  const lines = texts.flatMap((text) => prose(text, width, theme, color));
  return section(title, lines, theme);
}

/** Keeps the drawn lines of something until its key changes. */
function memo(): (key: unknown[], draw: () => string[]) => string[] {
  let last: { key: unknown[]; lines: string[] } | undefined;
  return (key, draw) => {
    if (!last || key.some((part, index) => part !== last?.key[index])) last = { key, lines: draw() };
    return last.lines;
  };
}

function eventLines(event: TranscriptEvent, width: number, theme: Theme, whole: boolean): string[] {
  const titled = (title: string, color: ThemeColor): string[] => textSection(title, [event.text], color, width, theme);
  switch (event.type) {
    case "prompt":
      return titled("Prompt", "text");
    case "steer":
      return titled("Your message", "text");
    case "rejected":
      return titled("Answer rejected", "warning");
    case "retry":
      return titled("Request failed", "warning");
    case "call":
      return ["", ...prose(`→ ${event.tool} ${event.text}`, width, theme, "toolTitle")];
    case "result": {
      const lines = prose(event.text.trimEnd(), width - 2, theme, event.isError ? "error" : "muted");
      const shown =
        whole || lines.length <= RESULT_LINES
          ? lines
          : [...lines.slice(0, RESULT_LINES), theme.fg("dim", `… ${lines.length - RESULT_LINES} more lines (enter)`)];
      return shown.map((line, index) => (index === 0 ? theme.fg("dim", "← ") : "  ") + line);
    }
    default:
      return ["", ...answerLines(event.text, width, theme)];
  }
}

function outcomeLines(child: ChildRecord, width: number, theme: Theme): string[] {
  const { kind = "ok", error, output = "", patchPath, changedFiles = [], denied = [] } = child;
  const answer = error ? prose(error, width, theme, "error") : answerLines(output, width, theme);
  const denials = denied.map(({ call, reason }) => `${call}: ${reason}`);
  return [
    ...(isSettled(child) ? section(`Outcome: ${kind}`, answer, theme) : []),
    ...textSection("Denied", denials, "warning", width, theme),
    ...(patchPath ? textSection("Patch", [[patchPath, ...changedFiles].join("\n")], "muted", width, theme) : []),
  ];
}

/** A child's record is replaced when it is read again from disk. */
export function currentChild({ run, child }: Row): ChildRecord | undefined {
  return child && (run.children.find(({ runId }) => runId === child.runId) ?? child);
}

export function childPage(fleet: Fleet, row: Row, { runId, label }: ChildRecord): Page {
  const transcript = new TranscriptReader(fleet.places, runId);
  const drawn: ReturnType<typeof memo>[] = [];
  const outcome = memo();
  const page: Page = {
    title: label,
    kind: "child",
    row,
    refresh: () => transcript.read(),
    lines(width, theme) {
      const child = currentChild(row) as ChildRecord;
      const cells = cellsOf({ run: row.run, child }, Date.now());
      const activity = isSettled(child) && child.error ? "" : cells.activity;
      const facts = [cells.state, activity, cells.model, cells.time, tokensText(child.usage), cells.cost, runId];
      const events = transcript.lines.flatMap((event, index) => {
        drawn[index] ??= memo();
        return drawn[index]([width, page.whole], () => eventLines(event, width, theme, page.whole === true));
      });
      const streaming = fleet.live(row.run.record.id)?.controls?.streaming(runId);
      const outcomeKey = [width, child.status, child.patchPath, child.denied?.length];
      return [
        ...factLines(facts, markOf(cells)[1], width, theme),
        ...(events.length > 0
          ? events
          : textSection("Prompt", [String(child.promptPreview ?? "")], "text", width, theme)),
        ...(streaming ? ["", ...prose(streaming.slice(-8000), width, theme, "text")] : []),
        ...outcome(outcomeKey, () => outcomeLines(child, width, theme)),
      ];
    },
  };
  return page;
}

export function runPage(row: Row): Page {
  const [source, logs, result] = [memo(), memo(), memo()];
  return {
    title: `${row.run.record.id} ${row.run.record.label}`,
    kind: "run",
    row,
    lines(width, theme) {
      const { record } = row.run;
      const cells = cellsOf({ run: row.run }, Date.now());
      const origin = [
        record.entry === "tool" ? "from the model" : "from the console",
        record.engine,
        record.resumedFrom && `resumes ${record.resumedFrom}`,
      ];
      // The activity says in words how a run went wrong.
      const state = ["failed", "aborted", "not ok"].includes(cells.state) ? "" : cells.state;
      const spent = [cells.time, tokensText(record.usage), cells.cost];
      const stages = record.stages.flatMap(({ id, kind, error }) => (error ? `${id}: ${kind}: ${error}` : []));
      return [
        ...factLines([state, ...cells.activity.split(" · "), ...spent], markOf(cells)[1], width, theme),
        ...factLines([dateOf(record), ...origin, fitLabel(record.file ?? record.cwd, width)], "dim", width, theme),
        ...result([width, record.status], () => [
          ...section("Result", record.result ? jsonLines(record.result, width, theme) : [], theme),
          ...section("Error", record.error ? prose(record.error, width, theme, "error") : [], theme),
        ]),
        ...textSection("Stages that are not ok", stages.slice(0, 50), "warning", width, theme),
        ...logs([width, record.logs.length, record.logs.at(-1)], () =>
          textSection("Log", record.logs, "muted", width, theme),
        ),
        ...source([width], () => section("Code", code(record.code, width), theme)),
      ];
    },
  };
}

export function timelinePage(row: Row): Page {
  const { run } = row;
  return {
    title: `Timeline of ${run.record.id}`,
    kind: "timeline",
    row,
    lines(width, theme) {
      const bars = barsOf(run, Date.now());
      const { queued: origin, end } = bars[0] as Bar;
      const labelWidth = Math.min(40, Math.floor(width * 0.35));
      const timeWidth = width >= 44 ? 7 : 0;
      const span = width - labelWidth - timeWidth - 3;
      const column = (time: number): number =>
        Math.max(0, Math.min(span, Math.round(((time - origin) / Math.max(1, end - origin)) * span)));
      const draw = (bar: Bar): string => {
        const start = Math.min(column(bar.start), span - (bar.status === "queued" ? 0 : 1));
        const from = Math.min(column(bar.queued), start);
        const work = bar.status === "queued" ? 0 : Math.max(1, column(bar.end) - start);
        const color =
          bar.kind !== "child" ? "muted" : bar.critical && bar.status === "completed" ? "accent" : MARKS[bar.status][1];
        const track =
          " ".repeat(from) +
          theme.fg("dim", "░".repeat(start - from)) +
          theme.fg(color, (bar.kind === "child" ? "█" : "━").repeat(work));
        const label = cell(bar.kind === "child" ? ` ${fitLabel(bar.label, labelWidth - 1)}` : bar.label, labelWidth);
        const time = theme.fg("muted", cell(formatDuration(bar.end - bar.start), timeWidth, true));
        return `${theme.fg("accent", bar.critical ? "◆" : " ")} ${bar.kind === "child" ? label : theme.bold(label)} ${track}${" ".repeat(Math.max(0, span - start - work))}${time}`;
      };
      const total = formatDuration(end - origin);
      const axis = `${" ".repeat(labelWidth + 3)}0${cell(total, span - 1, true)}`;
      return [
        ...prose("░ queued  █ working  ◆ critical path", width, theme, "dim"),
        theme.fg("dim", axis),
        ...bars.map((bar) => () => draw(bar)),
      ];
    },
  };
}

const DIFF_COLORS: Record<string, ThemeColor> = { "+": "toolDiffAdded", "-": "toolDiffRemoved", "@": "accent" };

export function patchPage(row: Row, path: string, patch: string): Page {
  const lines = patch
    .replace(/^GIT binary patch\n[\s\S]*?(?=^diff --git |(?![\s\S]))/gm, "(binary file)\n")
    .split("\n");
  const drawn = memo();
  // A long line is wrapped, not cut: the user is about to apply it.
  const draw = (width: number, theme: Theme): string[] =>
    lines.flatMap((line) => prose(line, width, theme, DIFF_COLORS[line.charAt(0)] ?? "toolDiffContext"));
  return { title: path, kind: "patch", row, lines: (width, theme) => drawn([width], () => draw(width, theme)) };
}
