import { Readable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import Papa from "papaparse";
import { clip } from "../base/text.ts";
import type { Labelled } from "./calibration.ts";
import { asWritten } from "./sample.ts";
import { labelKey, type Taxonomy } from "./taxonomy.ts";

const REQUIRED = ["predicted", "confidence", "true_label"] as const;
const DELIMITERS = [",", ";", "\t", "|"];
const HEADER_WITHIN = 50;
const CHUNK_CHARS = 1 << 17;

export interface Labels extends Labelled {
  unlabelled: number;
  /** True labels that are no choice of the taxonomy, with their counts. They count as misses. */
  foreign: Map<string, number>;
}

function headerKey(cell: string): string {
  return cell.toLowerCase().replace(/\(%\)|[^a-z0-9]/g, "");
}

/** The header is the first row, under any delimiter, that names the columns. Whatever is above it is a title. */
function findHeader(text: string): { delimiter: string; row: number; cells: string[] } {
  const start = text.slice(0, CHUNK_CHARS);
  const rows = DELIMITERS.flatMap((delimiter) =>
    Papa.parse<string[]>(start, { delimiter, newline: "\n", preview: HEADER_WITHIN }).data.map((cells, row) => {
      const missing = REQUIRED.filter((name) => !cells.map(headerKey).includes(headerKey(name)));
      return { delimiter, row, cells, missing };
    }),
  );
  const [best] = rows.sort((a, b) => a.missing.length - b.missing.length || a.row - b.row);
  if (best?.missing.length === 0) return best;
  const lacks =
    best && best.missing.length < REQUIRED.length
      ? `Row ${best.row + 1} lacks ${best.missing.join(" and ")}.`
      : "No row names them.";
  throw new Error(`The file needs the columns id, predicted, confidence and true_label. ${lacks}`);
}

function readConfidence(cell: string, inPercent: boolean): number {
  const [, digits, percent] = /^'?\s*([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)\s*(%)?$/i.exec(cell.trim()) ?? [];
  const value = Number(digits?.replace(",", "."));
  // Dividing alone would turn 58% into 0.5800000000000001 or 0.5799999999999999.
  return percent || inPercent ? Number((value / 100).toPrecision(15)) : value;
}

async function* chunksOf(text: string): AsyncGenerator<string> {
  for (let at = 0; at < text.length; at += CHUNK_CHARS) {
    yield text.slice(at, at + CHUNK_CHARS);
    // Inside Pi this is the main thread.
    await setImmediate();
  }
}

/** Reads a labelled CSV as spreadsheets save it. Throws for the first bad row, by its number in the spreadsheet. */
export async function readLabels(saved: string, taxonomy?: Taxonomy): Promise<Labels> {
  // A classified text may hold any character, so only the first line can tell that this is a workbook or the like.
  if (/^[^\r\n]*\0/.test(saved)) throw new Error('The file is not plain text. Save it as "CSV UTF-8".');
  const text = saved.replace(/\r\n?/g, "\n");
  const header = findHeader(text);
  const keys = header.cells.map(headerKey);
  const twice = REQUIRED.find((name) => keys.indexOf(headerKey(name)) !== keys.lastIndexOf(headerKey(name)));
  if (twice) throw new Error(`The header has the column ${twice} twice.`);
  const [idAt, predictedAt, confidenceAt, truthAt, fingerprintAt] = ["id", ...REQUIRED, "fingerprint"].map((name) =>
    keys.indexOf(headerKey(name)),
  ) as [number, number, number, number, number];
  const inPercent = header.cells[confidenceAt]?.includes("%") ?? false;
  const choices = taxonomy && new Set(taxonomy.choices.map(({ value }) => labelKey(asWritten(value))));
  const hasAccents = [...(choices ?? [])].some((choice) => /\P{ASCII}/u.test(choice));
  const labels: Labels = { right: [], wrong: [], unlabelled: 0, foreign: new Map() };
  const known = new Map<string, string>();
  const keyOf = (cell = ""): string => {
    const key = known.get(cell) ?? labelKey(asWritten(cell));
    if (known.size < 10_000) known.set(cell, key);
    return key;
  };

  let row = 0;
  const take = (cells: string[], malformed: boolean): void => {
    if (++row <= header.row + 1 || cells.every((cell) => cell.trim() === "")) return;
    const fail = (problem: string): Error =>
      new Error(`Row ${row}${cells[idAt] ? ` (id ${clip(cells[idAt], 40)})` : ""}: ${problem}.`);
    if (malformed) throw fail("a quote is opened and not closed");
    if (cells.slice(keys.length).some((cell) => cell.trim() !== "")) {
      throw fail(
        `it has ${cells.length} cells and the header ${keys.length}. Put quotes around a cell that holds "${header.delimiter}"`,
      );
    }
    const truth = keyOf(cells[truthAt]);
    if (truth === "") {
      labels.unlabelled++;
      return;
    }
    const written = cells[confidenceAt] ?? "";
    if (headerKey(written) === "confidence") return;
    const confidence = readConfidence(written, inPercent);
    if (!(confidence >= 0 && confidence <= 1))
      throw fail(`the confidence "${clip(written, 40)}" is not a number from 0 to 1, or a percentage with its % sign`);
    const fingerprint = cells[fingerprintAt]?.trim().toLowerCase();
    if (taxonomy && fingerprint && fingerprint !== taxonomy.fingerprint)
      throw fail("it was predicted before the taxonomy or its model changed. Draw a new sample");
    const predicted = keyOf(cells[predictedAt]);
    // The model only ever picks a choice. Counting such a row as a miss would blame the model for the file's encoding.
    if (hasAccents && !choices?.has(predicted) && /\P{ASCII}|\?/u.test(predicted))
      throw fail(
        `the predicted label "${clip(cells[predictedAt] ?? "", 40)}" is not a choice of the taxonomy, and its letters look garbled. Save this file as "CSV UTF-8", and the taxonomy as UTF-8`,
      );
    const isForeign = choices !== undefined && !choices.has(truth);
    if (isForeign) labels.foreign.set(truth, (labels.foreign.get(truth) ?? 0) + 1);
    (predicted === truth && !isForeign ? labels.right : labels.wrong).push(confidence);
  };

  await new Promise<unknown>((resolve, reject) => {
    Papa.parse<string[]>(Readable.from(chunksOf(text), { highWaterMark: 1 }), {
      delimiter: header.delimiter,
      newline: "\n",
      step: ({ data, errors }) =>
        take(
          data,
          errors.some(({ code }) => code === "MissingQuotes") || (errors.length > 0 && data.join().includes("\n")),
        ),
      complete: resolve,
      error: reject,
    });
  });
  return labels;
}
