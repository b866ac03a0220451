import { getMarkdownTheme, highlightCode, keyHint, type Theme, type ThemeColor } from "@mariozechner/pi-coding-agent";
import { type Component, Markdown, truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@mariozechner/pi-tui";
import { clipMiddle, inert, plural } from "../../base/text.ts";
import { isMarkdown } from "./is-markdown.ts";

/** More than this is read with a pager, not in a transcript. */
const MAX_SHOWN_BYTES = 128 * 1024;

/** A component whose lines always fit, and are drawn once for each width. */
export function component(draw: (width: number) => string[]): Component {
  let drawn: { width: number; lines: string[] } | undefined;
  return {
    render(width) {
      if (drawn?.width !== width)
        drawn = { width, lines: draw(width).map((line) => truncateToWidth(line, width, "…")) };
      return drawn.lines;
    },
    invalidate() {
      drawn = undefined;
    },
  };
}

/** Anyone's text on one line. */
export function flat(text: unknown): string {
  return inert(String(text ?? "")).replaceAll("\n", " ");
}

/** Anyone's text, wrapped and coloured. */
export function prose(text: string, width: number, theme: Theme, color: ThemeColor): string[] {
  return wrapTextWithAnsi(inert(clipMiddle(text, MAX_SHOWN_BYTES)), Math.max(2, width)).map((line) =>
    theme.fg(color, line),
  );
}

/** Draws `text`, or any part of it, as Markdown if the whole is Markdown, and otherwise as it is. */
export function writing(text: string, width: number, theme: Theme, color: ThemeColor): (part: string) => string[] {
  if (!isMarkdown(text)) return (part) => prose(part, width, theme, color);
  const style = { color: (words: string) => theme.fg(color, words) };
  return (part) =>
    new Markdown(inert(part), 0, 0, getMarkdownTheme(), style).render(Math.max(2, width)).map((line) => line.trimEnd());
}

/** Joins parts into lines, and breaks inside a part only if it is wider than a line. */
export function flow(parts: string[], separator: string, width: number): string[] {
  const lines: string[] = [];
  for (const part of parts) {
    const longer = `${lines.at(-1)}${separator}${part}`;
    if (lines.length > 0 && visibleWidth(longer) <= width) lines[lines.length - 1] = longer;
    else lines.push(...wrapTextWithAnsi(part, Math.max(2, width)));
  }
  return lines;
}

export function section(title: string, lines: string[], theme: Theme): string[] {
  return lines.length === 0 ? [] : ["", theme.fg("accent", theme.bold(title)), ...lines];
}

export function expandHint(more: string, theme: Theme): string {
  return `${theme.fg("muted", `… (${more},`)} ${keyHint("app.tools.expand", "to expand")}${theme.fg("muted", ")")}`;
}

export function code(text: string, width: number): string[] {
  const source = inert(clipMiddle(text, MAX_SHOWN_BYTES)).replace(/^\n+/, "").trimEnd();
  return highlightCode(source, "typescript").flatMap((line) => wrapTextWithAnsi(line, Math.max(2, width)));
}

/** All of a text, or its first lines and a hint. Only what is shown is drawn, since this runs for each streamed word. */
export function folded(
  text: string,
  most: number,
  expanded: boolean,
  theme: Theme,
  draw: (text: string) => string[],
): string[] {
  if (expanded) return draw(text);
  const lines = text.trim().split("\n");
  const start = lines.slice(0, most).join("\n");
  const drawn = draw(start.slice(0, most * 400));
  if (lines.length <= most && drawn.length <= most && start.length <= most * 400) return drawn;
  const more = lines.length > most ? plural(lines.length - most, "more line") : "more";
  return [...drawn.slice(0, most), expandHint(more, theme)];
}
