import { randomInt } from "node:crypto";
import { join } from "node:path";
import Papa from "papaparse";
import { readLines, sha256 } from "../base/files.ts";
import type { Classification } from "../snippet-api/types.ts";
import { type Places, RUN_FILES } from "../store/paths.ts";
import { listRunIds } from "../store/read-records.ts";
import type { Taxonomy } from "./taxonomy.ts";

interface AuditedCall {
  run: string;
  seq: number;
  args?: { text?: string };
  result?: Classification;
  fingerprint?: string;
}

/** Spreadsheets also run a formula that comes after white space, or in full-width signs. */
const FORMULA = /^[\s\p{Cc}]*[=+\-@＝＋－＠]|^[\t\r\n]/u;

const FIELDS = ["id", "predicted", "confidence", "true_label", "text", "fingerprint"];

/** The rows as a file in which no cell can act as a formula. */
export function sampleCsv(rows: unknown[][]): string {
  // A spreadsheet set to semicolons or tabs splits a cell there, quoted or not, so those parts are disarmed as well.
  // Some stop reading at a NUL, so it is shown as its symbol.
  const disarm = (cell: string): string =>
    cell.replace(/(?<=[;\t\r\n])(?=[ "]{0,20}[=+\-@])/g, "'").replaceAll("\0", "␀");
  const data = rows.map((row) => row.map((cell) => (typeof cell === "string" ? disarm(cell) : cell)));
  // The BOM makes Excel read it as UTF-8.
  return `\uFEFF${Papa.unparse({ fields: FIELDS, data }, { escapeFormulae: FORMULA })}\r\n`;
}

/** A label without the apostrophes that `sampleCsv` puts before a formula's sign. */
export function asWritten(cell: string): string {
  return cell.replace(/(?<=^|[;\t\r\n])'+(?=[ "]{0,20}[=+\-@＝＋－＠])/g, "");
}

/**
 * A uniform sample of the distinct texts that the taxonomy, as it is now, gave a label.
 * Calls without a label go to a person whatever the threshold, so they have no part in finding it.
 */
export async function drawSample(
  places: Places,
  auditFile: string | undefined,
  name: string,
  taxonomy: Taxonomy,
  size: number,
): Promise<{ csv: string; drawn: number; seen: number }> {
  const seen = new Set<string>();
  const drawn: unknown[][] = [];
  const consider = ({ run, seq, args, result, fingerprint }: AuditedCall): void => {
    if (
      result?.taxonomy !== name ||
      result.label === null ||
      fingerprint !== taxonomy.fingerprint ||
      typeof args?.text !== "string"
    )
      return;
    const digest = sha256(args.text);
    if (seen.has(digest)) return;
    seen.add(digest);
    const row = [`r${run}-${seq}`, result.label, result.confidence, "", args.text, fingerprint];
    // Reservoir sampling that also shuffles, so that labelling only the top rows is fair too.
    const place = randomInt(seen.size);
    if (drawn.length < size) drawn.push(drawn[place] ?? row);
    if (place < size) drawn[place] = row;
  };
  const logs = (await listRunIds(places)).map((id) => join(places.runs, id, RUN_FILES.audit));
  for (const path of auditFile ? [...logs, auditFile] : logs) await readLines(path, consider, '"tool":"classify"');
  return { csv: sampleCsv(drawn), drawn: drawn.length, seen: seen.size };
}
