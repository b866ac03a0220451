// Captures the fleet view from a real Pi in tmux, for the README. The model is scripted.
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import xterm from "@xterm/headless";
import { NEVER } from "../test/support/model.ts";
import { startTerminal } from "../test/support/terminal.ts";
import { createWorld, ROOT } from "../test/support/world.ts";

const [COLUMNS, ROWS, CELL, LINE] = [100, 24, 8.4, 19];

async function toSvg(ansi: string): Promise<string> {
  const screen = new xterm.Terminal({ cols: COLUMNS, rows: ROWS, convertEol: true, allowProposedApi: true });
  await new Promise<void>((done) => screen.write(ansi.trimEnd(), done));
  const hex = (color: number): string => `#${color.toString(16).padStart(6, "0")}`;
  const parts: string[] = [];
  for (let row = 0; row < ROWS; row++) {
    const line = screen.buffer.active.getLine(row);
    const y = 12 + row * LINE;
    if (line.getCell(0).isBgRGB())
      parts.push(
        `<rect x="12" y="${y}" width="${COLUMNS * CELL}" height="${LINE}" fill="${hex(line.getCell(0).getBgColor())}"/>`,
      );
    for (const { 0: word, index } of line.translateToString().matchAll(/\S+/g)) {
      const cell = line.getCell(index);
      const style = `fill="${cell.isFgRGB() ? hex(cell.getFgColor()) : "#ddd"}"${cell.isBold() ? ' font-weight="bold"' : ""}`;
      const text = word.replace(/[&<>]/g, (char) => `&#${char.charCodeAt(0)};`);
      parts.push(`<text x="${(12 + index * CELL).toFixed(1)}" y="${y + 14}" ${style}>${text}</text>`);
    }
  }
  const size = `width="${Math.ceil(COLUMNS * CELL) + 24}" height="${ROWS * LINE + 24}"`;
  const font = 'font-family="DejaVu Sans Mono, Menlo, monospace" font-size="14"';
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} ${font}>\n<title>The fleet view</title>\n<rect ${size} rx="8" fill="#18181e"/>\n${parts.join("\n")}\n</svg>\n`;
}

const files = readdirSync(join(ROOT, "src/children")).slice(0, 13);
const audit = (list: string[]): string => `await runWorkflow({ name: "audit", stages: [
  { id: "files", foreach: ${JSON.stringify(list)}, prompt: "Audit", cwd: "src/children", cache: true, outputSchema: z.object({ bugs: z.int() }) },
  { id: "report", prompt: "Report" }] })`;
const call = (list: string[]): string =>
  `CALL ${JSON.stringify([{ name: "codemode", args: { code: audit(list), label: "Audit" } }])}`;

const world = await createWorld();
try {
  world.cwd = ROOT;
  world.settings({ theme: "dark" });
  world.model.child = ({ prompt, turn }) => {
    const path = prompt.split("\n").at(-1);
    const n = files.indexOf(path);
    const usage = { input: 900 + n * 310 + turn * 1700, output: 60 };
    if (n < 0) return "Reported.";
    if (turn === 0) return { usage, delayMs: 200 + ((n * 370) % 900), calls: [{ name: "read", args: { path } }] };
    return n > 6 ? NEVER : { usage, delayMs: 600, answer: { bugs: n === 4 ? "a few" : 0 } };
  };
  const terminal = await startTerminal(world, [], { columns: COLUMNS, rows: ROWS });
  await terminal.ask(call(files.slice(0, 2)), /✓ 3 children done[\s\S]*done\s+─/);
  await terminal.ask(call(files), "6 running · 0 queued · 6 done");
  await terminal.press(["M-a"], "Fleet");
  await sleep(1500);
  writeFileSync(join(ROOT, "docs/fleet.svg"), await toSvg(terminal.screen("-e")));
} finally {
  await world.close();
}
