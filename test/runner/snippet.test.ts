import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { SANDBOX_GLOBALS } from "../../src/compile/needs-node.ts";
import { LIMITS } from "../../src/config/limits.ts";
import { resultForModel } from "../../src/session/report/for-model.ts";
import { timeOutWhen } from "../support/deadline.ts";
import { sharedFake } from "../support/fake-host.ts";
import { ENGINES, isRunning, latch } from "../support/suite.ts";
import { until } from "../support/world.ts";

// The real limits take many seconds to fill.
Object.assign(LIMITS, { nodeHeapMb: 128, nodeMemoryBytes: 512 * 2 ** 20 });

const it = sharedFake();

describe.each(ENGINES)("a snippet in the $engine engine", ({ engine, on }) => {
  const run = (code, more) => it.pi.run(on(code), more);

  test.each([
    ["export default", "export default { a: 1 }", '{"a":1}'],
    ["return", "if (true) return [1]; return 2", "[1]"],
    ["a last expression", "const n: number = await Promise.resolve(4); n * 2", "8"],
    ["code after the export", "const list = []; export default list; list.push(1)", "[1]"],
    [
      "an exported function",
      "export default async function main() { return helper() }\nfunction helper() { return 5 }",
      "5",
    ],
    ["an exported promise", "export default Promise.resolve('as it is')", "as it is"],
    ["shadowed globals", "const log = 1; function spawn() { return 2 }; let z = 3; return log + spawn() + z", "6"],
    ["an enum and generics", "enum E { A = 7 }; const id = <T,>(x: T) => x; return id<number>(E.A)", "7"],
    ["output instead of a last expression", "text('a'); 5", "a"],
    ["console output", "console.log('n', { a: 1 }); return 1", '1\n<console_output>\nn {"a":1}\n</console_output>'],
    ["timers", "await new Promise((r) => setTimeout(r, 5)); return AbortSignal.abort().aborted", "true"],
    ["no result", "const a = 1", "The snippet gave no result. Use export default or return."],
  ])("takes its result from %s", async (_name, code, text) => {
    expect(await run(code)).toMatchObject({ text, isError: false, details: { engine } });
  });

  test("has the whole console", async () => {
    const code =
      'console.time(); console.group("g"); console.table([7]); console.count(); console.groupEnd(); console.timeEnd()';
    expect((await run(code)).text).toMatch(/g\n[\s\S]*7[\s\S]*default: 1\n\s*default: .*ms/);
  });

  test("says when it stopped tool calls that were not awaited", async () => {
    expect((await run('tools.bash({ command: "exec sleep 60" }); return "found"')).text).toMatch(
      /^found\n\nNote: 1 tool call.*await/,
    );
  });

  test("keeps values readable that JSON cannot hold", async () => {
    const code = `const o = { map: new Map([["a", 1n]]), pairs: new Map([[1, 2]]), set: new Set([1]), error: new RangeError("no"),
        later: Promise.resolve(1), get bad() { throw new Error("getter") } }; o.self = o; return o`;
    expect(await it.pi.value(on(code))).toEqual({
      map: { a: "1n" },
      pairs: [[1, 2]],
      set: [1],
      error: { name: "RangeError", message: "no" },
      later: "[Promise: not awaited]",
      bad: "[unreadable: Error: getter]",
      self: "[Circular]",
    });
  });

  test("cuts a long result in the middle and keeps all of it in a file", async () => {
    const { text, report } = await run('return "start" + "é".repeat(40000) + "end"');
    const { fullOutputPath } = resultForModel(report);
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(16384);
    expect(text).toMatch(/^\[This result is cut.*\nstarté+\n.*\né+end$/);
    expect(text).toContain(fullOutputPath);
    expect(readFileSync(fullOutputPath, "utf8").replaceAll("\n", "")).toHaveLength(40008);
  });

  test("bounds logs and errors, and shows logs to the model only on failure", async () => {
    const fine = await run('for (let i = 0; i < 300; i++) log(i, "x".repeat(3000)); return 1');
    expect(fine.text).toBe("1");
    expect(fine.details.logs).toHaveLength(200);
    expect(fine.details.logs.at(-1)).toMatch(/^299 x+…$/);
    expect(Buffer.byteLength(fine.details.logs[0])).toBe(2048);
    const failed = await run('log("a clue"); throw new Error("y".repeat(50000))');
    expect(failed.text).toContain("a clue");
    expect(Buffer.byteLength(failed.text)).toBeLessThanOrEqual(16384);
  });

  test.each([
    [
      "a throw after types",
      "interface A {\n a: 1 }\nconst a: A = { a: 1 };\nthrow new Error('boom')",
      /boom\nat line 4:[\s\S]*> 4 \| throw/,
    ],
    ["bad syntax", "\nconst = 1", /SyntaxError.*\nat line 2/],
    ["a failed tool call", "\n\nawait tools.read({ path: 'missing' })", /ENOENT.*\nat line 3/],
    ["a thrown string", "throw 'plain'", /plain/],
    [
      "an unhandled rejection",
      "Promise.reject(new Error('lost')); await new Promise((r) => setTimeout(r, 60000))",
      /Unhandled rejection.*lost/,
    ],
    ["a rejection at the very end", "Promise.reject(new Error('last')); return 1", /last/],
    [
      "a throw in a timer",
      "setTimeout(() => { throw new Error('tick') }); await new Promise((r) => setTimeout(r, 60000))",
      /tick/,
    ],
    ["a wait for nothing", "await new Promise(() => {})", /can never settle/],
    ["endless recursion", "const f = () => f() + 1; f()", /RangeError|stack/],
    ["a runaway heap", "const all = []; for (;;) all.push(new Array(1e6).fill(1.5))", /out of memory/],
    ["endless printing", "for (;;) console.log('x'.repeat(1000))", /printed more than/],
  ])("fails only that run on %s", async (_name, code, message) => {
    const { text, isError } = await run(code);
    expect(text).toMatch(message);
    expect(isError).toBe(true);
    expect(await it.pi.value(on("1 + 1"))).toBe(2);
  });

  test.each(["for (;;) {}", "for (;;) await null", "for (;;) log('x')"])("stops %s at its timeout", async (loop) => {
    const ended = await timeOutWhen(
      it.pi,
      on(`await spawn({ prompt: "p", text: true }); ${loop}`),
      () => it.model.completed,
    );
    expect(ended).toMatchObject({ isError: true, text: expect.stringContaining("timed out after 50ms") });
  });

  test("lets a rejection wait for its handler while calls are in flight", async () => {
    const code = `const late = (async () => { throw new Error("x") })(); await tools.ls({}); return await late.catch(() => "caught")`;
    expect((await run(code)).text).toBe("caught");
  });

  test("leaves no global or timer to the next run", async () => {
    await run("globalThis.left = 1; setTimeout(() => { throw new Error('stale') }, 30); return 1");
    expect((await run("await new Promise((r) => setTimeout(r, 80)); return typeof left")).text).toBe("undefined");
  });
});

test("caps the timeout", async () => {
  it.world.config({ maxTimeoutMs: 300 });
  expect((await it.pi.run("for (;;);", { timeoutMs: 1e9 })).text).toContain("300ms, the user's maxTimeoutMs");
});

test("refuses an oversized snippet", async () => {
  expect((await it.pi.run(`return "${"x".repeat(600_000)}"`)).text).toContain("the limit is 524288");
});

test("resolves modules from the session's directory", async () => {
  it.world.write(
    "lib/twice.ts",
    "export const twice = (n: number): number => n * 2;\nexport const fail = () => { throw new Error('inside') }",
  );
  it.world.write("data.json", { n: 3 });
  it.world.write("plain.mjs", "export default 4");
  it.world.write("node_modules/esm/package.json", { type: "module", exports: { import: "./main.js" } });
  it.world.write("node_modules/esm/main.js", "export default 5");
  it.world.write("node_modules/cjs/index.js", "module.exports = 6");
  const code = `import { twice } from "./lib/twice"; import esm from "esm"; import { z } from "zod"; import type { Gone } from "gone";
      const name = "./plain.mjs";
      return [twice(1), require("./data.json").n, (await import(name)).default, esm, require("cjs"), z.int().parse(7), __dirname]`;
  expect(await it.pi.value(code)).toEqual([2, 3, 4, 5, 6, 7, it.world.cwd]);
  expect((await it.pi.run('import { fail } from "./lib/twice.ts"\n\nfail()')).text).toMatch(
    /at line 3[\s\S]*lib\/twice.ts:2/,
  );
  expect((await it.pi.run('1\nimport x from "absent"\nx')).text).toMatch(/Could not resolve "absent"\nat line 2/);
});

test("knows which globals the sandbox has", async () => {
  const names = await it.pi.value("Object.getOwnPropertyNames(globalThis)");
  expect([...SANDBOX_GLOBALS].filter((name) => !names.includes(name))).toEqual([]);
  expect(names.filter((name) => name in globalThis && !SANDBOX_GLOBALS.has(name))).toEqual([]);
});

test.each([
  ['{ "maxConcurency": 2 }', /codemode.json: unknown key "maxConcurency" \(did you mean "maxConcurrency"/],
  ['{ "maxConcurrency": 65 }', /maxConcurrency.*<=64/],
  ['{ "readOnly": "yes" }', /readOnly.*expected boolean/],
  ['{ "readOnly": true,\n "readOnly": false }', /line 2: "readOnly" is set twice/],
  ['{\n "node" "never" }', /codemode.json, line 2/],
])("refuses to run with the config %s", async (config, message) => {
  it.world.config(config);
  expect(await it.pi.run("1")).toMatchObject({ isError: true, text: expect.stringMatching(message) });
});

test("reads a config with a BOM, comments, CRLF and a trailing comma", async () => {
  it.world.config('\uFEFF{\r\n// mine\r\n"node": "never", "childModel": null,\r\n}');
  expect((await it.pi.run("process.pid")).text).toContain('node is "never"');
});

test.each(["execSync", "exec"])("ends a subprocess from %s with its run", async (launcher) => {
  const code = `require("child_process").${launcher}("sleep 600 & echo $! > ${launcher}.pid; wait"); for (;;);`;
  const running = it.pi.run(code);
  const pid = await until(() => it.world.has(`${launcher}.pid`) && Number(it.world.read(`${launcher}.pid`)));
  expect(isRunning(pid)).toBe(true);
  await Promise.all([it.pi.abort(), running]);
  await until(() => !isRunning(pid));
});

test("starts a deadline only when its run leaves the queue", async () => {
  const held = latch();
  it.model.child = () => held.promise;
  const first = it.pi.run('await spawn({ prompt: "p", text: true })');
  const second = it.pi.start("for (;;);", { timeoutMs: 50 });
  await until(() => it.model.open === 1);
  await sleep(100);
  expect(second.state.run.status).toBe("queued");
  held.resolve("fine");
  const [{ details }, { run, error, neverStarted }] = await Promise.all([first, second.done]);
  expect([error.message, neverStarted]).toEqual([expect.stringContaining("timed out after 50ms"), false]);
  expect(run.startedAt).toBeGreaterThanOrEqual(details.endedAt);
});

test("survives a flood of buffers", async () => {
  // Bounded, so that a broken guard fails this test and not the machine.
  const flood = "const all = []; while (all.length < 30) all.push(Buffer.alloc(5e7, 1)); for (;;);";
  expect((await it.pi.run(flood, { timeoutMs: 60_000 })).text).toContain("out of memory (512 MB with its buffers)");
  expect(await it.pi.value("process.pid; 1 + 1")).toBe(2);
});
