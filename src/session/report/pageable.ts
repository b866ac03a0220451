// Pi's `read` pages through a file by lines, and shows nothing of a line over 50 KB.
import { fits } from "../../base/text.ts";

const LINE_CHARS = 2000;
const LONGEST_LINE_BYTES = 48_000;
const DEEPEST = 6;

/** The same JSON, with each large array or object on a line for each entry. */
function spread(value: unknown, depth: number): string {
  const json = JSON.stringify(value);
  if (json.length <= LINE_CHARS || typeof value !== "object" || value === null || depth > DEEPEST) return json;
  const entries = Array.isArray(value)
    ? value.map((item) => spread(item, depth + 1))
    : Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}:${spread(item, depth + 1)}`);
  return `${json[0]}\n${entries.join(",\n")}\n${json.at(-1)}`;
}

function spreadIfJson(line: string): string {
  if (line.length <= LINE_CHARS || !/^[[{]/.test(line)) return line;
  try {
    const value = JSON.parse(line);
    // Parsing would change a number that is too long for JavaScript.
    return JSON.stringify(value) === line ? spread(value, 0) : line;
  } catch {
    return line;
  }
}

/** `broken` tells whether a line had to be broken where that changes its meaning. */
export function pageable(text: string): { text: string; broken: boolean } {
  const lines = text.split("\n").flatMap((line) => spreadIfJson(line).split("\n"));
  const piece = new RegExp(`.{1,${LINE_CHARS}}`, "gsu");
  const pieces = lines.flatMap((line) => (fits(line, LONGEST_LINE_BYTES) ? line : (line.match(piece) ?? [])));
  return { text: pieces.join("\n"), broken: pieces.length > lines.length };
}
