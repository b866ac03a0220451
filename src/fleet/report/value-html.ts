import { inlineText, parseStart, tableOf } from "../values.ts";
import { type Html, html, type Markdown } from "./html.ts";

const MAX_DEPTH = 12;

function listHtml(items: unknown[], markdown: Markdown, depth: number): Html {
  const table = tableOf(items);
  if (!table) return html`<ol>${items.map((item) => html`<li>${valueHtml(item, markdown, depth + 1)}</li>`)}</ol>`;
  const align = table.columns.map(({ isNumeric }) => (isNumeric ? "figure" : ""));
  const head = table.columns.map(({ name }, index) => html`<th class="${align[index]}">${name}</th>`);
  const rows = table.rows.map(
    (row) => html`<tr>${row.map((text, index) => html`<td class="${align[index]}">${text}</td>`)}</tr>`,
  );
  return html`<div class="wide"><table><tr>${head}</tr>${rows}</table></div>`;
}

export function valueHtml(value: unknown, markdown: Markdown, depth = 0): Html {
  const rendered = typeof value === "string" && markdown(value);
  if (rendered) return html`<div class="markdown">${rendered}</div>`;
  const text = inlineText(value);
  if (text !== undefined) return html`<span class="text">${text}</span>`;
  if (typeof value === "string") return html`<pre>${value}</pre>`;
  if (depth > MAX_DEPTH) return html`<pre>${JSON.stringify(value)}</pre>`;
  if (Array.isArray(value)) return listHtml(value, markdown, depth);
  const fields = Object.entries(value as object);
  return html`<dl>${fields.map(([key, each]) => html`<dt>${key}</dt><dd>${valueHtml(each, markdown, depth + 1)}</dd>`)}</dl>`;
}

/** A stored value as fields, tables and text. */
export function jsonHtml(json: string, markdown: Markdown): Html {
  const parsed = parseStart(json);
  if (!parsed) return html`<pre>${json}</pre>`;
  const cut =
    !parsed.isWhole && html`<p class="flawed">The value was too long for the run's record. This is its start.</p>`;
  return html`${valueHtml(parsed.value, markdown)}${cut}`;
}
