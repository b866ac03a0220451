import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { parse } from "@babel/parser";
import { traverseFast } from "@babel/types";
import { expect, test } from "vitest";
import { ROOT } from "../support/world.ts";

/** A part of src may import only from itself and from the lines above it. */
const LAYERS = [
  ["package-root", "load-built"],
  ["base"],
  ["snippet-api"],
  ["config"],
  ["ports"],
  ["engine"],
  ["guest", "compile"],
  ["agent", "agent-files"],
  ["store"],
  ["state"],
  ["budget"],
  ["git"],
  ["tools"],
  ["reuse"],
  ["workflows"],
  ["children"],
  ["classify"],
  ["snippets"],
  ["fleet"],
  ["session"],
  ["pi"],
];
const PI_PACKAGE = /^@(mariozechner|earendil-works)\/pi-(?!codemode($|\/))/;

/** All that a module names: in imports and exports, of values or types, and in `import()`. */
function specifiersOf(code) {
  const found = [];
  const options = { sourceType: "module", plugins: ["typescript"], createImportExpressions: true, errorRecovery: true };
  traverseFast(parse(code, options), (node) => {
    const named = node.type === "TSImportType" ? node.argument : node.source;
    if (named?.type === "StringLiteral") found.push(named.value);
  });
  return found;
}

/** The first cycle in a list of `{ from, to }`, as the files on it. */
function findCycle(edges) {
  const clear = new Set();
  function visit(file, path) {
    if (path.includes(file)) return [...path.slice(path.indexOf(file)), file];
    if (clear.has(file)) return undefined;
    for (const { to } of edges.filter(({ from }) => from === file)) {
      const cycle = visit(to, [...path, file]);
      if (cycle) return cycle;
    }
    clear.add(file);
  }
  return edges.map(({ from }) => visit(from, [])).find(Boolean);
}

const files = readdirSync(join(ROOT, "src"), { recursive: true })
  .filter((path) => /\.(ts|mjs)$/.test(path))
  .map((path) => path.replaceAll("\\", "/"));
const imports = files.flatMap((from) =>
  specifiersOf(readFileSync(join(ROOT, "src", from), "utf8")).map((name) => ({ from, name })),
);
const edges = imports
  .filter(({ name }) => name.startsWith("."))
  .map(({ from, name }) => ({ from, to: posix.join(posix.dirname(from), name) }));
const partOf = (file) => file.split(/[/.]/)[0];
const layerOf = (file) => LAYERS.findIndex((parts) => parts.includes(partOf(file)));

test("the check sees each kind of import, and a cycle", () => {
  const code = `import "a"; import type { B } from "b"; export * from "c"; export type { D } from "d";
    type E = typeof import("e"); await import("f"); const text = 'import "no"'`;
  expect(specifiersOf(code)).toEqual([..."abcdef"]);
  expect(findCycle(["ab", "bc", "bd", "db"].map(([from, to]) => ({ from, to })))).toEqual([..."bdb"]);
});

test("each file of src is in a layer, and imports files of src", () => {
  expect(files.filter((file) => layerOf(file) < 0)).toEqual([]);
  expect(edges.filter(({ to }) => !files.includes(to))).toEqual([]);
});

test("no files import each other in a cycle", () => {
  expect(findCycle(edges)).toBeUndefined();
});

test("imports point one way", () => {
  expect(edges.filter(({ from, to }) => partOf(from) !== partOf(to) && layerOf(to) >= layerOf(from))).toEqual([]);
});

test("only src/pi imports Pi's packages", () => {
  const users = imports.filter(({ name }) => PI_PACKAGE.test(name));
  expect(users.filter(({ from }) => partOf(from) !== "pi")).toEqual([]);
  expect(users).not.toEqual([]);
});
