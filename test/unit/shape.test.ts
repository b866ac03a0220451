import * as fc from "fast-check";
import { expect, test } from "vitest";
import { needsNode } from "../../src/compile/needs-node.ts";
import { SourceError } from "../../src/compile/parse.ts";
import { shapeSnippet } from "../../src/compile/shape.ts";

const FILLERS = [
  "// export default 0\n",
  "/* return\n0 */",
  "{ const s = 'export default 0' };",
  "if (!`\nreturn ${1}`) throw 1;",
  "(() => { return 0 })();",
  "await null\n;",
  "export {};",
  "/export default/.test('');",
  "\r\n",
];
const ENDINGS = [
  "export default N",
  "export default (\nN\n);",
  "return N",
  "N",
  "(N) // why",
  "const n = N; export { n as default }",
  "export const n = N\nn;;",
];

test("whatever surrounds the result, it is found and no line moves", () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.constantFrom(...FILLERS)),
      fc.constantFrom(...ENDINGS),
      fc.nat(),
      async (fillers, ending, n) => {
        const source = fillers.join("") + ending.replace("N", `${n}`);
        const { main } = shapeSnippet(source);
        const results = {};
        const returned = await new Function(`return ${main}`)()(results);
        expect(returned ?? results.exported ?? results.last).toBe(n);
        expect(main.split("\n")).toHaveLength(source.split("\n").length + 1);
      },
    ),
    { seed: 2, numRuns: 500 },
  ));

test("a soup of tokens becomes a valid function or a syntax error", () => {
  const tokens = "export|default|return|await|a|1|'s'|{|}|(|)|;|\n|=|const|function|=>|,|:|class|`|//|import".split(
    "|",
  );
  let accepted = 0;
  const check = (parts) => {
    let shape;
    try {
      shape = shapeSnippet(parts.join(" "));
    } catch (error) {
      expect(error).toBeInstanceOf(SourceError);
      return;
    }
    accepted++;
    if (!shape.typescript) expect(new Function(`return ${shape.main}`)()).toBeTypeOf("function");
  };
  return Promise.resolve(
    fc.assert(fc.property(fc.array(fc.constantFrom(...tokens), { maxLength: 5 }), check), { seed: 2, numRuns: 8000 }),
  ).then(() => expect(accepted).toBeGreaterThan(500));
});

test.each([
  ["const process = 1; process", undefined],
  ["a.process; ({ fetch: 1 }); 'require(1)'", undefined],
  ["let b: Buffer; import type { A } from 'a'", undefined],
  ["{ const fetch = 1 }\nfetch('')", "uses fetch (line 2)"],
  ["[URL, URLSearchParams, TextEncoder, TextDecoder, structuredClone]", undefined],
  ["({ process })", "uses process (line 1)"],
  ["await import('fs')", "loads a module"],
])("what %j needs of Node", (source, need) => expect(needsNode(shapeSnippet(source))).toBe(need));
