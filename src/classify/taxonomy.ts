import { join } from "node:path";
import stringify from "safe-stable-stringify";
import * as z from "zod";
import { listFolderSync, readText, sha256 } from "../base/files.ts";
import { parseUserJson } from "../base/user-json.ts";
import { validate } from "../base/validate.ts";

const words = z.string().trim().min(1);

const taxonomyShape = z.strictObject({
  $schema: z.string().optional(),
  version: z.literal(1).optional(),
  name: z.string().optional(),
  description: z.string().optional(),
  instructions: words,
  choices: z.array(z.strictObject({ value: words, description: z.string() })).min(2),
  model: words.regex(/.\/./, "expected provider/id"),
  alwaysHuman: z.array(words).default([]),
});

export interface Taxonomy extends z.infer<typeof taxonomyShape> {
  /** Changes with anything that could change an answer or its route. */
  fingerprint: string;
}

/** People type `Needs Reply` for `needs_reply`. */
export function labelKey(label: string): string {
  return label
    .normalize("NFKC")
    .trim()
    .toLowerCase()
    .replace(/(?<=[\p{L}\p{N}])[\s_-]+(?=[\p{L}\p{N}])/gu, "_");
}

export function taxonomyNames(folder: string): string[] {
  return listFolderSync(folder).flatMap((file) => /^([^.].*)(?<!\.calibration)\.json$/.exec(file)?.[1] ?? []);
}

export function calibrationPath(folder: string, name: string): string {
  return join(folder, `${name}.calibration.json`);
}

/** Undefined if there is none of that name. Throws with the file and the fix for a bad one. */
export function readTaxonomy(folder: string, name: string): Taxonomy | undefined {
  if (!taxonomyNames(folder).includes(name)) return undefined;
  const path = join(folder, `${name}.json`);
  const given = validate(taxonomyShape, parseUserJson(readText(path) ?? "", path), `Fix ${path}`);
  const { instructions, choices, model } = given;
  const values = new Map(choices.map(({ value }) => [labelKey(value), value]));
  if (values.size < choices.length) throw new Error(`Fix ${path}: two choices have the same value.`);
  const alwaysHuman = given.alwaysHuman.map((label) => {
    const value = values.get(labelKey(label));
    // A typo here would let that label through unseen.
    if (value === undefined)
      throw new Error(`Fix ${path}: alwaysHuman has "${label}", which is not one of the choices.`);
    return value;
  });
  // The letter keeps spreadsheets from reading it as a number.
  const fingerprint = `t${sha256(stringify({ instructions, choices, model, alwaysHuman: alwaysHuman.toSorted() }) ?? "").slice(0, 24)}`;
  return { ...given, alwaysHuman, fingerprint };
}
