import type { Theme } from "@mariozechner/pi-coding-agent";
import { Box, type Component } from "@mariozechner/pi-tui";
import { fitLabel } from "./cells.ts";
import { code, component, flat, folded, prose, section, writing } from "./lines.ts";
import { hasFailures, logLines, statusLines, type ToolDetails } from "./status.ts";
import { jsonLines } from "./value.ts";

const CODE_LINES = 4;
const VALUE_LINES = 12;
const ONE_LINE_CHARS = 60;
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
  output: string;
  error?: string;
  summary: string[];
  neverStarted?: boolean;
}

/** A string as it is, and anything else as JSON, indented once it is long. */
export function valueText(json: string): string {
  if (json.startsWith('"')) return JSON.parse(json);
  return json.length <= ONE_LINE_CHARS || json.length > MAX_INDENTED_CHARS
    ? json
    : JSON.stringify(JSON.parse(json), null, 2);
}

function lead(mark: string, lines: string[], theme: Theme): string[] {
  return lines.map(
    (line, index) => (index === 0 ? theme.fg("accent", theme.bold(mark)) : " ".repeat(mark.length)) + line,
  );
}

function valueLines(
  { json, binding, error, output }: ConsoleEntry,
  expanded: boolean,
  width: number,
  theme: Theme,
): string[] {
  if (json === undefined) return error || output ? [] : [theme.fg("dim", "undefined")];
  const name = binding === undefined ? "" : `$${binding} `;
  const room = width - name.length;
  // A small value is shown as one would type it, unless it holds an escape such as \n.
  const isSmall = json.length <= ONE_LINE_CHARS && !/^".+"$|\\/.test(json);
  const lines = isSmall
    ? prose(json, room, theme, "toolOutput")
    : jsonLines(json, room, theme, expanded ? undefined : VALUE_LINES);
  return lead(name, lines, theme);
}

/** What was typed, then the result, and then how it came about. */
function blockLines(entry: ConsoleEntry, expanded: boolean, width: number, theme: Theme): string[] {
  const { typed, file, output, error, summary, logs } = entry;
  const text = (words: string, color: "error" | "muted" | "warning"): string[] =>
    words === "" ? [] : folded(words, VALUE_LINES, expanded, theme, (part) => prose(part, width, theme, color));
  const typedCode = typed.startsWith("=")
    ? code(typed.slice(1, expanded ? undefined : CODE_LINES * 400), width - 2)
    : undefined;
  const isCut = typedCode === undefined || typedCode.length > CODE_LINES;
  const heading = typedCode
    ? lead("= ", [...typedCode.slice(0, CODE_LINES), ...(isCut ? [theme.fg("muted", "…")] : [])], theme)
    : [theme.fg("accent", theme.bold(flat(typed))), ...(file ? [theme.fg("dim", fitLabel(file, width))] : [])];
  return [
    ...heading,
    ...valueLines(entry, expanded, width, theme),
    ...text(error ?? "", "error"),
    ...text(output, "muted"),
    ...text(summary.join("\n"), hasFailures(entry) ? "warning" : "muted"),
    ...logLines(logs, expanded, width, theme),
    ...statusLines(entry, width, theme),
    // A saved snippet's code would push its result off the screen, and its file is named above.
    ...(expanded && isCut && !file ? section("Code", code(entry.code, width), theme) : []),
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
export function drawMessage(text: string, expanded: boolean, theme: Theme): Component {
  const box = new Box(1, 1, (line) => theme.bg("customMessageBg", line));
  box.addChild(
    component((width) => folded(text, VALUE_LINES, expanded, theme, writing(text, width, theme, "customMessageText"))),
  );
  return box;
}
