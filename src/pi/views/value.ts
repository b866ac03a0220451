import type { Theme } from "@mariozechner/pi-coding-agent";
import { visibleWidth } from "@mariozechner/pi-tui";
import { isRecord } from "../../base/objects.ts";
import { inlineText, parseStart, tableOf, type ValueTable } from "../../fleet/values.ts";
import { expandHint, flat, folded, prose, writing } from "./lines.ts";

/** More than this is read with a pager, not in a transcript. */
const MAX_LINES = 2000;
/** A table's longest column may wrap, as long as it keeps this much room. */
const MIN_WRAPPED = 30;
/** Nesting stops where less room than this is left. */
const MIN_WIDTH = 12;
const GAP = "  ";

function* indented(first: string, rest: string, lines: Iterable<string>): Generator<string> {
  let lead = first;
  for (const line of lines) {
    yield lead + line;
    lead = rest;
  }
}

/** Undefined if the table does not fit. */
function columnWidths({ columns, rows }: ValueTable, width: number): number[] | undefined {
  const widths = columns.map(({ name }, index) =>
    rows.reduce(
      (most, row) => Math.max(most, visibleWidth(flat(row[index]?.slice(0, width * 2)))),
      visibleWidth(flat(name)),
    ),
  );
  const over = widths.reduce((sum, each) => sum + each + GAP.length, -GAP.length) - width;
  if (over <= 0) return widths;
  const widest = Math.max(...widths);
  return widest - over >= MIN_WRAPPED ? widths.with(widths.indexOf(widest), widest - over) : undefined;
}

function* tableLines({ columns, rows }: ValueTable, widths: number[], theme: Theme): Generator<string> {
  const padded = (text: string, index: number): string => {
    const padding = " ".repeat(Math.max(0, (widths[index] ?? 0) - visibleWidth(text)));
    return columns[index]?.isNumeric ? padding + text : text + padding;
  };
  const line = (cells: string[]): string => cells.map(padded).join(GAP).trimEnd();
  yield line(columns.map(({ name }) => theme.fg("accent", flat(name))));
  for (const row of rows) {
    const cells = row.map((text, index) => prose(text, widths[index] ?? 0, theme, "toolOutput"));
    const height = Math.max(...cells.map(({ length }) => length));
    for (let at = 0; at < height; at++) yield line(cells.map((lines) => lines[at] ?? ""));
  }
}

function* listLines(items: unknown[], width: number, theme: Theme): Generator<string> {
  const table = tableOf(items.slice(0, MAX_LINES));
  const widths = table && columnWidths(table, width);
  if (table && widths) return yield* tableLines(table, widths, theme);
  for (const [index, item] of items.entries()) {
    if (index > 0 && isRecord(item)) yield "";
    yield* indented(theme.fg("accent", "• "), "  ", valueLines(item, width - 2, theme));
  }
}

function* fieldLines(fields: object, width: number, theme: Theme): Generator<string> {
  for (const [key, value] of Object.entries(fields)) {
    const name = prose(`${key}:`, width, theme, "accent");
    const text = inlineText(value);
    const room = width - visibleWidth(name[0] ?? "") - 1;
    if (text !== undefined && name.length === 1 && (room >= width * 0.75 || visibleWidth(flat(text)) <= room)) {
      const lines = key === "ok" && value === false ? [theme.fg("warning", text)] : valueLines(value, room, theme);
      yield* indented(`${name[0]} `, " ".repeat(width - room), lines);
    } else {
      yield* name;
      yield* indented("  ", "  ", valueLines(value, width - 2, theme));
    }
  }
}

/** Lines are made as they are taken, so a large value costs only what is shown of it. */
function valueLines(value: unknown, width: number, theme: Theme): Iterable<string> {
  if (typeof value === "string") return writing(value, width, theme, "toolOutput")(value.trimEnd() || '""');
  const text = inlineText(value);
  if (text !== undefined || width < MIN_WIDTH) return prose(text ?? JSON.stringify(value), width, theme, "toolOutput");
  return Array.isArray(value) ? listLines(value, width, theme) : fieldLines(value as object, width, theme);
}

/**
 * A value for people: text as Markdown, an object as its fields, and like objects as a table, or as sections if no
 * table fits. With `most`, it is folded to that many lines.
 */
export function jsonLines(json: string, width: number, theme: Theme, most?: number): string[] {
  const { value, isWhole } = parseStart(json) ?? { value: json, isWhole: true };
  const cut = theme.fg("muted", "… (the rest is too long to show)");
  if (typeof value === "string" && most !== undefined)
    return folded(value.trim() || json, most, false, theme, writing(value, width, theme, "toolOutput"));
  const lines: string[] = [];
  for (const line of valueLines(value, width, theme)) {
    if (lines.length === (most ?? MAX_LINES)) return [...lines, most === undefined ? cut : expandHint("more", theme)];
    lines.push(line);
  }
  return isWhole ? lines : [...lines, cut];
}
