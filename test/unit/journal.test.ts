import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { Journal } from "../../src/store/journal.ts";

const folder = mkdtempSync(join(tmpdir(), "codemode-journal-"));
afterAll(() => rmSync(folder, { recursive: true }));
let files = 0;

function open() {
  const path = join(folder, `${++files}`);
  const journal = new Journal(path, (error) => expect.fail(String(error)));
  return { path, journal };
}

test("a journal that is cut anywhere, with anything after the cut, gives back exactly its whole lines", () => {
  const text = fc.array(fc.constantFrom("\n", "\u2028", "\r", '"', "é", "\ud800", "x")).map((parts) => parts.join(""));
  const children = fc.array(fc.tuple(fc.constantFrom("a", "b", "c"), text), { minLength: 1 });
  const check = async (finished, cut, garbage) => {
    const first = open();
    for (const [key, said] of finished) first.journal.claim(key).commit({ at: 1, result: { ok: true, text: said } });
    first.journal.close();
    const bytes = readFileSync(first.path);
    const at = cut % (bytes.length + 1);
    writeFileSync(first.path, Buffer.concat([bytes.subarray(0, at), Buffer.from("\n"), garbage]));
    // A line that lacks only its newline is whole.
    const whole = bytes.subarray(0, at + 1).filter((byte) => byte === 10).length;

    const second = open();
    await second.journal.inherit(first.path);
    const replayed = finished.map(([key]) => second.journal.claim(key).earlier?.result.text);
    second.journal.close();
    expect(replayed).toEqual(finished.map(([, said], index) => (index < whole ? said : undefined)));
  };
  return fc.assert(fc.asyncProperty(children, fc.nat(), fc.uint8Array(), check), { seed: 3, numRuns: 300 });
});
