import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ownLibrary, script } from "../support/library.ts";
import { latch } from "../support/suite.ts";
import { ROOT } from "../support/world.ts";

const echo = ({ prompt }) => (prompt === "bad" ? { status: 400 } : `<${prompt}>`);

test("only a script with meta gets the layer, and it runs in the sandbox for the user too", async () => {
  const { pi } = await ownLibrary();
  const probe = "return [typeof agent, typeof process, typeof args]";
  expect(await pi.value(probe)).toEqual(["undefined", "undefined", "object"]);
  expect(await pi.value(script(probe), { entry: "snippet" })).toEqual(["function", "undefined", "undefined"]);
  expect(await pi.value(script("const phase = 1, args: number = 2; return phase + args"))).toBe(3);
  expect((await pi.run(script("\nprocess.exit()"))).text).toMatch(/process is not defined\nat line 3/);
  expect((await pi.run(script('import "node:fs"'))).text).toMatch(/cannot load modules.*\nat line 2/);
});

test("agent() gives text, data or null, with the parent's tools and in its phase", async () => {
  const { pi, model } = await ownLibrary();
  model.child = (request) => (request.tools.includes("submit_answer") ? { answer: { n: 1 } } : echo(request));
  const { report, text } = await pi.run(
    script(`phase("One")
      const all = [await agent("a", { label: "first", model: "sonnet", effort: "low" })]
      all.push(await agent("b", { phase: "Two", model: "haiku", schema: { type: "object", properties: { n: { type: "number" } } } }))
      all.push(await agent("bad", { agentType: "Explore" }))
      return [...all, budget.total, budget.spent() > 0, budget.remaining() > 1e15]`),
  );
  expect(JSON.parse(report.json)).toEqual(["<a>", { n: 1 }, null, null, true, true]);
  expect(report.children.map(({ phase, model }) => `${phase} ${model}`)).toEqual([
    "One other/sonnet",
    "Two scripted/main",
    "One scripted/main",
  ]);
  expect([0, 2].map((n) => model.requests[n].tools.join(" "))).toEqual([
    "bash find grep ls read write",
    "bash find grep ls read",
  ]);
  expect(text).toMatch(/default model stood in.*haiku[\s\S]*2 succeeded, 1 failed/);
});

test("pipeline() has no barrier, and a throw becomes null but is reported", async () => {
  const { pi, model } = await ownLibrary();
  const overtaken = latch();
  model.child = async (request) => {
    if (request.prompt === "slow") await overtaken.promise;
    if (request.prompt === "<fast> fast 1") overtaken.resolve();
    return echo(request);
  };
  const { report, text } = await pi.run(
    script(`return [
      await pipeline(["slow", "fast", 0], (item) => agent(item.trim()), (last, item, n) => agent([last, item, n].join(" "))),
      await parallel([() => agent("x"), () => { throw new Error("boom") }, agent("y")]),
    ]`),
  );
  expect(JSON.parse(report.json)).toEqual([
    ["<<slow> slow 0>", "<<fast> fast 1>", null],
    ["<x>", null, "<y>"],
  ]);
  expect(text).toMatch(/pipeline\(\): 1 of 3 threw[\s\S]*parallel\(\): 1 of 3 threw.*boom/);
});

test("a script stops at a budget, and resumes with its arguments without paying twice", async () => {
  const { pi, world, model } = await ownLibrary();
  world.agentFile(
    "workflows/job.js",
    script("const all = []; for (const p of args.list) all.push(await agent(p + '{{1}}')); return all"),
  );
  model.child = echo;
  world.config({ maxSpawns: 1 });
  const first = await pi.runSaved("job", '{"list": ["a", "b", "c"]}');
  expect([first.isError, first.text]).toEqual([true, expect.stringContaining("maxSpawns")]);
  world.config({});
  expect(await pi.value(undefined, { resume: first.details.runId })).toEqual(["<a{{1}}>", "<b{{1}}>", "<c{{1}}>"]);
  expect(model.requests).toHaveLength(3);
});

test("workflow() runs a saved script, one level deep, and nothing else", async () => {
  const { pi, world, inHome } = await ownLibrary();
  inHome(".claude/workflows/file.js", script('phase("In"); await agent("p"); return args.n + 1', "inner"));
  inHome(".claude/workflows/deep.js", script('return workflow("inner")', "deep"));
  inHome(".claude/workflows/broken.js", script("return (", "broken"));
  inHome(".claude/workflows/helper.js", "export const x = 1");
  world.write(".claude/workflows/theirs.js", script("return 1", "theirs"));
  world.write("loose.js", script("return 1"));
  const { report } = await pi.run(
    script(`const tried = (what) => workflow(what, { n: 1 }).catch((error) => error.message)
      return Promise.all(["inner", { scriptPath: "~/.claude/workflows/file.js" }, "deep", "broken", "helper", "theirs", "review", { scriptPath: "loose.js" }].map(tried))`),
  );
  const failures = [
    /one level deep/,
    /SyntaxError.*line 2/,
    /no saved/,
    /Not trusted/,
    /no workflow script/,
    /no saved/,
  ];
  expect(JSON.parse(report.json)).toEqual([2, 2, ...failures.map((pattern) => expect.stringMatching(pattern))]);
  expect(report.children[0].phase).toBe("inner: In");
});

test("a failed gate gives null, and resume tells the same child why", async () => {
  const { pi, model } = await ownLibrary();
  model.child = () => "done";
  const { report, text } = await pi.run(
    script(`return [
      await agent("fix", { label: "f", gate: "echo broken; exit 1" }),
      await agent("again", { resume: "f", gate: "true" }),
    ]`),
  );
  expect([JSON.parse(report.json), text]).toEqual([[null, "done"], expect.stringMatching(/f became null.*\nbroken/)]);
  expect(model.requests[1]).toMatchObject({ prompt: "fix", last: { text: expect.stringMatching(/broken\s+again$/) } });
});

test("the model runs a saved snippet by name, under its own authority", async () => {
  const { pi, world } = await ownLibrary();
  world.agentFile("snippets/echo.ts", "---\ntimeoutMs: 9000\nargument-hint: <a>\n---\n['{{1}}', args.length]");
  world.agentFile("snippets/node.ts", "process.pid");
  world.write(".pi/snippets/theirs.ts", "1");
  for (const args of ['"a b" 2', '["a b", 2]', ["a b", 2]])
    expect((await pi.runSaved("echo", args)).text).toBe('["a b",2]');
  world.config({ readOnly: true });
  expect((await pi.runSaved("node")).text).toContain("Refused before it started");
  await expect(pi.runSaved("theirs")).rejects.toThrow(/Not trusted/);
  await expect(pi.runSaved("ecoh")).rejects.toThrow(/Did you mean "echo"/);
  await expect(pi.runSaved("echo", "--help")).rejects.toThrow(/Nothing was run.\nUsage: .*echo <a>/);
});

test("a copy of a script that kept its meta hides nothing", async () => {
  const { pi, world } = await ownLibrary();
  for (const name of ["a-copy", "job", "job-copy"]) world.agentFile(`workflows/${name}.js`, script(`return "${name}"`));
  for (const name of ["a-copy", "job", "job-copy"]) expect((await pi.runSaved(name)).text).toBe(name);
});

test("the examples of docs/agents.md work", async () => {
  const { pi, world, model, inHome } = await ownLibrary();
  const page = readFileSync(join(ROOT, "docs/agents.md"), "utf8");
  const [file, snippet, workflow] = [...page.matchAll(/```(?:text|js)\n(.*?)```/gs)].map(([, code]) => code);
  inHome(".claude/agents/auditor.md", file);
  world.agentFile("workflows/audit.js", workflow);
  model.child = () => "fine";
  expect(await pi.value(snippet)).toBe("fine");
  expect((await pi.runSaved("audit", { files: ["a.ts", "b.ts"] })).text).toMatch(
    /^\["fine","fine"\][\s\S]*4 succeeded/,
  );
});

test("a script's follow-up to a failed gate replays", async () => {
  const { pi, model } = await ownLibrary();
  model.child = () => "ok";
  await pi.value(
    script(`await agent("build", { label: "b", gate: "echo 1 failed in $(date +%N)ns; false" });
    return [await agent("Explain the failure", { resume: "b" })]`),
  );
  model.requests.length = 0;
  await pi.value(undefined, { resume: pi.lastRunId });
  expect(model.requests.map((r) => r.last.text)).toEqual([]);
});

test.each(["sonnet", "inherit"])("agent() with resume takes the model %s", async (name) => {
  const { pi, model } = await ownLibrary();
  model.child = () => "ok";
  await pi.value(
    script(
      `await agent("a", { label: "b", model: "${name}" }); return [await agent("more", { resume: "b", model: "${name}" })]`,
    ),
  );
  expect(model.requests[1].model).toBe(model.requests[0].model);
  expect(model.requests[1].model).not.toBe("inherit");
});
