import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { hasCode, messageOf } from "../base/errors.ts";
import { readText, typedPath, writeWhole } from "../base/files.ts";
import { inert } from "../base/text.ts";
import { loadConfig } from "../config/load.ts";
import { type Places, places } from "../store/paths.ts";
import { calibrate, MIN_ROWS } from "./calibration.ts";
import { readLabels } from "./labels-csv.ts";
import { describeCalibration } from "./report.ts";
import { drawSample } from "./sample.ts";
import { calibrationPath, readTaxonomy } from "./taxonomy.ts";

const USAGE = `Usage: codemode-calibrate <csv> --taxonomy <name> [--target 0.98] [--max-ece 0.05] [--out <file>]
       codemode-calibrate --sample <n> --taxonomy <name> [--out <file>]
Exits with 0 for a threshold or a sample, 1 for no threshold, 2 for bad input.`;

const OPTIONS = {
  taxonomy: { type: "string" },
  target: { type: "string", default: "0.98" },
  "max-ece": { type: "string", default: "0.05" },
  out: { type: "string" },
  sample: { type: "string" },
  help: { type: "boolean", short: "h" },
} as const;

export interface Outcome {
  code: 0 | 1 | 2;
  /** Safe to print. */
  text: string;
}

function share(name: string, written: string): number {
  const value = Number(written || Number.NaN);
  if (value >= 0 && value <= 1) return value;
  throw new Error(`--${name} must be a number from 0 to 1, not "${written}".`);
}

function round(value: number): number {
  return Number(value.toFixed(4));
}

async function sample(at: Places, name: string, written: string, out: string): Promise<Outcome> {
  const size = Number(written);
  if (!Number.isInteger(size) || size < 1)
    throw new Error(`--sample must be a whole number above 0, not "${written}".`);
  const taxonomy = readTaxonomy(at.taxonomies, name);
  if (!taxonomy) throw new Error(`There is no taxonomy "${name}" in ${at.taxonomies}.`);
  const { csv, drawn, seen } = await drawSample(at, loadConfig(at.config).auditFile, name, taxonomy, size);
  if (drawn === 0)
    throw new Error(`The audit logs hold no classify call for ${name} as it is now. Classify some texts first.`);
  try {
    writeFileSync(out, csv, { flag: "wx", mode: 0o600 });
  } catch (error) {
    throw hasCode(error, "EEXIST")
      ? new Error(`${out} exists, and may hold labels. Name another file with --out.`)
      : error;
  }
  return {
    code: 0,
    text: `Wrote ${drawn} of ${seen} classified texts to ${out}. Fill in true_label for at least ${MIN_ROWS}, then calibrate with it.`,
  };
}

async function measure(
  at: Places,
  name: string,
  csv: string,
  out: string,
  target: number,
  maxEce: number,
): Promise<Outcome> {
  if (out === csv) throw new Error("--out names the labelled file itself.");
  if (/true.?label/i.test(readText(out)?.slice(0, 4096) ?? "") && !out.endsWith(".json"))
    throw new Error(`--out names ${out}, which holds labels. It takes the calibration's own file.`);
  const taxonomy = readTaxonomy(at.taxonomies, name);
  const text = readText(csv);
  if (text === undefined) throw new Error(`There is no file ${csv}.`);
  const labels = await readLabels(text, taxonomy);
  const count = labels.right.length + labels.wrong.length;
  if (count < MIN_ROWS)
    throw new Error(
      `${csv} has ${count} labelled rows (and ${labels.unlabelled} not yet labelled); at least ${MIN_ROWS} are needed.`,
    );

  const found = calibrate(labels, target);
  // Sums of decimals are off in the sixteenth digit, which must not tip an ECE that is exactly at the limit.
  found.ece = Number(found.ece.toFixed(10));
  const autoRouteAt = found.ece > maxEce ? null : (found.threshold?.at ?? null);
  const bins = found.bins.map((bin) => ({
    ...bin,
    mean_confidence: round(bin.mean_confidence),
    accuracy: round(bin.accuracy),
  }));
  const calibratedOn = new Date().toISOString().slice(0, 10);
  const stored = {
    version: 1,
    taxonomy: name,
    autoRouteAt,
    ece: round(found.ece),
    n: found.n,
    target,
    calibratedOn,
    bins,
    fingerprint: taxonomy?.fingerprint,
  };
  writeWhole(out, `${JSON.stringify(stored, null, 2)}\n`);
  const unknown = taxonomy
    ? []
    : [`There is no taxonomy "${name}" in ${at.taxonomies}, so classify will not route by this file.`];
  return {
    code: autoRouteAt === null ? 1 : 0,
    text: [...describeCalibration(found, labels, target, maxEce), `Wrote ${out}.`, ...unknown].join("\n"),
  };
}

async function dispatch(argv: string[], cwd: string, at: Places): Promise<Outcome> {
  const { values, positionals } = parseArgs({ args: argv, options: OPTIONS, allowPositionals: true });
  const { taxonomy: name, out } = values;
  if (values.help) return { code: 0, text: USAGE };
  if (!name || positionals.length !== (values.sample === undefined ? 1 : 0)) throw new Error(USAGE);
  if (/^\.|[\\/:]/.test(name))
    throw new Error(`--taxonomy takes a name such as client_email_v1, not the path "${name}".`);
  if (values.sample !== undefined) return sample(at, name, values.sample, typedPath(cwd, out ?? `${name}.sample.csv`));
  const path = out ? typedPath(cwd, out) : calibrationPath(at.taxonomies, name);
  return measure(
    at,
    name,
    typedPath(cwd, positionals[0] ?? ""),
    path,
    share("target", values.target),
    share("max-ece", values["max-ece"]),
  );
}

/** `codemode-calibrate` and `/calibrate`. Never rejects. */
export async function calibrateCommand(argv: string[], cwd: string, agentDir: string): Promise<Outcome> {
  const { code, text } = await dispatch(argv, cwd, places(agentDir)).catch(
    (error): Outcome => ({ code: 2, text: messageOf(error) }),
  );
  return { code, text: inert(text) };
}
