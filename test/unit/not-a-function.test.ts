import { expect, test } from "vitest";
import { bothEngines } from "../support/engines.ts";

const run = bothEngines();
const failing = (code) => run(`const out = { a: {} }, n = 1, get = () => out, list = [];\n${code}`);

test.each([
  'out.split("\\n")',
  "out.a.b(n, out.a)",
  "n()",
  'out["split"](1)',
  "out[n]()",
  "out?.split(n)",
  "out.split`a`",
  "get().trim(get).split()",
  "out.map((x) => x.y())",
  "out.map(async function (x) { return x.y() }, 1)",
  "out.map(async (x) => { await x.y() })",
  "out.map(x => x.y())",
  "out.map(-n, n ? out.a : [n])",
  "out.map({ n, key: 1 })",
  "[1].map((x) => x.trim())",
  "out.split(String(n))",
  "JSON.stringify(out.trim())",
  "list.push(out.trim(), n)",
  "await 1; await 2; '😀😀😀😀é' + get().a + await out.split(await n) + get().a",
  "interface A {\n a: 1 }\nconst b: A = await (out as any).split(n)",
  "\r\n\r\nout.split(n)\r\n",
  "Math.sum(list)",
  "void (async () => out.split())(); await new Promise((done) => setTimeout(done, 60000))",
])("the sandbox names what Node names in %j", async (code) => {
  const { sandbox, node } = await failing(code);
  expect(sandbox.error.message).toMatch(/ is not a function$/);
  expect([sandbox.error.message, sandbox.error.line]).toEqual([node.error.message, node.error.line]);
});

test.each([
  ["list.push(out.trim())", "TypeError: out.trim or list.push is not a function"],
  ["[1].map(n)", "TypeError: the callback of map is not a function"],
])("where it knows less than Node, as in %s, it says what it knows", async (code, message) => {
  expect((await failing(code)).sandbox.error.message).toBe(message);
});
