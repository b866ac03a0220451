import * as tui from "@mariozechner/pi-tui";
import { inert } from "../../base/text.ts";
import { Html } from "../../fleet/report/html.ts";
import { isMarkdown } from "../views/is-markdown.ts";

/** With these rules off, HTML, links and images stay text as they were written, so a page still loads and runs nothing. */
const NOT_PARSED = ["html", "tag", "def", "link", "reflink", "autolink", "url"];

/** Renders with the parser that Pi ships. Undefined if the text is no Markdown, and on Pi 0.73, which does not export it. */
export function markdownHtml(text: string): Html | undefined {
  if (!tui.Marked || !isMarkdown(text)) return undefined;
  const tokenizer = Object.fromEntries(NOT_PARSED.map((rule) => [rule, () => undefined]));
  return new Html(new tui.Marked({ tokenizer, breaks: true }).parse(inert(text), { async: false }));
}
