import { visibleWidth } from "@mariozechner/pi-tui";
import { plural } from "../../base/text.ts";
import { cellsOf, dateOf, projectOf, type Row, totalUsage } from "../../fleet/tree.ts";
import { costText } from "../../snippet-api/usage-text.ts";
import { cell, fitLabel } from "../views/cells.ts";
import { flat } from "../views/lines.ts";

const MAX_CELL = 60;
const FIGURES = ["TIME", "TOKENS", "CACHED", "COST"];

/** The fleet for print and RPC mode. */
export function plainTable(rows: Row[], allRuns: boolean): string {
  const now = Date.now();
  const titles = ["ID", "STATE", "LABEL", ...(allRuns ? ["PROJECT", "DATE"] : []), "MODEL", "DOING", ...FIGURES];
  const table = rows.map((row) => {
    const { record } = row.run;
    const { state, label, model, activity, time, tokens, cached, cost } = cellsOf(row, now);
    const name = "  ".repeat(row.depth) + fitLabel(row.depth === 0 ? record.label : label, MAX_CELL - 2 * row.depth);
    const origin = row.depth === 0 ? [projectOf(record), dateOf(record)] : ["", ""];
    const id = row.stage ? "" : row.key;
    return [id, state, name, ...(allRuns ? origin : []), model, activity, time, tokens, cached, cost].map(flat);
  });
  const widths = titles.map((title, index) =>
    table.reduce((most, row) => Math.min(MAX_CELL, Math.max(most, visibleWidth(row[index] ?? ""))), title.length),
  );
  const lines = [titles, ...table].map((row) =>
    row.map((text, index) => cell(text, widths[index] ?? 0, index >= titles.length - FIGURES.length)).join("  "),
  );
  const runs = rows.flatMap(({ depth, run }) => (depth === 0 ? [run.record] : []));
  if (allRuns) lines.push(`${plural(runs.length, "run")}, ${costText(totalUsage(runs))} in total.`);
  return lines.join("\n");
}
