import type { Theme } from "@mariozechner/pi-coding-agent";
import { Box, type Component } from "@mariozechner/pi-tui";
import type { Content } from "../../ports.ts";
import { component, flat } from "./lines.ts";
import type { ToolDetails } from "./status.ts";
import { drawResult, isFailure } from "./tool-row.ts";

/** A message that gives the model the results of its background runs. */
export interface BackgroundResults {
  content: Content[];
  details: {
    version: 1;
    runIds: string[];
    /** `blocks` is the slice of `content` that the tool would have returned. The rest is for the model alone. */
    runs: (ToolDetails & { label: string; blocks: [number, number] })[];
  };
}

/** Each result is laid out as those of the tool are. */
export function drawBackgroundResults(
  { content, details }: BackgroundResults,
  expanded: boolean,
  theme: Theme,
): Component {
  const box = new Box(1, 1, (line) => theme.bg("customMessageBg", line));
  for (const [index, run] of details.runs.entries()) {
    const title = `${theme.fg("toolTitle", theme.bold("Background result:"))} ${theme.fg("accent", flat(run.label))}`;
    box.addChild(component(() => (index > 0 ? ["", title] : [title])));
    box.addChild(drawResult({ content: content.slice(...run.blocks), details: run }, expanded, isFailure(run), theme));
  }
  return box;
}
