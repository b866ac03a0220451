import type { Theme } from "@mariozechner/pi-coding-agent";
import { Box, type Component } from "@mariozechner/pi-tui";
import { textOf } from "../../ports.ts";
import { code, component, flat, folded, prose } from "./lines.ts";
import { hasFailures, logLines, statusLines, type ToolDetails } from "./tool-row.ts";

const CODE_LINES = 4;
const VALUE_LINES = 12;
/** Indenting more than this would stall the screen, and only a part is shown anyway. */
const MAX_INDENTED_CHARS = 1 << 20;

/** The data of a `codemode-console` entry. It holds the whole value, so it needs no other file. */
export interface ConsoleEntry extends ToolDetails {
  /** What the user typed. */
  typed: string;
  /** What ran, with a snippet's arguments filled in. */
  code: string;
  file?: string;
  /** The JSON form of the value. */
  json?: string;
  /** The value is `$N`. */
  binding?: number;
  /** The value is an object with `ok: false`. */
  notOk?: boolean;
  output: string;
  error?: string;
  summary: string[];
  neverStarted?: boolean;
}

/** A string as it is, and anything else as JSON, indented once it is long. */
export function valueText(json: string): string {
  if (json.startsWith('"')) return JSON.parse(json);
  return json.length <= 60 || json.length > MAX_INDENTED_CHARS ? json : JSON.stringify(JSON.parse(json), null, 2);
}

function blockLines(entry: ConsoleEntry, expanded: boolean, width: number, theme: Theme): string[] {
  const { typed, file, json, binding, output, error, summary, logs } = entry;
  const text = (
    words: string,
    color: "toolOutput" | "error" | "muted" | "warning",
    most: number,
    indent = 0,
  ): string[] =>
    words === "" ? [] : folded(words, most, expanded, theme, (part) => prose(part, width - indent, theme, color));
  const lead = (mark: string, lines: string[]): string[] =>
    lines.map((line, index) => (index === 0 ? theme.fg("accent", theme.bold(mark)) : " ".repeat(mark.length)) + line);

  const isTyped = typed.startsWith("=");
  const heading = isTyped
    ? lead(
        "= ",
        folded(typed.slice(1), CODE_LINES, expanded, theme, (part) => code(part, width - 2)),
      )
    : [
        theme.fg("accent", theme.bold(flat(typed))),
        ...(file ? prose(file, width, theme, "dim") : []),
        ...(expanded ? code(entry.code, width) : []),
      ];
  const name = binding === undefined ? "" : `$${binding} `;
  const value =
    json === undefined
      ? error || output
        ? []
        : [theme.fg("dim", "undefined")]
      : lead(name, text(valueText(json) || '""', "toolOutput", VALUE_LINES, name.length));
  const clean = !hasFailures(entry);
  return [
    ...heading,
    ...logLines(logs, expanded, width, theme),
    ...text(output, "muted", VALUE_LINES),
    ...value,
    ...text(error ?? "", "error", VALUE_LINES),
    ...text(summary.join("\n"), clean ? "muted" : "warning", VALUE_LINES),
    ...statusLines(entry, width, theme, entry.notOk),
  ];
}

export function drawConsoleBlock(data: unknown, expanded: boolean, theme: Theme): Component | undefined {
  const entry = data as ConsoleEntry | undefined;
  if (typeof entry?.typed !== "string") return undefined;
  const flawed = entry.notOk || hasFailures(entry);
  const background = entry.status !== "completed" ? "toolErrorBg" : flawed ? "toolPendingBg" : "toolSuccessBg";
  const box = new Box(1, 1, (text) => theme.bg(background, text));
  box.addChild(component((width) => blockLines(entry, expanded, width, theme)));
  return box;
}

/** A message of ours to the model. It holds children's words, which Pi's own renderer would print raw. */
export function drawMessage(
  content: string | { type: string; text?: string }[],
  expanded: boolean,
  theme: Theme,
): Component {
  const text = typeof content === "string" ? content : textOf(content);
  const box = new Box(1, 1, (line) => theme.bg("customMessageBg", line));
  box.addChild(
    component((width) =>
      folded(text, VALUE_LINES, expanded, theme, (part) => prose(part, width, theme, "customMessageText")),
    ),
  );
  return box;
}
