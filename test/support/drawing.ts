// Draws our components with Pi's real themes, without a terminal.
import { stripVTControlCharacters } from "node:util";
import { initTheme } from "@mariozechner/pi-coding-agent";
import { visibleWidth } from "@mariozechner/pi-tui";
import { expect } from "vitest";
import { theme } from "../../node_modules/@mariozechner/pi-coding-agent/dist/modes/interactive/theme/theme.js";

export function useTheme(name) {
  initTheme(name);
  return theme;
}

/** The text on the screen. Fails for a line that is too wide, or that does more to the terminal than colour it. */
export function drawn(component, width = 80) {
  const lines = component.render(width);
  expect(lines.filter((line) => visibleWidth(line) > width)).toEqual([]);
  expect(lines.filter((line) => /\p{Cc}(?!\[[\d;]*m)/u.test(line))).toEqual([]);
  return lines.map((line) => stripVTControlCharacters(line).trimEnd()).join("\n");
}
