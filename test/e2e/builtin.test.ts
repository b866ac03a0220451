// Runs the same scripts through Pi's own codemode and through ours.
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startPi } from "../support/rpc.ts";
import { ENGINES, ownWorld } from "../support/suite.ts";
import { createWorld, fixture, write } from "../support/world.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const server = (...args) => ({ command: process.execPath, args: [fixture("mcp-server.mjs"), ...args] });
const caught = (code) => `try { ${code} } catch (e) { return [e instanceof Error, e.name, e.message] }`;
const threw = (code) => `try { ${code} } catch (e) { return e.name }`;
const QUESTION = '{ q: { type: "choice", instructions: "x", criteria: { a: "A" } } }';

const SCRIPTS = [
  'return await tools.read({ path: "a.txt" })',
  'const { output, exit_code } = await tools.bash({ command: "echo hi; exit 3" }); return { output, exit_code }',
  'const { type, mimeType } = await tools.read({ path: "pixel.png" }); return [type, mimeType]',
  'return await tools.write({ path: "b.txt", content: "x" })',
  'return [await tools.Read({ path: "a.txt" }), "read" in tools, "Read" in tools, typeof tools.then]',
  caught('await tools.read({ path: "missing" })'),
  caught("await tools.read({})"),
  threw("tools.absent({})"),
  threw("tools.mcp__calc()"),
  threw("await tools.codemode({ code: '1' })"),
  'return (await Promise.allSettled([tools.read({ path: "a.txt" }), tools.read({ path: "no" })])).map((r) => r.status)',
  'const a = tools.read({ path: "no" }); await tools.read({ path: "a.txt" }); return await a.catch(() => "late")',
  "return await tools.mcp__calc__add({ a: 1, b: 2 })",
  "return await tools.mcp__calc__fail({})",
  'return [await tools.mcp.calc.shout_back({ text: "a" }), await tools.MCP.Calc.shoutBack({ text: "b" }), await tools.mcp__calc.add({ a: 1, b: 1 })]',
  "return Object.keys(tools.mcp__calc)",
  'return await api("calc", "read", { query: "repeat a text", namespace: "calc" })',
  'return (await searchTools("add two numbers", { limit: 1 }))',
  'return [await describeTool("bash"), await describeTool("nothing"), await describeNamespace("calc")]',
  'return ALL_TOOLS.filter((t) => !["grep", "find", "ls"].includes(t.name))',
  'text("a"); text({ b: 1 }); text(undefined); console.log("c", 1, [2], NaN); console.error("d"); return null',
  'text("before"); exit(); text("after")',
  "try { text(1); exit() } catch { text(2) }",
  `image("data:image/jpeg;base64,${PIXEL}"); image({ type: "image", data: "${PIXEL}" }); image({ image_url: "data:image/png;base64,${PIXEL}" })`,
  threw('image("https://example.com/a.png")'),
  threw('image("data:image/png;base64,AAAA")'),
  'store("k", { n: 1 }); store("gone", 1); store("gone", undefined); return [load("k"), load("gone") === undefined]',
  threw("store(1, 2)"),
  "undeclared = 4; with ({ a: 1 }) { return [a + undeclared, 010] }",
  "return { date: new Date(0), nan: NaN, gone: undefined, list: [undefined, () => 1] }",
  'return await models.getModelOfType("classifier", "media", "judge")',
  'return [await models.getModelOfType("image", "media", "none"), (await models.getAvailableOfType("image")).map((m) => m.id), (await models.GetModelsOfType("chat", "scripted")).length]',
  `return await models.classify({ provider: "media", id: "judge" }, { state: { text: "a 0.5" }, questions: ${QUESTION} })`,
  `return (await models.classify({ provider: "media", id: "judge" }, { state: { text: "fail" }, questions: ${QUESTION} })).errorMessage`,
  threw('await models.classify({ provider: "media", id: "judge" }, { state: {}, questions: {} })'),
  threw(
    'await models.generateImages({ provider: "media", id: "painter" }, { input: [{ type: "text", text: "x" }] }, { apiKey: "x" })',
  ),
  'image((await models.generateImages({ provider: "media", id: "painter" }, { input: [{ type: "text", text: "x" }] })).output[0])',
];

/** Without what only presents a result: the built-in's header, our cost line, and where images were saved. */
function valuesOf({ text, content, isError }) {
  const bare = text
    .replace(/^Script \w+\nWall time.*\nOutput:\n\n?/, "")
    .replace(/\n*Models: .*$/, "")
    .replace(/\[Image saved to .*\]\n?/g, "");
  return { isError, text: bare.trim(), images: content.filter(({ type }) => type === "image") };
}

async function startBoth(world, args = []) {
  world.settings({ defaultTools: ["+codemode"], ...world.moreSettings });
  const bare = { ...world, command: (words) => [...world.program, ...words] };
  const [ours, builtin] = await Promise.all([startPi(world, args), startPi(bare, args)]);
  return { ours, builtin };
}

describe("the same script gives the same values", () => {
  let world;
  let both;
  beforeAll(async () => {
    world = await createWorld();
    world.write("a.txt", "alpha");
    world.write("pixel.png", Buffer.from(PIXEL, "base64"));
    world.agentFile("mcp.json", { mcpServers: { calc: server() } });
    both = await startBoth(world, ["-e", fixture("provider.ts")]);
    for (const pi of Object.values(both)) await pi.run('await api("calc")');
  });
  afterAll(() => world.close());

  test.each(SCRIPTS)("%s", async (script) => {
    const expected = await both.builtin.run(script);
    expect(expected.text).toMatch(/^Script completed/);
    for (const { on, engine } of ENGINES) {
      const result = await both.ours.run(on(script));
      expect(valuesOf(result)).toEqual(valuesOf(expected));
      expect(result.details.engine).toBe(engine);
    }
  });

  test("a later script loads what an earlier one stored", async () => {
    for (const pi of Object.values(both)) await pi.run('store("kept", { n: 1 })');
    const script = 'return load("kept")';
    const expected = valuesOf(await both.builtin.run(script));
    expect(expected.text).toBe('{"n":1}');
    for (const { on } of ENGINES) expect(valuesOf(await both.ours.run(on(script)))).toEqual(expected);
  });

  test("a script that probes for Node stays in the sandbox", async () => {
    const script =
      'return [typeof process, typeof require, typeof fetch === "function" && fetch.name, globalThis["pro" + "cess"]]';
    expect(valuesOf(await both.ours.run(script))).toEqual(valuesOf(await both.builtin.run(script)));
  });

  test("the options line sets the output bound and the deadline", async () => {
    const long = await both.ours.run('// @options: {"max_output_tokens": 20000}\nreturn "x".repeat(70000)');
    expect(long.text).toHaveLength(70000);
    const short = await both.ours.run('// @options: {"max_output_tokens": 10}\nreturn "x".repeat(500)');
    expect(short.text).toMatch(/^\[This result is cut.*\nx{19,20}\n\[… cut.*\nx{19,20}$/);
    expect((await both.ours.run('// @options: {"timeout_ms": 200}\nfor (;;);')).text).toContain(
      "timed out after 200ms",
    );
    expect((await both.ours.run('// @options: {"speed": 1}\n1')).isError).toBe(true);
  });

  test("an ignored failed call does not fail the script, and is reported", async () => {
    const { isError, text } = await both.ours.run(
      'tools.read({ path: "no" }); await tools.bash({ command: "sleep 0.2" }); return 1',
    );
    expect([isError, text]).toEqual([false, expect.stringMatching(/^1\n\nNote: 1 call.*ENOENT/)]);
  });

  test("decision models run four at a time and count toward the session once", async () => {
    const before = (await both.ours.send("get_session_stats")).cost;
    const code = `const ask = (text) => models.classify({ provider: "media", id: "judge" }, { state: { text }, questions: ${QUESTION} });
      await Promise.all(Array.from({ length: 19 }, () => ask("a"))); return +(await ask("peak")).answers.q.choice`;
    expect(await both.ours.value(code)).toBe(4);
    expect((await both.ours.send("get_session_stats")).cost - before).toBeCloseTo(0.2);
  });

  test("children mix with tools, and can be given an MCP tool", async () => {
    world.model.child = ({ results }) => results[0] ?? { calls: [{ name: "mcp__calc__add", args: { a: 20, b: 22 } }] };
    const code =
      'const r = await spawn({ prompt: await tools.read({ path: "a.txt" }), tools: ["mcp__calc__add"], text: true }); +r.text';
    expect(await both.ours.value(code)).toBe(42);
  });

  test('api("codemode") is our reference', async () => {
    expect((await both.ours.run('await api("codemode")')).text).toMatch(
      /function spawn[\s\S]*maxGateAttempts[\s\S]*route: "auto" \| "human";\n}$/,
    );
  });

  test("a direct call of an MCP tool is pointed to codemode", async () => {
    expect((await both.ours.calls([{ name: "mcp__calc__add", args: {} }]))[0].text).toContain(
      "call it from a codemode script",
    );
  });
});

test("a call waits for a server that is still connecting", async () => {
  const world = await ownWorld();
  const flag = join(world.home, "connect");
  world.agentFile("mcp.json", { mcpServers: { slow: server(flag) } });
  const both = Object.values(await startBoth(world));
  const script =
    'return await Promise.all([tools.MCP.Slow.Add({ a: 1, b: 2 }), api("slow"), tools.mcp__slow__none({}).catch((e) => e.name)])';
  const results = Promise.all(both.map((pi) => pi.run(script)));
  await Promise.all(both.map((pi) => pi.next(({ type }) => type === "tool_execution_update")));
  setTimeout(() => write(flag, ""), 700);
  const [ours, builtin] = (await results).map(valuesOf);
  expect(ours).toEqual(builtin);
  expect(ours.text).toContain('"sum":3');
});

describe.each(["on", "only"])('with codemode.mode "%s"', (mode) => {
  let world;
  let ours;
  let builtin;
  beforeAll(async () => {
    world = Object.assign(await createWorld(), { moreSettings: { codemode: { mode } } });
    ({ ours, builtin } = await startBoth(world));
  });
  afterAll(() => world.close());

  test("the other tools are presented the same way, at a small price", async () => {
    for (const pi of [ours, builtin]) await pi.run('return await tools.bash({ command: "true" })');
    const [mine, , theirs] = world.model.parentRequests.map(({ body, system }) => ({
      others: body.tools.filter((tool) => tool.function.name !== "codemode"),
      section: /<codemode>[\s\S]*<\/codemode>/.exec(system)?.[0],
    }));
    expect(mine).toEqual(theirs);
    expect(mine.others).toHaveLength(mode === "only" ? 0 : 4);
    // Lending the search tools must not change what later requests declare.
    expect(world.model.parentRequests[1].tools).toEqual(world.model.parentRequests[0].tools);
    expect(world.model.parentRequests[1].system).toEqual(world.model.parentRequests[0].system);
  });

  test.runIf(mode === "on")(
    "the store is shared with the built-in, follows the branch and survives a restart",
    async () => {
      await builtin.send("new_session");
      await builtin.run('store("k", "theirs")');
      const sessionPath = await builtin.sessionFile();
      await ours.send("switch_session", { sessionPath });
      expect(
        await ours.value('store("big", "x".repeat(2 * 2 ** 20)); const was = load("k"); store("k", "ours"); [was]'),
      ).toEqual(["theirs"]);
      expect((await ours.run('store("k", "lost"); throw 1')).isError).toBe(true);
      expect((await ours.run('store("k", "x".repeat(3 * 2 ** 20))')).text).toContain("limit of 2 MiB");
      expect(await ours.value('const n = load("big").length; store("big", undefined); n')).toBe(2 * 2 ** 20);
      await builtin.send("switch_session", { sessionPath });
      expect((await builtin.run('return load("k")')).text).toMatch(/ours$/);
      const { messages } = await ours.send("get_fork_messages");
      await ours.send("fork", { entryId: messages[1].entryId });
      expect(await ours.value('[load("k")]')).toEqual(["theirs"]);
    },
  );
});
