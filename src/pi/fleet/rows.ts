import type { Theme, ThemeColor } from "@mariozechner/pi-coding-agent";
import { visibleWidth } from "@mariozechner/pi-tui";
import { type Cells, cellsOf, dateOf, projectOf, type Row } from "../../fleet/tree.ts";
import type { Status } from "../../store/records.ts";
import { cell, fitLabel } from "../views/cells.ts";
import { flat, flow } from "../views/lines.ts";
import { DATE_WIDTH, indentOf, type Layout } from "./layout.ts";

export const MARKS: Record<Status, [string, ThemeColor]> = {
  queued: ["○", "dim"],
  running: ["●", "accent"],
  completed: ["✓", "success"],
  failed: ["✗", "error"],
  aborted: ["⊘", "warning"],
};

export function markOf({ status, flawed, asking }: Cells): [string, ThemeColor] {
  if (asking) return ["?", "warning"];
  return flawed ? ["!", "warning"] : MARKS[status];
}

function tintOf({ status, urgent, flawed }: Cells): ThemeColor {
  return status === "failed" ? "error" : urgent || flawed ? "warning" : "muted";
}

/** Draws the rows of the list for one frame. */
export class Table {
  readonly layout: Layout;
  readonly #theme: Theme;
  readonly #now = Date.now();

  constructor(layout: Layout, theme: Theme) {
    this.layout = layout;
    this.#theme = theme;
  }

  header(): string {
    const { text, doingAt, project, columns } = this.layout;
    const titles = project > 0 ? this.#origin("project", "date") : doingAt ? cell("doing", text - doingAt) : "";
    const rest = columns.map(({ key, width }) => cell(key, width, key !== "model"));
    return this.#theme.fg("dim", [cell(titles, text, true), ...rest].join(" "));
  }

  /** One line, apart from a run whose activity needs a line of its own. */
  lines(row: Row, selected: boolean, isOpen: boolean): string[] {
    const theme = this.#theme;
    const { text, columns, project, width } = this.layout;
    const cells = cellsOf(row, this.#now);
    const [mark, color] = markOf(cells);
    const indent = indentOf(row);
    const fold = row.depth > 0 ? "" : isOpen ? "▾" : "▸";
    const lead = theme.fg("accent", `${selected ? "›" : " "}${fold}`.padEnd(indent - 2)) + theme.fg(color, mark);
    const origin =
      row.depth === 0 && project > 0 ? this.#origin(projectOf(row.run.record), dateOf(row.run.record)) : "";
    const room = text - indent - visibleWidth(origin);

    const labelWidth = this.#labelWidth(row, cells, room);
    const label = cell(fitLabel(cells.label, labelWidth === room ? room : labelWidth - 1), labelWidth);
    const words =
      (row.child ? label : theme.bold(label)) + theme.fg(tintOf(cells), cell(cells.activity, room - labelWidth));
    const figures = columns.map(({ key, width: own }) =>
      key === "model" ? cell(fitLabel(cells.model, own), own) : cell(cells[key], own, true),
    );
    const lines = [`${lead} ${words}${theme.fg("muted", [origin, ...figures].join(" "))}`];
    if (row.depth === 0 && labelWidth === room && cells.activity && (isOpen || cells.urgent)) {
      const below = flow(cells.activity.split(" · "), " · ", width - indent).slice(0, 2);
      lines.push(...below.map((line) => " ".repeat(indent) + theme.fg(tintOf(cells), cell(line, width - indent))));
    }
    return selected ? lines.map((line) => theme.bg("selectedBg", line)) : lines;
  }

  #origin(project: string, date: string): string {
    return ` ${cell(project, this.layout.project)} ${cell(date, DATE_WIDTH)}`;
  }

  /** The label has all of the room, unless the row's activity goes beside it. */
  #labelWidth(row: Row, { label, activity }: Cells, room: number): number {
    if (activity === "") return room;
    const column = this.layout.doingAt === undefined ? undefined : this.layout.doingAt - indentOf(row);
    if (row.child) return column ?? room;
    const [own, spare] = [visibleWidth(flat(label)) + 2, room - visibleWidth(flat(activity))];
    if (own <= spare) return Math.min(spare, Math.max(own, column ?? 0));
    return row.depth === 0 ? room : Math.min(own, Math.max(spare, Math.floor(room / 2)), room);
  }
}
