import { truncateToWidth, visibleWidth } from "@mariozechner/pi-tui";
import { flat } from "./lines.ts";

const graphemes = new Intl.Segmenter();

function cutRight(text: string, width: number): string {
  // Pi's cut ends with a reset, which would end the row's colours too.
  return truncateToWidth(flat(text.slice(0, width * 8)), Math.max(0, width), "…").replaceAll("\u001b[0m", "");
}

function cutLeft(text: string, width: number): string {
  let kept = "";
  for (const { segment } of [...graphemes.segment(text.slice(-width * 8))].reverse()) {
    if (visibleWidth(segment + kept) >= width) break;
    kept = segment + kept;
  }
  return `…${kept}`;
}

/** Anyone's text in at most `width` columns. A path at its end loses its start, since that is what paths share. */
export function fitLabel(label: string, width: number): string {
  const text = flat(label);
  if (visibleWidth(text) <= width) return text;
  const words = text.slice(0, text.lastIndexOf(" ") + 1);
  const path = text.slice(words.length);
  if (width < 4 || !/[\\/]/.test(path)) return cutRight(text, width);
  const keepsWords = visibleWidth(words) <= width / 2 && !/[\\/]/.test(words);
  return keepsWords ? words + cutLeft(path, width - visibleWidth(words)) : cutLeft(text, width);
}

/** Exactly `width` columns of anyone's text. */
export function cell(text: string, width: number, right = false): string {
  const cut = cutRight(text, width);
  const padding = " ".repeat(Math.max(0, width - visibleWidth(cut)));
  return right ? padding + cut : cut + padding;
}
