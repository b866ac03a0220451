import * as fc from "fast-check";
import { expect, test } from "vitest";
import { makeContract } from "../../src/agent/contract/contract.ts";
import { findJson } from "../../src/agent/contract/find-json.ts";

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
    fc.property(fc.dictionary(fc.string(), fc.jsonValue(), { minKeys: 1 }), fc.nat(), (value, cut) => {
      const json = JSON.stringify(value);
      expect(findJson(`See [1]: ${json} Done.`, true)).toEqual([JSON.parse(json)]);
      expect(findJson(`Here: ${json.slice(0, cut % json.length)}`, true)).toEqual([]);
    }),
    { seed: 6, numRuns: 300 },
  ));

test.each([
  ["`args: string[]` is never checked", undefined],
  ["I could not open it.\n- [ ] retry later", undefined],
  ['It reads row["id"] twice', undefined],
  ['My guess:\n[]\nBut they are ["b"].', undefined],
  ['The files are `["a"]`, I think.', ["a"]],
  ["None.\n```json\n[]\n```\nThat is all.", []],
])("asked for an array, the message %j gives %j", (text, value) => {
  expect(makeContract({ type: "array" }).judgeText(text).value).toEqual(value);
});

test("an answer under other names does not pass as an empty one", () => {
  const contract = makeContract({ type: "object", properties: { bugs: { type: "array" } } });
  expect(contract.judgeCall({ result: { bugs: ["real"] } }).problems).toEqual([
    expect.stringContaining("none of the fields bugs"),
  ]);
  expect(contract.judgeText("It has catch (e) {} twice").problems).toHaveLength(1);
});

test("the answer tool's description has what some providers drop from its schema", () => {
  expect(makeContract({ type: "object", additionalProperties: { type: "number" } }).description).toContain('"number"');
  expect(makeContract({ type: "object", properties: {}, additionalProperties: false }).description).toBe(
    "Give your final answer.",
  );
});

test("a schema past the depth limit is refused", () => {
  const deep = Array.from({ length: 70 }).reduce((items) => ({ type: "array", items }), {});
  expect(() => makeContract(deep)).toThrow("more than 64 levels");
});
