import { basename, dirname } from "node:path";
import type { ExtensionContext, Theme } from "@mariozechner/pi-coding-agent";
import { type Component, matchesKey, type TUI, truncateToWidth, wrapTextWithAnsi } from "@mariozechner/pi-tui";
import { inert } from "../../base/text.ts";
import type { NodeAnswer } from "../../ports.ts";
import { release } from "../release/chosen.ts";
import { customDialog } from "../views/custom-dialog.ts";
import { component, code as highlighted, prose } from "../views/lines.ts";

const CHOICES: [NodeAnswer, string][] = [
  ["no", "No"],
  ["once", "Yes, this once"],
  ["session", "Yes, for this session"],
];
/** The rows that Pi's footer, the line about cancelling and the question's own frame need. */
const OTHER_ROWS = 12;
/** The highlighter cuts longer code, and the user has to see all that they agree to. */
const HIGHLIGHTED_CHARS = 30_000;

function pager(question: string, code: string, tui: TUI, theme: Theme, done: (answer: NodeAnswer) => void): Component {
  const source = component((width) =>
    code.length < HIGHLIGHTED_CHARS ? highlighted(code, width) : wrapTextWithAnsi(inert(code), width),
  );
  let [top, room, chosen] = [0, 1, 0];
  return {
    invalidate() {},
    render(width) {
      const heading = prose(question, width, theme, "warning");
      const lines = source.render(width);
      room = Math.max(3, tui.terminal.rows - OTHER_ROWS - heading.length);
      top = Math.max(0, Math.min(top, lines.length - room));
      const rule = theme.fg("border", "─".repeat(width));
      const place = lines.length > room ? `↑↓ space scroll (lines ${top + 1}-${top + room} of ${lines.length})  ` : "";
      const choices = CHOICES.map(([, label], index) =>
        index === chosen ? theme.fg("accent", `→ ${label}`) : `  ${label}`,
      );
      const keys = theme.fg("dim", `${place}←→ choose  enter confirm  esc no`);
      return [rule, ...heading, "", ...lines.slice(top, top + room), "", choices.join("   "), keys, rule].map((line) =>
        truncateToWidth(line, width, "…"),
      );
    },
    handleInput(data) {
      // Pi 1.x keeps the page keys for scrolling its transcript, so Space turns a page too.
      const scroll = { up: -1, down: 1, space: room, pageUp: -room, pageDown: room } as const;
      for (const [key, step] of Object.entries(scroll)) if (matchesKey(data, key as keyof typeof scroll)) top += step;
      if (matchesKey(data, "left")) chosen = Math.max(0, chosen - 1);
      if (matchesKey(data, "right")) chosen = Math.min(CHOICES.length - 1, chosen + 1);
      if (matchesKey(data, "enter")) done(CHOICES[chosen]?.[0] ?? "no");
      if (matchesKey(data, "escape") || matchesKey(data, "ctrl+c")) done("no");
      tui.requestRender();
    },
  };
}

/** Shows the user a model's snippet, and asks whether it may run where their guards cannot see. */
export async function askForNode(
  ctx: ExtensionContext,
  code: string,
  guards: string[],
  signal: AbortSignal,
): Promise<NodeAnswer> {
  if (!ctx.hasUI) return "nobody";
  const names = guards.map((path) => basename(/^index\.\w+$/.test(basename(path)) ? dirname(path) : path));
  const question = `Run the model's snippet on Node? It can then do whatever you can, and these extensions will not see it: ${names.join(", ")}.`;
  if (release.modeOf(ctx) !== "tui") {
    const answer = await ctx.ui.select(
      `${question}\n\n${code}`,
      CHOICES.map(([, label]) => label),
    );
    return CHOICES.find(([, label]) => label === answer)?.[0] ?? "no";
  }
  return customDialog<NodeAnswer>(ctx, question, signal, "no", (tui, theme, done) =>
    pager(question, code, tui, theme, done),
  );
}
