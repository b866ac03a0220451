import * as fc from "fast-check";
import { expect, test } from "vitest";
import { makeContract } from "../../src/children/contract.ts";
import { findJson } from "../../src/children/find-json.ts";

test.each([
  ["number", "3.50", 3.5],
  ["boolean", "false", false],
  ["string", 12, "12"],
  ["array", "[1]", [1]],
  ["integer", null, undefined],
  ["integer", 3.9, undefined],
  ["integer", "3.9", undefined],
  ["integer", "9007199254740993", undefined],
  ["number", "", undefined],
  ["boolean", 1, undefined],
  ["string", null, undefined],
])("asked for %s, %j becomes %j", (type, given, value) => {
  expect(makeContract({ type: "object", properties: { a: { type } } }).judgeCall({ a: given }).value?.a).toEqual(value);
});

test("a JSON object is found in prose, and no part of a cut-off one is", () =>
  fc.assert(
    fc.property(fc.dictionary(fc.string(), fc.jsonValue()), fc.nat(), (value, cut) => {
      const json = JSON.stringify(value);
      expect(findJson(`See [1]: ${json} Done.`, true)).toEqual([JSON.parse(json)]);
      expect(findJson(`Here: ${json.slice(0, cut % json.length)}`, true)).toEqual([]);
    }),
    { seed: 6, numRuns: 300 },
  ));

test("a schema past the depth limit is refused", () => {
  const deep = Array.from({ length: 70 }).reduce((items) => ({ type: "array", items }), {});
  expect(() => makeContract(deep)).toThrow("more than 64 levels");
});
