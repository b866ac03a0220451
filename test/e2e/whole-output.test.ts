// What a snippet gets from Pi's tools: all of it, in a fixed order, and with no notice.
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { hitsOf } from "../../src/pi/tools/notices.ts";
import { isRunning, ownWorld, sharedPi } from "../support/suite.ts";
import { fixture, HOSTS, ROOT, until } from "../support/world.ts";

const range = (count) => Array.from({ length: count }, (_, index) => index);
const MANY = range(1100).map((n) => `a-name-that-is-long-enough-to-fill-fifty-kilobytes-${1000 + n}.js`);
const ROWS = range(3000).map((n) => `row ${n} é\u2028${"x".repeat(20)}`);

function prepare(world) {
  for (const name of MANY) world.write(`many/${name}`, "// TODO\n");
  for (const path of ["a.md", "B.MD", "src/a.ts", "src/.hidden.ts", "src/deep/b c.ts", "lib/src/c.ts", "dist/d.ts"])
    world.write(path, "one\ntwo hit\nthree\nfour hit\nfive\n");
  for (const path of ["app/(shop)/[id]/page.tsx", "private/key.ts"]) world.write(path, "TOKEN-1 hit\n");
  world.write(".gitignore", "dist/\n");
  world.write("rows.csv", `${ROWS.join("\n")}\nTOKEN-1\n`);
  world.write("line.json", JSON.stringify(ROWS));
  world.write("empty/.keep", "");
  world.write("huge/file.bin", "first\n");
  truncateSync(join(world.cwd, "huge/file.bin"), 33 * 2 ** 20);
  return ["-e", fixture("token-guard.ts")];
}

describe.each(HOSTS)("on Pi %s", (host) => {
  const it = sharedPi(host, prepare);
  const resultOf = async (code) => {
    await it.pi.value(`store("value", await (async () => { ${code} })()); return 0`);
    return (await it.pi.entries("codemode-store")).at(-1).set.value;
  };
  const failure = (call) => `await ${call}.catch((error) => error.message)`;

  test("read gives a whole file, or just the lines asked for, as the redactors leave it", async () => {
    const got = await resultOf(`return [
      await tools.read({ path: "rows.csv" }), await tools.read({ path: "line.json" }),
      await tools.read({ path: "rows.csv", offset: 900, limit: 2050 }), await tools.read({ path: "a.md", offset: 2, limit: 2 }),
      ${failure('tools.read({ path: "huge/file.bin" })')}, await tools.read({ path: "huge/file.bin", limit: 1 }),
      ${failure('tools.read({ path: "rows.csv", offset: 9000 })')}]`);
    expect(got).toEqual([
      `${ROWS.join("\n")}\n[redacted]\n`,
      JSON.stringify(ROWS),
      ROWS.slice(899, 2949).join("\n"),
      "two hit\nthree",
      expect.stringContaining("over the 32 MiB"),
      "first",
      expect.stringContaining("beyond end of file"),
    ]);
  });

  test("searches give every hit in order, and nothing for none", async () => {
    const got = await resultOf(`return [
      await tools.find({ pattern: "*.js", path: "many" }), await tools.ls({ path: "many" }),
      await tools.grep({ pattern: "TODO", path: "many" }), await tools.find({ pattern: "*.js", path: "many", limit: 2 }),
      await tools.grep({ pattern: "hit", path: "src", limit: 1, context: 1 }), await tools.grep({ pattern: "row 7 ", path: "line.json" }),
      await tools.find({ pattern: "*.none" }), await tools.grep({ pattern: "none", path: "src" }),
      await tools.grep({ pattern: "hit", path: "src", glob: "b*" }), await tools.find({ pattern: "src/*.ts" }),
      ${failure('tools.grep({ pattern: "(" })')}, ${failure('tools.find({ pattern: "*", path: "gone" })')}]`);
    expect(got).toEqual([
      MANY.join("\n"),
      MANY.join("\n"),
      MANY.map((name) => `${name}:1: // TODO`).join("\n"),
      MANY.slice(0, 2).join("\n"),
      ".hidden.ts-1- one\n.hidden.ts:2: two hit\n.hidden.ts-3- three",
      `line.json:1: ${JSON.stringify(ROWS)}`,
      "",
      "",
      "deep/b c.ts:2: two hit\ndeep/b c.ts:4: four hit",
      `${host === "0.73" ? "lib/src/c.ts\n" : ""}src/.hidden.ts\nsrc/a.ts`,
      expect.stringContaining("regex parse error"),
      expect.stringContaining("gone"),
    ]);
  });

  test("a child still gets Pi's own output, whose notices hitsOf knows", async () => {
    const calls = [
      ...["grep", "find", "ls"].map((name) => ({
        name,
        args: { pattern: name === "grep" ? "TODO" : "*.js", path: "many" },
      })),
      { name: "find", args: { pattern: "*.none" } },
      { name: "ls", args: { path: "src" } },
    ];
    it.model.child = ({ turn }) => (turn === 0 ? { calls } : "done");
    await it.pi.value('return (await spawn({ prompt: "look", text: true })).ok');
    const [grep, find, ls, none, few] = it.model.requests[1].results.map(hitsOf);
    for (const { lines, cut } of [grep, find, ls]) {
      expect(cut).toBe(true);
      expect(lines.filter((line) => !line.startsWith("a-name"))).toEqual([]);
    }
    expect([none, few]).toEqual([
      { lines: [], cut: false },
      { lines: [".hidden.ts", "a.ts", "deep/"], cut: false },
    ]);
  });

  test("glob gives sorted files from the session's directory, under find's guards", async () => {
    const cases = [
      ["many/*.js", MANY.map((name) => `many/${name}`)],
      ["*.md", ["a.md"]],
      ["./src/*.ts", ["src/.hidden.ts", "src/a.ts"]],
      [
        ["**/*.ts", "src/a.ts", "!src/deep", "!{lib,private}/**"],
        ["src/.hidden.ts", "src/a.ts"],
      ],
      ["{src/deep,lib}/**/*.{ts,js}", ["lib/src/c.ts", "src/deep/b c.ts"]],
      ["app/(shop)/[id]/*", ["app/(shop)/[id]/page.tsx"]],
      ["**/(shop)/**", ["app/(shop)/[id]/page.tsx"]],
      [`${it.world.cwd}/lib/**`, ["lib/src/c.ts"]],
      ["src/*/", ["src/deep"]],
      ["gone/**", []],
      ["lib/*", expect.stringContaining("matches only folders")],
      ["private/*.ts", "private is off limits"],
      [7, expect.stringContaining("takes a pattern")],
    ];
    const got = await resultOf(`return [${cases.map(([pattern]) => failure(`glob(${JSON.stringify(pattern)})`))}]`);
    expect(got).toEqual(cases.map(([, expected]) => expected));
  });

  test("glob says so when it leaves out an ignored folder that the pattern names", async () => {
    it.world.git("init", "-q");
    const { text } = await it.pi.run('return [await glob("dist/*"), await glob("**/[cd].ts"), await glob("**/HEAD")]');
    expect(text).toMatch(/^\[\[\],\["lib.src.c.ts"\],\[\]\]\n\nNote: glob\(\) left out dist, which git ignores/);
  });

  test("hits inside .git, which Pi's searches give too, are pointed out", async () => {
    it.world.write(".git/description", "a needle");
    const { text } = await it.pi.run('return await tools.grep({ pattern: "needle", glob: "description" })');
    expect(text).toMatch(/^\.git.description:1: a needle\n\nNote: .* inside \.git/);
  });

  test("a command's output is whole and redacted, or the closing lines say that it is not", async () => {
    const got = await resultOf(`
      const results = [];
      for (const command of ["echo TOKEN-1; seq 5000", "seq 200000", "echo TOKEN-1; seq 200000"]) results.push(await tools.bash({ command }));
      return results.map((r) => [r.trim().split("\\n").length, r.slice(0, 3), r.truncated, r.exit_code])`);
    expect(got).toEqual([
      [5001, "[re", false, 0],
      [200_000, "1\n2", false, 0],
      [200_001, "[re", false, 0],
    ]);
    if (host !== "0.73") return;
    // This release forgets where it saved the output of a command that failed.
    const { text } = await it.pi.run(
      'const r = await tools.bash({ command: "seq 5000; exit 3" }); return [r.exit_code, r.trim().slice(-4)]',
    );
    expect(text).toBe('[3,"5000"]\n\nNote: The snippet got only a part of the output of bash seq 5000; exit 3');
  });

  test("background jobs of the snippet and of its children end with the run", async () => {
    const start = (name) => `sleep 600 >/dev/null 2>&1 & echo $! > ${name}.pid`;
    it.model.child = ({ turn }) =>
      turn === 0 ? { calls: [{ name: "bash", args: { command: start("child") } }] } : "ok";
    const { text } = await it.pi.run(`
      await tools.bash({ command: ${JSON.stringify(start("snippet"))} });
      await spawn({ prompt: "serve", text: true, tools: ["bash"] });
      return (await tools.bash({ command: "kill -0 $(cat child.pid) && kill -0 $(cat snippet.pid)" })).exit_code`);
    expect(text).toMatch(/^0\n\nNote: Jobs that a command left in the background were ended/);
    await until(() => ["child", "snippet"].every((name) => !isRunning(Number(it.world.read(`${name}.pid`)))));
  });

  test("an unknown parameter is refused", async () => {
    const { text, isError } = await it.pi.run('await spawn({ prompt: "a", text: true })', { timeout: 5 });
    expect([isError, it.model.requests]).toEqual([true, []]);
    expect(text).toContain('no parameter "timeout", so nothing ran. Did you mean timeoutMs?');
  });
});

test("the tool adds at most 3,300 bytes to a request of the parent", async () => {
  const sizes = [["-e", ROOT], []].map(async (extension) => {
    const world = Object.assign(await ownWorld("1.12"), { extension });
    await world.print("hello");
    return world.model.parentRequests[0].bytes;
  });
  const [ours, bare] = await Promise.all(sizes);
  expect(ours - bare).toBeGreaterThan(0);
  expect(ours - bare).toBeLessThanOrEqual(3300);
});
