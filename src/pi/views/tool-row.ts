import type { Theme } from "@mariozechner/pi-coding-agent";
import type { Component } from "@mariozechner/pi-tui";
import { parseStart, saysNotOk } from "../../fleet/values.ts";
import type { ToolParams } from "../description.ts";
import { code, component, expandHint, flat, folded, prose, section, writing } from "./lines.ts";
import { hasFailures, logLines, statusLines, type ToolDetails, wentToBackground } from "./status.ts";
import { jsonLines } from "./value.ts";

const CODE_LINES = 6;
const RESULT_LINES = 10;
const CLOSING_LINES = 4;

/** A session may also hold results of Pi's own codemode, and errors from before a run began. */
function ours(details: unknown): ToolDetails | undefined {
  return (details as Partial<ToolDetails> | undefined)?.counts ? (details as ToolDetails) : undefined;
}

export function isFailure(details: unknown): boolean {
  const status = ours(details)?.status;
  return status === "failed" || status === "aborted";
}

function sourceOf(params: ToolParams | undefined): string {
  return typeof params?.code === "string" ? params.code : "";
}

/** Once there is a result, that comes first, and `drawResult` shows the code under it. */
export function drawCall(
  params: ToolParams | undefined,
  expanded: boolean,
  theme: Theme,
  hasResult = false,
): Component {
  const about = [
    params?.label ?? params?.name,
    params?.args && String(params.args),
    params?.resume && `resume ${params.resume}`,
  ]
    .filter(Boolean)
    .map(flat)
    .join(" · ");
  const source = sourceOf(params);
  // Without a label, the code's first line says which call this is.
  const title = about || (hasResult ? flat(source.trimStart().slice(0, 400).split("\n")[0]) : "");
  return component((width) => [
    `${theme.fg("toolTitle", theme.bold("codemode"))} ${theme.fg("accent", title)}`,
    ...(source && !hasResult ? folded(source, CODE_LINES, expanded, theme, (text) => code(text, width)) : []),
  ]);
}

interface Piece {
  text: string;
  isJson: boolean;
}

/** The model's text has each value as one line of JSON. If that was too long, a mark has replaced its middle. */
function piecesOf(text: string): Piece[] {
  const pieces: Piece[] = [];
  const lines = text.split("\n");
  let isFenced = false;
  for (let index = 0; index < lines.length; index++) {
    const line = lines[index] as string;
    if (line.startsWith("```")) isFenced = !isFenced;
    const isCut = lines[index + 1]?.startsWith("[… cut") === true;
    const parsed = !isFenced && /^(\{"|\[)/.test(line) ? parseStart(line) : undefined;
    const isJson = parsed !== undefined && (parsed.isWhole || isCut);
    const last = pieces.at(-1);
    if (!isJson && last?.isJson === false) last.text += `\n${line}`;
    else pieces.push({ text: line, isJson });
    // What follows the mark starts anywhere in the value, and cannot be read.
    if (isJson && !parsed.isWhole) lines.splice(index + 2, 1);
  }
  return pieces;
}

/** Parts the snippet's output from our closing lines, which are the last paragraph. */
function splitClosing(text: string): { output: string; closing: string[] } {
  const start = text.lastIndexOf("\n\n");
  const last = text.slice(start + 2);
  if (start < 0 || !/^((Children|Models|Note): |Denied to |Stage ")/m.test(last)) return { output: text, closing: [] };
  return { output: text.slice(0, start), closing: last.split("\n") };
}

function outputLines(pieces: Piece[], expanded: boolean, isError: boolean, width: number, theme: Theme): string[] {
  const lines: string[] = [];
  for (const { text, isJson } of pieces) {
    const room = RESULT_LINES - lines.length;
    // One line over the limit is the hint of a piece that was folded.
    if (!expanded && room <= 0) return room < 0 ? lines : [...lines, expandHint("more", theme)];
    const draw = isError
      ? (part: string) => prose(part, width, theme, "error")
      : writing(text, width, theme, "toolOutput");
    const drawn = isJson
      ? jsonLines(text, width, theme, expanded ? undefined : room)
      : folded(text, room, expanded, theme, draw);
    for (const line of drawn) lines.push(line);
  }
  return lines;
}

/** `params` are given once the call has ended. */
export function drawResult(
  result: { content: { type: string; text?: string }[]; details?: unknown },
  expanded: boolean,
  isError: boolean,
  theme: Theme,
  params?: ToolParams,
): Component {
  const stored = ours(result.details);
  const { output, closing } = splitClosing(result.content.flatMap((block) => block.text ?? []).join("\n"));
  // What a run says as it goes to the background is for the model. The status line tells the user.
  const pieces = output === "" || (stored && wentToBackground(stored)) ? [] : piecesOf(output);
  // Older results do not have the field.
  const details = stored && {
    ...stored,
    notOk: stored.notOk ?? saysNotOk(pieces.findLast(({ isJson }) => isJson)?.text),
  };
  // The status line has the plain totals.
  const remarks = closing
    .filter((line) => expanded || !details || !/^(Children: \d+ succeeded,|Models: )/.test(line))
    .join("\n");
  const color = details && hasFailures(details) ? "warning" : "muted";
  const source = sourceOf(params);
  return component((width) => [
    "",
    ...outputLines(pieces, expanded, isError, width, theme),
    ...(remarks ? folded(remarks, CLOSING_LINES, expanded, theme, (part) => prose(part, width, theme, color)) : []),
    ...(details && (details.status === "running" || (expanded && !isError))
      ? logLines(details.logs, expanded, width, theme)
      : []),
    ...(details ? statusLines(details, width, theme) : []),
    ...(expanded && source ? section("Code", code(source, width), theme) : []),
  ]);
}
