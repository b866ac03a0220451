import type { Theme } from "@mariozechner/pi-coding-agent";
import { Box, type Component } from "@mariozechner/pi-tui";
import { component, flat } from "./lines.ts";
import { drawResult } from "./tool-row.ts";

/** One run's part of the message, without the words that tell the model whose message it is. */
const PART =
  /^\[(Background run (\w+) .*)\. This is the result of .*\]\n+([\s\S]*?)\n+\[End of the result of run \2\.\]$/gm;

/** The results of the model's background runs, laid out as those of the tool are. */
export function drawBackgroundResults(whole: string, expanded: boolean, theme: Theme): Component {
  const box = new Box(1, 1, (line) => theme.bg("customMessageBg", line));
  for (const [, title = "", , text] of whole.matchAll(PART)) {
    box.addChild(component(() => [theme.fg("accent", flat(title))]));
    box.addChild(drawResult({ content: [{ type: "text", text }] }, expanded, false, theme));
  }
  return box;
}
