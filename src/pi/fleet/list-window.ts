import { remember } from "../../base/objects.ts";
import type { Row } from "../../fleet/tree.ts";

export interface Position {
  /** The first row in view in the last frame. */
  top: number;
  selected: number;
  /** How many lines there are for the list. */
  room: number;
}

export interface Painter {
  row(row: Row, selected: boolean): string[];
  divider(text: string): string;
}

/** The rows that fit, from `top` up to `end`. It scrolls no further than the selected row needs. */
function scroll(
  count: number,
  { top: before, selected, room }: Position,
  heightOf: (index: number) => number,
): { top: number; end: number } {
  const endFrom = (first: number): number => {
    let end = first + 1;
    for (let used = heightOf(first); end < count && used + heightOf(end) <= room; end++) used += heightOf(end);
    return end;
  };
  let top = Math.max(Math.min(before, selected), selected - room + 1);
  while (endFrom(top) <= selected) top++;
  while (top > 0 && endFrom(top - 1) === count) top--;
  return { top, end: endFrom(top) };
}

/** The lines in view. Children at work that are scrolled out of it are listed under it, in up to half of the room. */
export function listWindow(rows: Row[], position: Position, paint: Painter): { lines: string[]; top: number } {
  const drawn = new Map<number, string[]>();
  const linesOf = (index: number): string[] =>
    remember(drawn, index, () => paint.row(rows[index] as Row, index === position.selected));
  const asks = (index: number): number => Number(rows[index]?.child?.waiting === "user");
  const running = rows.flatMap(({ child }, index) => (child?.status === "running" ? [index] : []));
  running.sort((a, b) => asks(b) - asks(a));

  const most = Math.max(0, Math.floor(position.room / 2) - 1);
  for (let pinned = 0; ; pinned++) {
    const room = position.room - (pinned > 0 ? pinned + 1 : 0);
    const { top, end } = scroll(rows.length, { ...position, room }, (index) => linesOf(index).length);
    const hidden = running.filter((index) => index < top || index >= end);
    if (hidden.length > pinned && pinned < most) continue;
    const lines = Array.from({ length: end - top }, (_, offset) => linesOf(top + offset))
      .flat()
      .slice(0, room);
    if (pinned === 0) return { lines, top };
    const title = `${hidden.length} more at work${hidden.length > pinned ? '; type "running" to list them' : ""}`;
    const blank: string[] = Array(room - lines.length).fill("");
    return { lines: [...lines, ...blank, paint.divider(title), ...hidden.slice(0, pinned).flatMap(linesOf)], top };
  }
}
