import { Ajv2020 } from "ajv/dist/2020.js";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import * as z from "zod";
import { makeContract } from "../../src/agent/contract/contract.ts";
import { findJson } from "../../src/agent/contract/find-json.ts";
import { jsonSchemaOf } from "../../src/guest/plain-options.ts";
import { schemaProblem } from "../support/wire/schema-rules.ts";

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
  const contract = makeContract({ type: "object", properties: { a: { type } }, required: ["a"] });
  expect(contract.judgeCall({ a: given }).value).toEqual(value === undefined ? undefined : { a: value });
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

const strictAjv = new Ajv2020({ strictTypes: false, strictTuples: false, validateFormats: false });
const Tree = z.object({
  name: z.string(),
  get kids() {
    return z.array(Tree);
  },
});
const tree = (name) => ({ name: "a", kids: [{ name, kids: [] }] });
const STRING = { type: "string" };

/** The answer tool's arguments for a value. */
const argumentsFor = ({ parameters }, value) => (parameters.properties.value ? { value } : value);

test.each([
  [
    "a draft-7 tuple",
    { type: "array", items: [STRING, { type: "null" }], additionalItems: false },
    ["a", null],
    ["a", null, 1],
  ],
  ["a tuple with a rest", z.tuple([z.string()], z.object({ n: z.int() })), ["a", { n: 1 }], ["a", {}]],
  ["an array without items", { type: "array", minItems: 1 }, [{}], []],
  ["a recursive zod object", Tree, tree("b"), tree({})],
  ["a list of those", z.array(Tree), [tree("b")], [tree({})]],
  ["any JSON under a name", z.object({ a: z.json() }).meta({ id: "Named" }), { a: [[1]] }, {}],
  ["zod's metadata", z.number().meta({ unit: "ms" }), 1, {}],
  ["a note in JSON Schema", { type: "number", unit: "ms" }, 1, {}],
  ["an unknown format", { type: "string", format: "haiku" }, "a", {}],
  ["a known format", { type: "string", format: "uri" }, "a://b", "a b"],
  ["a coerced date", z.coerce.date(), "2020-01-01T00:00:00Z", {}],
  ["a name with a space", { properties: { "a b": STRING }, required: ["a b"] }, { "a b": "c" }, {}],
  ["OpenAPI's nullable", { type: "string", nullable: true }, null, {}],
  ["a draft-4 bound", { type: "number", minimum: 1, exclusiveMinimum: true }, 2, 1],
  ["a reference by $id", { $id: "T0", type: "array", items: { $ref: "T0" } }, [[[]]], [[1]]],
  ["a reference by anchor", { items: { $ref: "#s" }, definitions: { a: { $anchor: "s", ...STRING } } }, ["a"], [{}]],
  ["a reference into a tuple", { type: "array", items: [STRING, { $ref: "#/items/0" }] }, ["a", "b"], ["a", {}]],
  [
    "one $id used twice",
    { properties: { a: { $id: "S", ...STRING }, b: { $id: "S", ...STRING } } },
    { b: "c" },
    { b: {} },
  ],
  [
    "patterned properties",
    { type: "object", patternProperties: { "^a": STRING }, additionalProperties: false },
    { ab: "c" },
    { b: "c" },
  ],
  [
    "fields named as keywords",
    { properties: { $ref: STRING, nullable: STRING, items: STRING } },
    { items: "a" },
    { $ref: {} },
  ],
  ["a field that is forbidden", { properties: { a: true, b: false } }, { a: 1 }, { b: 1 }],
])("%s goes out in a form that providers take, and is enforced as written", (_name, schema, good, bad) => {
  const contract = makeContract(JSON.parse(JSON.stringify(jsonSchemaOf(schema))), schema instanceof z.ZodType);
  expect(schemaProblem(contract.parameters)).toBeUndefined();
  expect(strictAjv.validate(contract.parameters, argumentsFor(contract, good))).toBe(true);
  expect(contract.judgeCall(argumentsFor(contract, good))).toEqual({ value: good, normalized: false });
  expect(contract.judgeCall(argumentsFor(contract, bad))).toHaveProperty("problems");
});

test("the form that goes out accepts each answer that the schema accepts, for any schema", () => {
  const key = fc.constantFrom("a", "b", "a b");
  const { schema, value } = fc.letrec((tie) => {
    const [inner, list] = [tie("schema"), fc.array(tie("schema"), { minLength: 1, maxLength: 2 })];
    const some = (fields) => fc.record(fields, { requiredKeys: [] });
    const open = fc.oneof(fc.boolean(), inner);
    return {
      schema: fc.oneof(
        { maxDepth: 2 },
        some({ type: fc.constantFrom("string", "integer", "null", "array", "object"), pattern: fc.constant("^a") }),
        some({ type: fc.constant("array"), prefixItems: list, items: open, maxItems: fc.nat(3) }),
        some({
          properties: fc.dictionary(key, open),
          patternProperties: fc.record({ "^a": inner }),
          additionalProperties: open,
        }),
        some({ oneOf: list, anyOf: list, not: inner }),
      ),
      value: fc.oneof(
        { maxDepth: 2 },
        fc.constantFrom("a", "b", 1, null),
        fc.array(tie("value"), { maxLength: 3 }),
        fc.dictionary(key, tie("value"), { noNullPrototype: true }),
      ),
    };
  });
  const original = new Ajv2020({ strict: false });
  fc.assert(
    fc.property(schema, fc.array(value, { minLength: 20, maxLength: 20 }), (written, values) => {
      const { parameters } = makeContract({ properties: { field: written } });
      expect(schemaProblem(parameters)).toBeUndefined();
      for (const field of values.filter((each) => original.validate(written, each)))
        expect(strictAjv.validate(parameters, { field })).toBe(true);
    }),
    { seed: 18, numRuns: 120 },
  );
});

test("what a provider may refuse reaches the model in words", () => {
  const { parameters } = makeContract({ properties: { a: { type: "string", pattern: "^(?!x)", unit: "ms" } } });
  expect(parameters.properties.a).toEqual({
    type: "string",
    description: 'Its schema also has {"pattern":"^(?!x)","unit":"ms"}',
  });
});

test.each([
  [{ verdict: "string" }, /"verdict" is not a JSON Schema keyword. Write fields/],
  [{ type: "object", verdict: STRING }, /"verdict" is not/],
  [{ type: "array", items: { file: "string" } }, /"file" is not/],
  [{ type: "object", properties: {}, require: ["a"] }, /Did you mean "required"/],
  [{ properties: { a: "string" } }, /"a" must be a schema/],
  [{ $ref: "https://example.invalid/a" }, /points to no schema inside it/],
  [{ type: "strng" }, /malformed/],
  [{ type: "number", minimum: "3" }, /malformed/],
])("the slip %j is refused", (schema, error) => {
  expect(() => makeContract(schema)).toThrow(error);
});

test("a zod type that no JSON can be is refused with the remedy", () => {
  expect(() => jsonSchemaOf(z.object({ at: z.date() }))).toThrow(/JSON has no date.*transform/);
});

test("null means absent only in an optional field that cannot be null", () => {
  const row = z.object({
    id: z.int(),
    note: z.string().optional(),
    owner: z.string().nullish(),
    tags: z.array(z.string()).optional(),
  });
  const contract = makeContract(jsonSchemaOf(z.object({ rows: z.array(row) })), true);
  expect(contract.judgeCall({ rows: [{ id: 1, note: null, owner: null }] })).toEqual({
    value: { rows: [{ id: 1, owner: null }] },
    normalized: true,
  });
  expect(contract.judgeCall({ rows: [{ id: null }] }).problems).toEqual(["rows.0.id: must be integer, got null"]);
  expect(contract.judgeCall({ rows: [{ id: 1, tags: [null] }] })).toHaveProperty("problems");
});
