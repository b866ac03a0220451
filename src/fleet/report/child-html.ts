import { readFile } from "node:fs/promises";
import { messageOf } from "../../base/errors.ts";
import type { Places } from "../../store/paths.ts";
import type { ChildRecord, TranscriptEvent } from "../../store/records.ts";
import { TranscriptReader } from "../../store/transcripts.ts";
import type { Cells } from "../tree.ts";
import { isJsonAnswer } from "../values.ts";
import { type Content, type Html, html, type Markdown } from "./html.ts";
import { jsonHtml, valueHtml } from "./value-html.ts";

const TITLES: Record<string, string> = {
  prompt: "Prompt",
  text: "The child says",
  steer: "The user's message",
  rejected: "Answer rejected",
  retry: "Request failed",
};
const DIFF_CLASSES: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };

export function stateHtml({ status, flawed, state }: Cells): Html {
  return html`<span class="${flawed ? "flawed" : status}">${flawed && state === "done" ? "done, with failures" : state}</span>`;
}

function titled(title: string, text: Content, kind = ""): Html {
  return html`<h3>${title}</h3><pre class="${kind}">${text}</pre>`;
}

function eventHtml(event: TranscriptEvent): Html {
  if (event.type === "call") return titled(`Calls ${event.tool}`, event.text);
  if (event.type === "result") return titled(`Result of ${event.tool}`, event.text, event.isError ? "failed" : "");
  return titled(TITLES[event.type] ?? event.type, event.text);
}

function outcomeHtml({ error, kind, output }: ChildRecord, markdown: Markdown): Content {
  if (error) return titled(`Outcome: ${kind ?? "failed"}`, error, "failed");
  if (output === undefined) return undefined;
  return html`<h3>Answer</h3>${(isJsonAnswer(output) ? jsonHtml : valueHtml)(output, markdown)}`;
}

async function patchHtml(path: string): Promise<Html> {
  try {
    const lines = (await readFile(path, "utf8")).split(/(?<=\n)/);
    const colour = (line: string): Content => {
      const kind = DIFF_CLASSES[line.charAt(0)];
      return kind ? html`<span class="${kind}">${line}</span>` : line;
    };
    return titled("Patch", lines.map(colour));
  } catch (error) {
    return titled("Patch", `It could not be read: ${messageOf(error)}`, "failed");
  }
}

/** A child's answer, transcript and patch, folded under one line. */
export async function childHtml(places: Places, child: ChildRecord, cells: Cells, markdown: Markdown): Promise<Html> {
  const transcript = new TranscriptReader(places, child.runId);
  await transcript.read();
  const events =
    transcript.lines.length > 0 ? transcript.lines.map(eventHtml) : titled("Start of the prompt", child.promptPreview);
  const denied = child.denied?.map(({ call, reason }) => titled("Denied", `${call}: ${reason}`, "flawed"));
  const facts = [child.runId, cells.model, cells.time, cells.cost].filter(Boolean).join(" · ");
  // A link to something inside a folded element opens it, and a link to the element itself does not.
  return html`<details><summary>${stateHtml(cells)} ${child.label} <span class="dim">${cells.activity.slice(0, 100)}</span></summary>
<p class="dim" id="${child.runId}">${facts}</p>${outcomeHtml(child, markdown)}${denied}${child.patchPath && (await patchHtml(child.patchPath))}${events}</details>\n`;
}
