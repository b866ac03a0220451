import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { agentFile, ownLibrary, script } from "../support/library.ts";

const spawnOf = (options) => `spawn({ prompt: "p", text: true, ...${JSON.stringify(options)} })`;
const ask = (options) => `await ${spawnOf(options)}`;

test("a file gives its prompt, tools, model and limits, and the call's options win", async () => {
  const { pi, model, inHome } = await ownLibrary();
  inHome(
    ".claude/agents/team/a.md",
    agentFile("name: checker\ntools: Read, Glob\nmodel: sonnet\nmaxTurns: 2", "Check it."),
  );
  model.child = ({ turn }) => (turn === 0 ? { calls: [{ name: "find", args: { pattern: "*" } }] } : "fine");
  expect(await pi.value(ask({ agentType: "Checker" }))).toMatchObject({ model: "other/sonnet", outOfTurns: true });
  expect(model.requests[0]).toMatchObject({ tools: ["find", "read"], system: expect.stringMatching(/Check it\.$/) });

  model.requests.length = 0;
  const own = {
    agentType: "kit:checker",
    model: "scripted/small",
    tools: ["find"],
    maxTurns: 5,
    systemPrompt: "Mine.",
  };
  const result = await pi.value(ask(own));
  expect([result.model, result.outOfTurns]).toEqual(["scripted/small", undefined]);
  expect(model.requests[0]).toMatchObject({ tools: ["find"], system: expect.stringMatching(/Check it\.\n\nMine\.$/) });
});

test("what the session lacks is said once, and a file adds no authority", async () => {
  const { pi, world, model } = await ownLibrary();
  world.config({ readOnly: true });
  pi.disabled = "other/sonnet";
  world.agentFile("agents/a.md", agentFile("tools: read, bash, WebFetch\nmodel: sonnet\nskills: gone\nmemory: user"));
  const { text } = await pi.run(`await Promise.all([1, 2, 3].map(() => ${spawnOf({ agentType: "a" })})); 0`);
  expect(model.requests.map(({ model, tools }) => [model, tools])).toEqual(Array(3).fill(["main", ["read"]]));
  expect(text.match(/^Note: .*/gm).map((note) => note.replace(/^Note: .*?: /, ""))).toEqual([
    "memory (a).",
    "sonnet.",
    "bash, WebFetch (a); the skill gone (a).",
  ]);
});

test("a refused or unknown type costs nothing, and a stage can have one", async () => {
  const { pi, model, inHome } = await ownLibrary();
  inHome(".claude/agents/guarded.md", agentFile("hooks:\n  Stop: x"));
  inHome(".agents/agents/writer.md", agentFile("tools: none", "You write."));
  expect((await pi.value(ask({ agentType: "guarded" }))).error).toMatch(/refused. In .*guarded.md, it sets hooks/);
  expect((await pi.value(ask({ agentType: "writr" }))).error).toContain('Did you mean "writer"?');
  expect(model.requests).toEqual([]);

  const stage = '{ id: "s", prompt: "p", agentType: "writer", gate: (o) => o.attempts > 1 || { revise: "again" } }';
  const { ok, outcomes } = await pi.value(`await runWorkflow({ name: "w", stages: [${stage}] })`);
  await pi.value(ask({ from: outcomes.s.runId }));
  const seen = model.requests.map(({ system, tools }) => [system.split("You write.").length - 1, tools]);
  expect([ok, seen]).toEqual([true, Array(3).fill([1, []])]);
});

test("a file's worktree gives way to sharesTree, and passes no script's gate unseen", async () => {
  const { pi, world, model } = await ownLibrary();
  world.repository({ "a.txt": "" });
  world.agentFile("agents/apart.md", agentFile("isolation: worktree"));
  model.child = ({ turn }) =>
    turn === 0 ? { calls: [{ name: "write", args: { path: "made", content: "x" } }] } : "ok";
  const { text } = await pi.run(script('return [await agent("p", { agentType: "apart", gate: "true" })]'));
  expect([text, world.has("made")]).toEqual([expect.stringMatching(/was not run[\s\S]*not merged yet/), false]);
  await pi.value(
    'await runWorkflow({ name: "w", stages: [{ id: "s", prompt: "p", agentType: "apart", sharesTree: true }] })',
  );
  expect(world.has("made")).toBe(true);
});

test("a project's files need trust, and nothing of them reaches the model without it", async () => {
  const { pi, world, model } = await ownLibrary();
  world.write(".claude/agents/theirs.md", agentFile("description: SECRET"));
  world.write(".pi/agents/both.md", agentFile("tools: none", "The project's."));
  world.agentFile("agents/both.md", agentFile("tools: none", "The user's."));
  symlinkSync("..", join(world.cwd, ".claude/agents/loop"));
  expect((await pi.value(ask({ agentType: "theirs" }))).error).toMatch(/not trusted.*--approve/);
  expect((await pi.run(ask({ agentType: "both" }))).text).toMatch(/Note: .*not trusted.*both\.md/);
  const listed = await pi.value('await api("agents")');
  expect(listed).toContain("Left out: 2 agent files");
  expect(listed).not.toMatch(/theirs|SECRET/);

  pi.trusted = true;
  await pi.value(ask({ agentType: "both" }));
  expect(model.requests.map(({ system }) => system.split("\n").at(-1))).toEqual(["The user's.", "The project's."]);
  expect(await pi.value('await api("agents")')).toContain("theirs: SECRET");
});

test("a label that names a file is said to be only a label", async () => {
  const { pi, world, model } = await ownLibrary();
  world.agentFile("agents/reviewer.md", agentFile("tools: none", "You review."));
  expect((await pi.run(ask({ agent: "reviewer" }))).text).toMatch(/Note: agent is only a label.*agentType: "reviewer"/);
  expect(model.requests[0].system).not.toContain("You review.");
  for (const options of [{ agent: "Plan" }, { agent: "reviewer", agentType: "reviewer" }])
    expect((await pi.run(ask(options))).text).not.toContain("Note:");
});

test("the definition counts for a resume and for the cache, and its description does not", async () => {
  const { pi, world, model } = await ownLibrary();
  const code = ask({ agentType: "a", cache: true });
  async function paidFor(fields, body) {
    world.agentFile("agents/a.md", agentFile(fields, body));
    model.reset();
    await pi.value(code, { resume: pi.lastRunId });
    return model.requests.length;
  }
  expect(await paidFor("tools: read", "One")).toBe(1);
  expect(await paidFor("tools: Read\ndescription: new", "One")).toBe(0);
  expect(await paidFor("tools: read", "Two")).toBe(1);
  expect(await paidFor("tools: read, grep", "Two")).toBe(1);
  expect(await paidFor("tools: read, grep\nmodel: small", "Two")).toBe(1);
  expect(await paidFor("tools: read, grep\nmodel: small\nthinking: high", "Two")).toBe(1);
  pi.lastRunId = undefined;
  expect(await paidFor("tools: read", "Two")).toBe(0);
});

test("skills go into the prompt, stay with a follow-up, and keep to what the user allows", async () => {
  const { pi, world, model } = await ownLibrary();
  const skills = { style: "description: d", deploy: "disable-model-invocation: true" };
  for (const [name, fields] of Object.entries(skills)) {
    world.agentFile(`skills/${name}/SKILL.md`, agentFile(fields, `How to ${name}.`));
    pi.skills.push({ name, path: join(world.agentDir, "skills", name, "SKILL.md") });
  }
  const { runId } = await pi.value(ask({ skills: ["style"] }));
  await pi.value(ask({ from: runId }));
  expect(model.requests.map(({ system }) => system)).toEqual(
    Array(2).fill(expect.stringMatching(/skills.style\.\n\nHow to style\.$/)),
  );
  expect((await pi.value(ask({ skills: ["styl"] }))).error).toContain('Did you mean "style"?');
  expect((await pi.value(ask({ skills: ["deploy"] }))).error).toContain("only the user");
  expect((await pi.value(ask({ skills: ["deploy"] }), { entry: "console" })).ok).toBe(true);
});

test("the catalogue has plugins' files and saved programs, and hundreds of names fit into a result", async () => {
  const { pi, world, inHome } = await ownLibrary();
  const install = (name, more) => [{ installPath: join(world.home, name), ...more }];
  const plugins = {
    "kit@m": install("kit"),
    "off@m": install("off"),
    "far@m": install("far", { projectPath: "/far" }),
  };
  inHome(".claude/plugins/installed_plugins.json", { version: 2, plugins });
  inHome(".claude/settings.json", { enabledPlugins: { "off@m": false } });
  for (const name of ["kit", "off", "far"]) inHome(`${name}/agents/x.md`, agentFile("description: Plugged in"));
  inHome("kit/workflows/sweep.js", script("", "sweep"));
  const listed = await pi.value('await api("agents")');
  expect(listed).toMatch(/^kit:x: Plugged in\n[\s\S]*^Explore: [\s\S]*^kit:sweep: Does sweep\n[\s\S]*^review /m);
  expect(listed).not.toMatch(/off:|far:/);

  for (let n = 0; n < 300; n++) inHome(`.claude/agents/agent-${n}.md`, agentFile(`description: ${"word ".repeat(80)}`));
  expect((await pi.run('await api("agents")')).text.match(/^agent-\d+: word/gm)).toHaveLength(300);
});
