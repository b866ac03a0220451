import * as fc from "fast-check";
import { expect, test } from "vitest";
import { bothEngines } from "../support/engines.ts";

const run = bothEngines();

async function expectSame(code) {
  const { sandbox, node } = await run(
    `const attempt = (f) => { try { return f() } catch (e) { return e.name } };\n${code}`,
  );
  expect(node.value, code).toBeDefined();
  expect(sandbox, code).toEqual(node);
}

test.each([
  'const u = new URL("http://a/?x=1"); u.searchParams.set("y", "2 é"); const first = u.href; u.search = "z=3"; [first, [...u.searchParams], u]',
  'const u = new URL("https://me:pw@Bücher.de:443/a/../b c"); u.port = "8"; u.hash = "h"; [u.origin, u.pathname, `${u}`]',
  '[attempt(() => new URL("no")), URL.canParse("no"), URL.parse("/a", "http://b"), new URL("http://a").searchParams instanceof URLSearchParams]',
  '[{ a: 1 }, [["b", "&"]], "?c=%zz+1&c", new Map([["d", 1]])].map((from) => String(new URLSearchParams(from)))',
  'const p = new URLSearchParams("b=1&a=2&b=3"); p.sort(); p.delete("b", "1"); [p.size, p.getAll("b"), Object.fromEntries(p)]',
  '[z.url().safeParse("https://a.b/c").success, z.url().safeParse("no").success]',
  'const bytes = new Uint8Array(4); [[...new TextEncoder().encode("é😀\\ud800")], new TextEncoder().encodeInto("aé😀", bytes), [...bytes]]',
  '["utf-8", "latin1", "utf-16le", "shift_jis", "none"].map((label) => attempt(() => new TextDecoder(label).decode(Uint8Array.of(0x93, 0xfa))))',
  "const d = new TextDecoder(); [d.decode(Uint8Array.of(0xef, 0xbb, 0xbf, 0xc3), { stream: true }), d.decode(Uint8Array.of(0xa9).buffer)]",
  'attempt(() => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(255)))',
  "const a = { list: [] }; a.list.push(a, a.list); const b = structuredClone(a); [b !== a, b.list[0] === b, b.list[1] === b.list]",
  'structuredClone([new Map([[{}, new Set([1n])]]), new Date(0), /a/gi, Object(2), Object("s"), new (class { a = 1; get b() { return 2 } })()])',
  'const e = structuredClone(new RangeError("x", { cause: [1] })); [e instanceof RangeError, e, Object.keys(e)]',
  'const a = structuredClone(Object.assign([, 1], { b: 2 })); [Object.keys(a), Object.keys(structuredClone(JSON.parse(`{"__proto__":1}`)))]',
  "const all = Uint16Array.of(1, 2, 3), [a, b] = structuredClone([all.subarray(1), new DataView(all.buffer, 2)]); a[0] = 9; [[...all], b.getUint16(0, true)]",
  "const b = new ArrayBuffer(2); [structuredClone(b, { transfer: [b] }).byteLength, b.byteLength]",
  "[() => 1, Symbol(), Promise.resolve(), new WeakMap(), [].values()].map((v) => attempt(() => structuredClone({ v })))",
  "globalThis.URL = 1; [new URLSearchParams('a').size, URL]",
])("the sandbox gives what Node gives for %s", expectSame);

test("any address, bytes and data come out as in Node", () =>
  fc.assert(
    fc.asyncProperty(
      fc.webUrl({ withQueryParameters: true, withFragments: true }),
      fc.array(fc.nat(255)),
      fc.json(),
      (...inputs) =>
        expectSame(`const [address, bytes, json] = ${JSON.stringify(inputs)}, text = new TextDecoder().decode(Uint8Array.from(bytes));
        [attempt(() => [new URL(address), [...new URL(address).searchParams]]), [...new TextEncoder().encode(text)],
          String(new URLSearchParams({ text })), structuredClone(JSON.parse(json))]`),
    ),
    { seed: 11, numRuns: 25 },
  ));
