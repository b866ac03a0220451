import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readJson } from "../../src/base/files.ts";
import { calibrateCommand } from "../../src/classify/cli.ts";
import { readLabels } from "../../src/classify/labels-csv.ts";
import { sampleCsv } from "../../src/classify/sample.ts";
import { ownWorld } from "../support/suite.ts";

const utf16 = (text) => Buffer.from(`\uFEFF${text}`, "utf16le");
const SAVE = {
  "UTF-8": (text) => Buffer.from(text),
  "UTF-8 with a BOM": (text) => Buffer.from(`\uFEFF${text}`),
  "Windows-1252": (text) => Buffer.from(text.replaceAll("œ", "\x9c"), "latin1"),
  "UTF-16 LE": utf16,
  "UTF-16 BE": (text) => utf16(text).swap16(),
};
const LABEL = "vœu réclamé";
const TAXONOMY = JSON.stringify({
  instructions: "Sort",
  model: "a/b",
  choices: [LABEL, "spam"].map((value) => ({ value, description: "" })),
});
const csvOf = (label) =>
  `id;predicted;confidence;true_label\r\n${Array.from({ length: 400 }, (_, n) => `${n};${label};0,97;${n < 12 ? "spam" : label}\r\n`).join("")}`;

async function calibrated(taxonomy, csv) {
  const world = await ownWorld();
  world.agentFile("taxonomies/mail.json", taxonomy);
  world.write("labels.csv", csv);
  return (await calibrateCommand(["labels.csv", "--taxonomy", "mail"], world.cwd, world.agentDir)).text;
}

test.each(Object.entries(SAVE))("labels and a taxonomy in %s give the same accuracy", async (_name, save) => {
  expect(await calibrated(TAXONOMY, save(csvOf(LABEL)))).toContain("Accuracy 97.0%");
  expect(await calibrated(save(TAXONOMY), csvOf(LABEL))).toContain("Accuracy 97.0%");
});

test.each([
  ["the Mac's old encoding", Buffer.from(csvOf("v\xcfu r\x8eclam\x8e"), "latin1"), "Row 2 (id 0)"],
  ["question marks", csvOf("v?u r?clam?"), "Row 2 (id 0)"],
  ["UTF-16 without a BOM", Buffer.from(csvOf(LABEL), "utf16le"), "not plain text"],
])("labels in %s are refused, and not counted against the model", async (_name, csv, cause) => {
  const text = await calibrated(TAXONOMY, csv);
  expect(text).toContain(cause);
  expect(text).toContain('"CSV UTF-8"');
});

test("a record of ours is only ever UTF-8", async () => {
  const world = await ownWorld();
  world.write("run.json", Buffer.concat([Buffer.from('"é'), Buffer.of(0xff), Buffer.from('"')]));
  expect(readJson(join(world.cwd, "run.json"))).toBe("é\uFFFD");
});

test("a sample reads back, whatever its texts and labels are, and however long it is", async () => {
  const tricks = [
    '"',
    '""',
    ",",
    ";",
    "\t",
    "\r",
    "\n",
    "\r\n",
    "\0",
    "=",
    "＝",
    "-",
    "'",
    " ",
    "\uFEFF",
    "é",
    "id,predicted,confidence,true_label",
  ];
  const text = fc.array(fc.constantFrom(...tricks), { maxLength: 12 }).map((parts) => parts.join(""));
  const label = fc.constantFrom("spam", "-1", "+", "＝x", "a;=b", 'say "no"', "a,b", "@home", "'=x");
  const readsBack = async (items, copies) => {
    const rows = Array(copies).fill(items).flat();
    const csv = sampleCsv(rows.map(([words, name], n) => [`r${n}`, name, 1e-7, name, words, "t1"]));
    const choices = items.map(([, value]) => ({ value }));
    const { right, wrong, unlabelled } = await readLabels(csv.slice(1), { choices, fingerprint: "t1" });
    expect([right.length, wrong.length, unlabelled]).toEqual([rows.length, 0, 0]);
  };
  const items = fc.array(fc.tuple(text, label), { minLength: 5, maxLength: 10 });
  await fc.assert(fc.asyncProperty(items, fc.constant(1), readsBack), { seed: 11, numRuns: 100 });
  await fc.assert(fc.asyncProperty(items, fc.constant(1000), readsBack), { seed: 11, numRuns: 2 });
});
