import { inSlices } from "../../base/files.ts";
import { formatDuration, oneLine } from "../../base/text.ts";
import { tokensText } from "../../snippet-api/usage-text.ts";
import type { Places } from "../../store/paths.ts";
import { isSettled, type RunRecord } from "../../store/records.ts";
import type { FleetRun } from "../fleet.ts";
import { type Bar, barsOf } from "../timeline.ts";
import { cellsOf, projectOf, type Row, rowsOf } from "../tree.ts";
import { childHtml, stateHtml } from "./child-html.ts";
import { type Content, type Html, html, type Markdown } from "./html.ts";
import { STYLE } from "./style.ts";
import { jsonHtml } from "./value-html.ts";

/** The page has no script and loads nothing. This has the browser hold it to that. */
const POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

/** A run that nobody named is labelled with the start of its code, which makes no title. */
function titleOf({ id, label, code, stages }: RunRecord): string {
  const isCode = oneLine(code, 80).startsWith(label.replace(/^= ?|…$/g, ""));
  return isCode ? (stages[0]?.workflowName ?? `Run ${id}`) : label;
}

function resultHtml(record: RunRecord, markdown: Markdown): Content {
  const stages = record.stages.filter(({ error }) => error);
  const nothing = isSettled(record) ? "The snippet gave no value." : "The run had not ended when this was written.";
  return [
    record.error && html`<pre class="failed">${record.error}</pre>`,
    record.result ? jsonHtml(record.result, markdown) : !record.error && html`<p class="dim">${nothing}</p>`,
    stages.map(({ id, kind, error }) => html`<p class="flawed">Stage ${id}: ${kind}: ${error}</p>`),
  ];
}

function timelineHtml(bars: Bar[]): Html {
  const { queued: origin, end } = bars[0] as Bar;
  const percent = (ms: number): string => ((100 * Math.max(0, ms)) / Math.max(1, end - origin)).toFixed(2);
  const lanes = bars.map((bar) => {
    const wait = html`<span class="wait" style="margin-left:${percent(bar.queued - origin)}%;width:${percent(bar.start - bar.queued)}%"></span>`;
    const work = html`<span class="work ${bar.kind === "child" ? bar.status : "dim"}" style="width:${percent(bar.end - bar.start)}%"></span>`;
    return html`<div class="lane ${bar.kind}"><span>${bar.label}${bar.critical && " ◆"}</span><span class="track">${wait}${work}</span><span class="figure">${formatDuration(bar.end - bar.start)}</span></div>\n`;
  });
  return html`<p class="dim">A pale bar is time in the queue. ◆ marks the children that the run had to wait for.</p>${lanes}`;
}

function costHtml(rows: Row[], now: number): Html {
  const figures = ["time", "tokens", "cached", "cost"] as const;
  const lines = rows.map((row) => {
    const cells = cellsOf(row, now);
    const name = row.child
      ? html`<a href="#${row.child.runId}">${cells.label}</a>`
      : row.stage
        ? cells.label
        : "The whole run";
    return html`<tr class="${row.child ? "child" : "stage"}"><td>${name}</td><td>${stateHtml(cells)}</td><td>${cells.model}</td>${figures.map((key) => html`<td class="figure">${cells[key]}</td>`)}</tr>\n`;
  });
  const titles = figures.map((key) => html`<th class="figure">${key}</th>`);
  return html`<div class="wide"><table id="cost"><tr><th></th><th>state</th><th>model</th>${titles}</tr>${lines}</table></div>`;
}

/** One HTML page that holds all that is known of a run, and needs no other file. */
export async function reportOf(places: Places, run: FleetRun, now: number, markdown: Markdown): Promise<string> {
  const { record } = run;
  const rows = rowsOf([run], "", () => true);
  const cells = cellsOf({ run }, now);
  const facts = [cells.activity, cells.time, tokensText(record.usage), cells.cost].filter(Boolean);
  const origin = [
    `Run ${record.id}`,
    projectOf(record),
    new Date(record.queuedAt).toUTCString(),
    record.resumedFrom && `resumes ${record.resumedFrom}`,
  ];
  // The summary is drawn before anything is awaited, so that its parts agree even while the run goes on.
  const summary = html`<h1>${titleOf(record)}</h1>
<p>${stateHtml(cells)} · ${facts.join(" · ")}<br><span class="dim">${origin.filter(Boolean).join(" · ")}</span></p>
<h2>Result</h2>${resultHtml(record, markdown)}
<h2>Timeline</h2>${timelineHtml(barsOf(run, now))}
<h2>Cost</h2>${costHtml(rows, now)}`;
  const children: Html[] = [];
  await inSlices(
    rows,
    async (row) => row.child && children.push(await childHtml(places, row.child, cellsOf(row, now), markdown)),
  );
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${titleOf(record)} · codemode</title>${STYLE}</head>
<body>${summary}
${children.length > 0 && html`<h2>Children</h2>${children}`}
${record.logs.length > 0 && html`<h2>Log</h2><pre>${record.logs.join("\n")}</pre>`}
<h2>Code</h2><pre>${record.code}</pre>
</body></html>
`.markup;
}
