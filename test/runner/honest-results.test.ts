// What the model is told of a run, whatever the snippet made of it.
import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { configSchema } from "../../src/config/settings.ts";
import { dropEmpty } from "../../src/pi/description.ts";
import { readAsData, searchAsData } from "../../src/pi/tools/notices.ts";
import { textOf } from "../../src/ports.ts";
import { pageable } from "../../src/session/report/pageable.ts";
import { CallLimits } from "../../src/tools/call-limits.ts";
import { sharedFake } from "../support/fake-host.ts";
import { ENGINES } from "../support/suite.ts";

const it = sharedFake();

describe.each(ENGINES)("a command's result in the $engine", ({ on }) => {
  test("acts as its output, and stays a plain value", async () => {
    const code = `const r = await tools.bash({ command: "echo a b" });
      return [\`\${r}\`, r + "!", r.trim().split(" "), r.length, /b/.test(r), r.stdout, r.exitCode, r, { ...r }, structuredClone(r)]`;
    const plain = { output: "a b\n", exit_code: 0 };
    expect(await it.pi.value(on(code))).toEqual([
      "a b\n",
      "a b\n!",
      ["a", "b"],
      4,
      true,
      "a b\n",
      0,
      plain,
      plain,
      plain,
    ]);
  });

  test.each([
    ["try { await run() } catch { return 'failed' } return 'passed'", true],
    ["const { output } = await run(); return output", true],
    ["return `${await run()}`", true],
    ["const { exit_code } = await run(); return 0", false],
    ["return (await run()).exitCode", false],
    ["return { result: await run() }", false],
    ["await tools.bash({ command: 'true' }); return 0", false],
  ])("an unread exit code is reported: %s", async (code, reported) => {
    const { text } = await it.pi.run(on(`const run = () => tools.bash({ command: "echo no; exit 3" }); ${code}`));
    expect(text.includes('never looked at its exit_code: "echo no; exit 3" exited with 3')).toBe(reported);
  });
});

describe("closing lines", () => {
  const script = ({ prompt, turn }) => {
    if (prompt.includes("hopeless")) return { calls: [{ name: "give_up", args: { reason: "no way" } }] };
    if (prompt.includes("endless")) return { calls: [{ name: "ls", args: { turn } }] };
    if (prompt.includes("stuck")) return { calls: [{ name: "ls", args: {} }] };
    if (prompt.includes("flaky")) return it.model.requests.filter((r) => r.prompt === prompt).length > 1 ? "ok" : "";
    return prompt.includes("broken") ? { status: 400, error: "bad request" } : "ok";
  };
  const run = async (code) => {
    it.model.child = script;
    return (await it.pi.run(code)).text;
  };
  const stage = (fields) => `await runWorkflow({ name: "w", stages: [{ id: "s", ${fields} }] })`;

  test("a failed child can be told from its namesakes", async () => {
    const text = await run(`for (const file of ["a.ts", "broken.ts", "c.ts"])
      await spawn({ agent: "auditor", prompt: "Audit " + file + " well", text: true });
      await spawn({ agent: "alone", prompt: "hopeless", outputSchema: { type: "object" } })`);
    expect(text).toMatch(/1 crashed \("auditor" \[\w+-2: broken\.ts\]\)/);
    expect(text).toContain('1 empty ("alone")');
  });

  test("items that never started are counted as such", async () => {
    it.world.config({ maxSpawns: 3, maxConcurrency: 1 });
    const text = await run(`${stage('prompt: "do", foreach: [...Array(50).keys()]')}; return 0`);
    expect(text).toContain("1 of 50 items failed and 46 never started");
    expect(text).toContain("Children: 3 succeeded, 1 failed, 46 never started;");
  });

  test.each([
    ['await spawn({ prompt: "broken", text: true })', true],
    ['throw new Error("a typo")', true],
    [stage('prompt: "a", gate: () => ({ revise: "no" })'), true],
    [stage("prompt: () => missing"), true],
    [stage('prompt: "do", foreach: ["a", "broken"], maxFailures: 1'), true],
    ['await spawn({ prompt: "hopeless", outputSchema: { type: "object" } })', false],
    ['await spawn({ prompt: "a", text: true, tools: ["nonesuch"] })', false],
    ['await spawn({ prompt: "endless", text: true, maxTurns: 2 })', false],
    ['await spawn({ prompt: "stuck", text: true })', false],
    [stage('prompt: "hopeless", outputSchema: { type: "object" }'), false],
    [stage('prompt: "flaky", retries: 1'), false],
  ])("resuming is advised only where it helps: %s", async (code, advised) => {
    const text = await run(`await spawn({ prompt: "first", text: true }); ${code}; return 0`);
    expect(text).toMatch(/[1-9] failed|Stage "s"|a typo/);
    expect(text.includes("call codemode with resume")).toBe(advised);
  });
});

describe("a result that is too long", () => {
  test("says so first, and is saved as JSON with a line for each row", async () => {
    const { text } = await it.pi.run(
      "return { rows: Array.from({ length: 3000 }, (_, id) => ({ id, label: 'billing' })) }",
    );
    const path = /^\[This result is cut .* saved to (\S+)\]\n/.exec(text)[1];
    const saved = readFileSync(path, "utf8");
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(16 * 1024);
    expect(JSON.parse(saved).rows).toHaveLength(3000);
    expect(saved.split("\n")[2]).toBe('{"id":0,"label":"billing"},');
  });

  test("has no line that read cannot show, and loses nothing", () => {
    const long = fc
      .tuple(fc.string({ unit: "grapheme", minLength: 1 }), fc.nat(9000))
      .map(([text, times]) => text.repeat(times));
    const output = fc.oneof(
      long,
      fc.array(fc.oneof(long, fc.jsonValue()), { maxLength: 4 }).map((value) => JSON.stringify(value)),
    );
    fc.assert(
      fc.property(output, (whole) => {
        const { text } = pageable(whole);
        expect(text.replaceAll("\n", "") === whole.replaceAll("\n", "")).toBe(true);
        expect(text.split("\n").every((line) => line.isWellFormed() && Buffer.byteLength(line) < 50 * 1024)).toBe(true);
      }),
      { seed: 17, numRuns: 30 },
    );
  });
});

describe("an extension's tool that is built on Pi's", () => {
  const says = (text) => ({ content: [{ type: "text", text }], isError: false });

  test("read is followed from page to page", async () => {
    const asked = [];
    const pages = [
      "b\nc\n\n[Showing lines 2-3 of 9 (50.0KB limit). Use offset=4 to continue.]",
      "d\n\n[5 more lines in file. Use offset=5 to continue.]",
    ];
    const outcome = await readAsData({ path: "f", offset: 2, limit: 3 }, async (args) =>
      says(pages[asked.push(args) - 1]),
    );
    expect([textOf(outcome.content), asked[1]]).toEqual(["b\nc\nd", { path: "f", offset: 4, limit: 1 }]);
  });

  test("a search is asked for more, put in order, and fails if it is still cut", async () => {
    const few = "b:9: x\n\n[100 matches limit reached. Use limit=200 for more, or refine pattern]";
    const search = (args, all) => searchAsData("grep", args, async ({ limit }) => says(limit > 100 ? all : few));
    expect(await search({}, "b:9: x\nb:10: x\na:1: x")).toMatchObject(says("a:1: x\nb:9: x\nb:10: x"));
    expect(await search({ limit: 1 })).toMatchObject(says("b:9: x"));
    expect(await search({ limit: 500 }, "No matches found")).toMatchObject(says(""));
    expect(await search({}, "b:9: x\n\n[50.0KB limit reached]")).toMatchObject({ isError: true });
  });
});

describe("toolCallLimits", () => {
  test("a misspelt tool stops the run before it starts", async () => {
    it.world.config({ toolCallLimits: { bsah: 1 } });
    const { text, isError } = await it.pi.run('await spawn({ prompt: "a", text: true })');
    expect([isError, it.model.requests]).toEqual([true, []]);
    expect(text).toContain('names "bsah", which is no tool. Did you mean bash?');
  });

  test("an inactive tool or another project's is let be, and a server's is checked once it has connected", () => {
    const session = { names: ["read", "mcp__wiki__search"], pending: [{ namespace: { name: "mcp__docs" } }] };
    const toolbox = {
      tools: () => session.names.map((name) => ({ name })),
      pending: () => session.pending,
      whyAbsent: (name) => (name === "reads" ? "It is not active." : undefined),
    };
    const toolCallLimits = { reads: 1, classify: 1, mcp__jira__search: 1, mcp__docs__serch: 1 };
    const limits = new CallLimits({ ...configSchema.parse({}), toolCallLimits }, toolbox);
    limits.count("read");
    Object.assign(session, { names: [...session.names, "mcp__docs__search"], pending: [] });
    expect(() => limits.count("mcp__docs__search")).toThrow(
      '"mcp__docs__serch", which is no tool. Did you mean mcp__docs__search?',
    );
  });
});

test("the Node question about a saved snippet names its arguments, and what it imports at any depth", async () => {
  it.world.write("lib/a.ts", 'import { b } from "../b.ts"; export const a = b + 1');
  it.world.write("b.ts", 'import "./lib/codemode-snippet.ts"; export const b = process.pid');
  // The snippet's own source has this name too.
  it.world.write("lib/codemode-snippet.ts", "console.log(1)");
  const [file, code] = [`${it.world.cwd}/job.ts`, 'import { a } from "./lib/a.ts"; import "node:fs"; a'];
  const askForNode = vi.fn(async () => "no");
  const host = it.pi.host();
  Object.assign(host.toolbox, { hasGuards: () => true, askForNode });
  const { error } = await it.pi.session.start({ entry: "tool", source: { code, file, args: ["x\ny"] } }, host).done;
  expect(error.message).toContain("the user said no");
  expect(askForNode.mock.calls[0][0].replaceAll(it.world.cwd, "").split("\n")).toEqual([
    '// The saved snippet "/job.ts"',
    '// It imports "lib/codemode-snippet.ts", "b.ts", "lib/a.ts"',
    `// The model's argument 1: "x\\ny"`,
    code,
  ]);
});

test("args may come as a value, and empty parameters are not given", () => {
  expect(dropEmpty({ name: "review", args: { base: "main" }, code: "", other: null })).toEqual({
    name: "review",
    args: '{"base":"main"}',
  });
});
