import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { SourceError } from "../../src/compile/parse.ts";
import { splitArguments } from "../../src/snippets/arguments.ts";
import { splitFrontmatter } from "../../src/snippets/frontmatter.ts";
import { fillPlaceholders } from "../../src/snippets/placeholders.ts";

const SEEDED = { seed: 5, numRuns: 400 };
const TRICKS = [
  "`",
  "${",
  "}",
  "\\",
  "\\n",
  "{{2}}",
  "'",
  '"',
  "\n",
  "\r",
  "\u2028",
  "\ud800",
  "*/",
  "//",
  "$&",
  "0",
  " ",
  "é",
];
const anyText = fc
  .array(fc.oneof(fc.constantFrom(...TRICKS), fc.string({ unit: "binary", maxLength: 3 })))
  .map((parts) => parts.join(""));
const evaluate = (source, args) => new Function(`return ${fillPlaceholders(source, args)}`)();

describe("placeholders", () => {
  test.each([
    '"<{{1}}>"',
    "'<{{args}}>'",
    "`<{{@}}>`",
    "String.raw`<{{1}}>`",
    '`<${"{{1}}"}>`',
    "`<${`{{1}}`}>` /* {{1}} */",
  ])("any argument comes back unchanged from %s", (source) =>
    fc.assert(
      fc.property(anyText, (text) => void expect(evaluate(source, [text])).toBe(`<${text}>`)),
      SEEDED,
    ),
  );

  test("in code and in a pattern, an argument is a value and never code", () =>
    fc.assert(
      fc.property(anyText, (text) => {
        const [value, matches] = evaluate("[{{1}}, /^{{1}}$/.test('{{1}}')]", [text]);
        expect([value, matches]).toEqual([typeof value === "number" ? Number(text) : text, true]);
      }),
      SEEDED,
    ));

  test.each([
    ["2 -{{1}}", ["-3"], 5],
    ["{{1}}.toFixed(1)", ["3"], "3.0"],
    ["{{1}}", ["007"], "007"],
    ["{{1}}", ["12345678901234567890"], "12345678901234567890"],
    ["[{{2:-5}}, '{{3}}', '{{0}}{{x}}']", ["a"], [5, "", "{{0}}{{x}}"]],
  ])("%s with %j", (source, args, value) => expect(evaluate(source, args)).toEqual(value));

  test("any source is filled on its own lines, or refused as a syntax error", () => {
    const source = fc.array(
      fc.constantFrom("{{1}}", "{{2:-x}}", "a", "`", "'", "/", "${", "}", "\n", "(", ")", "//", "\\", "+"),
    );
    return fc.assert(
      fc.property(source, anyText, (parts, text) => {
        const [filled] = [parts.join("")].map((code) => {
          try {
            return fillPlaceholders(code, [text]);
          } catch (error) {
            expect(error).toBeInstanceOf(SourceError);
            return code;
          }
        });
        expect(filled.split("\n")).toHaveLength(parts.join("").split("\n").length);
      }),
      SEEDED,
    );
  });
});

describe("arguments", () => {
  test.each([
    [`don't C:\\new\\table.ts "two words" ''`, ["don't", "C:\\new\\table.ts", "two words", ""]],
    [`"it's fine" --flag="a b" “smart quotes”`, ["it's fine", "--flag=a b", "smart quotes"]],
    [`'tis "never closed`, ["'tis", '"never', "closed"]],
    [`"C:\\my folder\\" next`, ["C:\\my folder\\", "next"]],
  ])("%s", (line, words) => expect(splitArguments(line)).toEqual(words));

  test("quoted words come back, and no line loses anything but quotes and spaces", () => {
    const bare = (text) => text.replace(/["'“”‘’\s]/g, "");
    return fc.assert(
      fc.property(fc.array(anyText), (texts) => {
        const words = texts.map((text) => text.replaceAll('"', ""));
        expect(splitArguments(words.map((word) => `"${word}"`).join(" "))).toEqual(words);
        expect(bare(splitArguments(texts.join(" ")).join(""))).toBe(bare(texts.join("")));
      }),
      SEEDED,
    );
  });
});

test.each([
  "---\ndescription: Fix: it\nargument-hint: [a]\ntimeoutMs: 60_000\n---",
  "---\ndescription: Fix: it\nargument-hint: [a]\ntimeoutMs: 60000",
  '/**\n * ---\n * Description: "Fix: it"\n * argumentHint: [a]\n * timeoutMs: 60000\n * ---\n */',
  "\n// ---\n// description: >\n//   Fix: it\n// argument_hint: [a]\n// timeoutms: 60,000\n// ---",
  ...["// Copyright 2026\n", "/* Copyright\n   2026 */\n\n", "#!/bin/x\n// -----\n// Licence: MIT\n// -----\n"].flatMap(
    (licence) => [
      `${licence}---\ndescription: Fix: it\nargument-hint: [a]\ntimeoutMs: 60000\n---`,
      `${licence}/*\n---\ndescription: Fix: it\nargument-hint: [a]\ntimeoutMs: 60000\n---\n*/`,
    ],
  ),
  "/*\n * Copyright 2026\n * ---\n * description: Fix: it\n * argument-hint: [a]\n * timeoutMs: 60000\n * ---\n */",
])("frontmatter %j", (block) => {
  const { frontmatter, code } = splitFrontmatter(`${block}\nreturn 1`);
  expect(frontmatter).toEqual({ description: "Fix: it", argumentHint: "[a]", timeoutMs: 60_000 });
  expect([new Function(code.replace(/^#!/, "//"))(), code.split("\n").length]).toEqual([
    1,
    block.split("\n").length + 1,
  ]);
});

test("frontmatter below code is pointed out, and code between two dividers is no frontmatter", () => {
  expect(splitFrontmatter('"use strict";\n/*\n---\ntimeoutMs: 5\n---\n*/').frontmatter.flaw).toContain(
    "line 3 is ignored",
  );
  expect(splitFrontmatter("// -----\nspawn({\ntimeoutMs: 5\n})\n// -----").frontmatter).toEqual({});
});
