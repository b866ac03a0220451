import { LIMITS } from "../config/limits.ts";
import type { OutputItem } from "../engine/protocol.ts";
import { tell } from "./host-calls.ts";
import { show } from "./json-form.ts";

/** The first bytes of each format, in base64. A provider rejects a whole request over one mislabelled image. */
const IMAGE_STARTS: Record<string, RegExp> = {
  "image/png": /^iVBORw0KGg/,
  "image/jpeg": /^\/9j\/[^9]/,
  "image/gif": /^R0lGOD(dh|lh)/,
  "image/webp": /^UklG.{8}RUJQ/,
};

let printed = false;

export function resetOutput(): void {
  printed = false;
}

export function hasPrinted(): boolean {
  return printed;
}

export function print(item: OutputItem): void {
  printed = true;
  tell({ type: "output", item });
}

export function text(value: unknown): void {
  print({ type: "text", text: show(value) });
}

export function log(...values: unknown[]): void {
  // One character more than the limit is sent, so that the host sees that the text is too long and marks the cut.
  tell({
    type: "log",
    text: values
      .map(show)
      .join(" ")
      .slice(0, LIMITS.logBytes + 1),
  });
}

function printLine(...values: unknown[]): void {
  print({ type: "console", text: values.map(show).join(" ") });
}

export const consoleMethods = { log: printLine, info: printLine, warn: printLine, error: printLine, debug: printLine };

/** The rest of `console`, which QuickJS lacks. A run that has paid for its children must not fail on one. */
export function consoleExtras(): object {
  const counts = new Map<string, number>();
  const starts = new Map<string, number>();
  const elapsed = (label = "default"): void =>
    printLine(`${label}: ${Date.now() - (starts.get(label) ?? Date.now())}ms`);
  const group = (...title: unknown[]): unknown => title.length > 0 && printLine(...title);
  return {
    table: (rows: unknown) => printLine(rows),
    dir: (value: unknown) => printLine(value),
    trace: printLine,
    assert: (holds: unknown, ...values: unknown[]) => void (holds || printLine("Assertion failed", ...values)),
    count: (label = "default") => printLine(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
    countReset: (label = "default") => void counts.delete(label),
    time: (label = "default") => void starts.set(label, Date.now()),
    timeLog: elapsed,
    timeEnd: elapsed,
    group,
    groupCollapsed: group,
    groupEnd() {},
    clear() {},
  };
}

export function image(value: unknown): void {
  const block = (value ?? {}) as { type?: unknown; data?: unknown; image_url?: unknown };
  const bare = block.type === "image" && block.image_url === undefined;
  const source = typeof value === "string" ? value : bare ? block.data : block.image_url;
  const header = typeof source === "string" ? /^data:[^,]*;base64(;[^,]*)?,/i.exec(source) : null;
  if (typeof source !== "string" || !(header || bare)) {
    throw new TypeError('image() takes a base64 data: URL, { image_url } or { type: "image", data }; no remote URL.');
  }
  const data = source.slice(header?.[0].length).replace(/\s/g, "");
  const mimeType = Object.keys(IMAGE_STARTS).find((type) => IMAGE_STARTS[type]?.test(data.slice(0, 20)));
  if (!mimeType || data.length % 4 !== 0 || /[^A-Za-z0-9+/]/.test(data.replace(/==?$/, ""))) {
    throw new TypeError("image() needs a whole PNG, JPEG, GIF or WebP image in base64.");
  }
  print({ type: "image", data, mimeType });
}
