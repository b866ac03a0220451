import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { Journal, readJournal } from "../../src/store/journal.ts";

const folder = mkdtempSync(join(tmpdir(), "codemode-journal-"));
afterAll(() => rmSync(folder, { recursive: true }));
let files = 0;

test("a journal that is cut anywhere, with anything after the cut, gives back exactly its whole lines", () => {
  const text = fc.array(fc.constantFrom("\n", "\u2028", "\r", '"', "é", "\ud800", "x")).map((parts) => parts.join(""));
  const check = async (texts, cut, garbage) => {
    const path = join(folder, `${++files}`);
    const journal = new Journal(path);
    for (const said of texts) journal.write({ type: "done", at: 1, result: { ok: true, runId: "r-1", text: said } });
    journal.close();
    const bytes = readFileSync(path);
    const at = cut % (bytes.length + 1);
    writeFileSync(path, Buffer.concat([bytes.subarray(0, at), Buffer.from("\n"), garbage]));
    // A line that lacks only its newline is whole.
    const whole = bytes.subarray(0, at + 1).filter((byte) => byte === 10).length;
    expect([...readJournal(path)].map(({ result }) => result.text)).toEqual(texts.slice(0, whole));
  };
  return fc.assert(fc.asyncProperty(fc.array(text, { minLength: 1 }), fc.nat(), fc.uint8Array(), check), {
    seed: 3,
    numRuns: 300,
  });
});

test("a journal of a later version is refused", () => {
  writeFileSync(join(folder, "later"), '{"version":3}\n');
  expect(() => [...readJournal(join(folder, "later"))]).toThrow("newer release");
});
