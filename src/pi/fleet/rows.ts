import type { Theme, ThemeColor } from "@mariozechner/pi-coding-agent";
import { truncateToWidth, visibleWidth } from "@mariozechner/pi-tui";
import { type Cells, cellsOf, type Row } from "../../fleet/tree.ts";
import type { Status } from "../../store/records.ts";
import { flat } from "../views/lines.ts";

export const MARKS: Record<Status, [string, ThemeColor]> = {
  queued: ["○", "dim"],
  running: ["●", "accent"],
  completed: ["✓", "success"],
  failed: ["✗", "error"],
  aborted: ["⊘", "warning"],
};

/** Exactly `width` columns of anyone's text. */
export function cell(text: string, width: number, right = false): string {
  // Pi's cut ends with a reset, which would end the row's colours too.
  const cut = truncateToWidth(flat(text.slice(0, width * 8)), Math.max(0, width), "…").replaceAll("\u001b[0m", "");
  const padding = " ".repeat(Math.max(0, width - visibleWidth(cut)));
  return right ? padding + cut : cut + padding;
}

interface Column {
  key: Exclude<keyof Cells, "status" | "flawed" | "label">;
  title: string;
  width(total: number): number;
  /** Narrower screens go without it. */
  from: number;
  right?: boolean;
}

const COLUMNS: Column[] = [
  { key: "model", title: "model", width: (total) => Math.min(30, Math.floor(total * 0.17)), from: 76 },
  { key: "state", title: "state", width: () => 7, from: 96 },
  { key: "activity", title: "doing", width: (total) => Math.floor(total * 0.27), from: 44 },
  { key: "time", title: "time", width: () => 9, from: 56, right: true },
  { key: "tokens", title: "tokens", width: () => 6, from: 66, right: true },
  { key: "cost", title: "cost", width: () => 7, from: 30, right: true },
];

/** A run or a stage has no model, and its label takes that room. */
function layout(width: number, hasModel = true): { columns: Column[]; labelWidth: number } {
  const columns = COLUMNS.filter(({ key, from }) => width >= from && (hasModel || key !== "model"));
  return { columns, labelWidth: width - columns.reduce((sum, column) => sum + column.width(width) + 1, 0) };
}

export function headerLine(width: number, theme: Theme): string {
  const { columns, labelWidth } = layout(width);
  return theme.fg(
    "dim",
    [cell("", labelWidth), ...columns.map((column) => cell(column.title, column.width(width), column.right))].join(" "),
  );
}

/** `fold` is the arrow of a run's row. */
export function rowLine(row: Row, width: number, theme: Theme, selected: boolean, fold: string): string {
  const cells = cellsOf(row, Date.now());
  const [mark, color] = cells.flawed ? (["!", "warning"] as const) : MARKS[cells.status];
  const { columns, labelWidth } = layout(width, row.child !== undefined);
  const indent = `${selected ? "›" : " "}${row.depth === 0 ? fold : " ".repeat(row.depth * 2)}`;
  const label = cell(cells.label, labelWidth - indent.length - 2);
  const tint = ({ key }: Column): ThemeColor => {
    if (key === "state" || (key === "activity" && cells.status === "failed")) return color;
    return key === "activity" && row.child?.waiting ? "warning" : "muted";
  };
  const rest = columns.map((column) =>
    theme.fg(tint(column), cell(cells[column.key], column.width(width), column.right)),
  );
  const line = [
    theme.fg("accent", indent) + theme.fg(color, mark),
    row.child ? label : theme.bold(label),
    ...rest,
  ].join(" ");
  return selected ? theme.bg("selectedBg", line) : line;
}

/** For print and RPC mode. */
export function plainTable(rows: Row[]): string {
  const table = [
    ["ID", "STATE", "LABEL", "MODEL", "DOING", "TIME", "TOKENS", "COST"],
    ...rows.map((row) => {
      const { state, label, model, activity, time, tokens, cost } = cellsOf(row, Date.now());
      const name = row.depth === 0 ? row.run.record.label : "  ".repeat(row.depth) + label;
      return [row.stage ? "" : row.key, state, name, model, activity, time, tokens, cost].map(flat);
    }),
  ];
  const widths = (table[0] ?? []).map((_, index) =>
    table.reduce((most, row) => Math.min(50, Math.max(most, visibleWidth(row[index] ?? ""))), 0),
  );
  return table.map((row) => row.map((text, index) => cell(text, widths[index] ?? 0, index > 4)).join("  ")).join("\n");
}
