import { visibleWidth } from "@mariozechner/pi-tui";
import { plural } from "../../base/text.ts";
import { activityOf, projectOf, type Row, totalUsage } from "../../fleet/tree.ts";
import { cachedShare, costText } from "../../snippet-api/usage-text.ts";

/** Enough for "2 denied, patch waiting". */
const DOING_WIDTH = 24;
/** A label gets this much, if it needs it, before any figure but the cost gets a column. */
const LABEL_WIDTH = 36;
export const DATE_WIDTH = 16;

export interface Column {
  key: "model" | "time" | "tokens" | "cached" | "cost";
  width: number;
}

/** How the list shares out the screen's width. */
export interface Layout {
  width: number;
  /** The columns at the right. */
  columns: Column[];
  /** What they leave for a row's mark, its label and its activity. */
  text: number;
  /** Where a child's activity starts; undefined if no child has one. */
  doingAt?: number;
  /** The width of a run's project, which comes with its date; 0 if neither is shown. */
  project: number;
  /** For the title: what is the same in every row, and the totals. */
  remarks: string[];
}

export function indentOf({ depth }: Row): number {
  return depth === 0 ? 4 : depth * 2 + 3;
}

function widest<T>(items: Iterable<T>, measure: (item: T) => number): number {
  let most = 0;
  for (const item of items) most = Math.max(most, measure(item));
  return most;
}

/** It goes by all rows and not by those in view, so that the columns stay where they are while one scrolls. */
export function layOut(rows: Row[], width: number, allRuns: boolean): Layout {
  const now = Date.now();
  const runs = rows.flatMap(({ depth, run }) => (depth === 0 ? [run.record] : []));
  const children = rows.flatMap(({ child }) => child ?? []);
  const models = [...new Set(children.map(({ model }) => model).filter(Boolean))];
  const total = totalUsage(runs);
  const share = cachedShare(total);

  const label = widest(rows, (row) => (row.child ? indentOf(row) + visibleWidth(row.child.label) : 0));
  const doing = children.some((child) => child.status === "queued" || activityOf(child, now) !== "") ? DOING_WIDTH : 0;
  const longestProject = widest(runs, (run) => Math.max(7, visibleWidth(projectOf(run))));
  const project = allRuns && width >= 60 ? Math.min(Math.floor(width / 6), longestProject) : 0;
  const needed = Math.max(
    Math.min(label, LABEL_WIDTH) + doing + 1,
    LABEL_WIDTH + (project && project + DATE_WIDTH + 10),
  );

  const cost: Column = { key: "cost", width: widest(runs, ({ usage }) => Math.max(7, costText(usage).length)) };
  const byWorth: (Column | false)[] = [
    { key: "time", width: 9 },
    models.length > 1 && { key: "model", width: Math.min(Math.floor(width / 6), widest(models, visibleWidth)) },
    share !== "" && { key: "cached", width: 6 },
    { key: "tokens", width: 6 },
  ];
  const columns = width - cost.width > 20 ? [cost] : [];
  let text = width - (columns.length > 0 ? cost.width + 1 : 0);
  for (const column of byWorth) {
    if (!column || text - column.width - 1 < needed) continue;
    columns.push(column);
    text -= column.width + 1;
  }
  const order = ["model", "time", "tokens", "cached", "cost"];
  columns.sort((a, b) => order.indexOf(a.key) - order.indexOf(b.key));

  const remarks = [
    allRuns && runs.length > 0 && `${costText(total)} in total for ${plural(runs.length, "run")}`,
    share && `${share} of input cached`,
    !allRuns && models.length === 1 && models[0],
  ].filter((remark): remark is string => Boolean(remark));
  const doingAt =
    doing > 0 && text >= 36
      ? Math.min(Math.max(label, 24) + 2, Math.max(text - doing, Math.floor(text / 2)))
      : undefined;
  return { width, columns, text, doingAt, project, remarks };
}
