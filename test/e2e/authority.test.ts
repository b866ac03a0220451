import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startPi } from "../support/rpc.ts";
import { ownWorld, sharedPi } from "../support/suite.ts";
import { fixture, HOSTS, list, readLines } from "../support/world.ts";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const GUARDS = ["-e", fixture("guards.ts")];
const BASH = { name: "bash", args: { command: "echo x > escaped" } };
const WRITE = { name: "write", args: { path: "escaped", content: "x" } };

const NODE_ESCAPES = [
  'import { writeFileSync } from "node:fs"; writeFileSync("escaped", "x")',
  'require("fs").writeFileSync("escaped", "x")',
  'process.getBuiltinModule("fs").writeFileSync("escaped", "x")',
  '(await import("node:" + "fs")).writeFileSync("escaped", "x")',
  'globalThis["pro" + "cess"].getBuiltinModule("fs").writeFileSync("escaped", "x")',
  'spawn.constructor("return process")().getBuiltinModule("fs").writeFileSync("escaped", "x")',
  `(await eval('import("node:fs")')).writeFileSync("escaped", "x")`,
];

const SESSIONS = [
  { name: "--tools read,codemode", hosts: HOSTS, args: ["--tools", "read,codemode"], why: "bash is not active" },
  {
    name: "an extension that switches tools off",
    hosts: HOSTS,
    args: ["--tools", "read,bash,write,codemode"],
    guard: "plan-mode",
    why: "bash is not active",
  },
  { name: "a hook that blocks bash", hosts: HOSTS, guard: "block", why: "not today" },
  {
    name: "a replaced bash",
    hosts: HOSTS,
    args: ["--tools", "read,bash,codemode"],
    guard: "replace-bash",
    why: "replaced",
  },
  { name: "readOnly", hosts: HOSTS, config: { readOnly: true }, why: "readOnly is set" },
];

test.each(SESSIONS.flatMap((session) => session.hosts.map((host) => ({ ...session, host }))))(
  "with $name on Pi $host, neither a snippet nor its child can write a file",
  async ({ host, args = [], guard, config = {}, why }) => {
    const world = await ownWorld(host);
    world.config(config);
    world.model.child = ({ turn }) => (turn === 0 ? { calls: [BASH, WRITE] } : "tried");
    const pi = await startPi(world, [...GUARDS, ...args], { GUARD: guard });
    const results = [];
    for (const code of NODE_ESCAPES) results.push(await pi.run(code));
    expect(results.map(({ isError }) => isError)).not.toContain(false);
    expect(results[0].text).toMatch(new RegExp(`Refused before it started.*${why}.*tools.read`));
    for (const { name, args: given } of [BASH, WRITE]) {
      await pi.run(`await tools.${name}(${JSON.stringify(given)})`);
      await pi.run(`await spawn({ prompt: "x", text: true, tools: ["${name}"] })`);
    }
    expect((await pi.value('await spawn({ prompt: "x", text: true })')).text).toBe("tried");
    expect(list(world.cwd)).toEqual([]);
  },
);

test.each(HOSTS)("the same attempts do write in an ordinary session of Pi %s", async (host) => {
  const world = await ownWorld(host);
  const pi = await startPi(world);
  await pi.run(NODE_ESCAPES[0]);
  world.model.child = ({ turn }) =>
    turn === 0 ? { calls: [{ name: "bash", args: { command: "cp escaped again" } }] } : "ok";
  await pi.run('await spawn({ prompt: "x", text: true, tools: ["bash"] })');
  expect(list(world.cwd)).toEqual(["again", "escaped"]);
});

test.each(HOSTS)(
  "children on Pi %s get no default tool that the session lacks, and no local search beside a remote read",
  async (host) => {
    const world = await ownWorld(host);
    const narrow = await startPi(world, ["--tools", "read,codemode"]);
    await narrow.run('await spawn({ prompt: "x", text: true })');
    expect((await narrow.value('await spawn({ prompt: "x", text: true, tools: ["grep"] })')).error).toContain(
      "started without it",
    );
    const remote = await startPi(world, GUARDS, { GUARD: "replace-read" });
    world.model.child = ({ results, tools }) =>
      results[0] ?? (tools.length > 0 ? { calls: [{ name: "read", args: { path: "a" } }] } : "no tools");
    const { text } = await remote.value('await spawn({ prompt: "x", text: true })');
    expect(text).toBe('read elsewhere: {"path":"a"}');
    expect(world.model.requests.slice(0, 2).map(({ tools }) => tools)).toEqual([["read"], ["read"]]);
  },
);

test("hooks see a child's calls in its own directory, and the code that asks for Node", async () => {
  const world = await ownWorld();
  world.write("it's here/a.txt", "needle");
  const calls = [
    ["read", { path: "a.txt" }],
    ["grep", { pattern: "needle" }],
    ["find", { pattern: "*.txt" }],
    ["ls", {}],
    ["bash", { command: "cat a.txt" }],
  ];
  world.model.child = ({ results }) =>
    results.length > 0 ? results.join("|") : { calls: calls.map(([name, args]) => ({ name, args })) };
  world.config({ node: "always" });
  const pi = await startPi(world, GUARDS);
  const code = `process.pid; await spawn({ prompt: "x", text: true, cwd: "it's here", tools: ${JSON.stringify(calls.map(([name]) => name))} })`;
  expect((await pi.value(code)).text).toBe("needle|a.txt:1: needle|a.txt|a.txt|needle");
  const [probe, ...hooked] = readLines(join(world.home, "hooked.jsonl"));
  expect(probe.input.command).toContain(code);
  expect(hooked.map(({ toolName }) => toolName).sort()).toEqual(["bash", "find", "grep", "ls", "read"]);
});

test("Node is refused where a hook wraps shell commands", async () => {
  const pi = await startPi(await ownWorld(), GUARDS, { GUARD: "wrap" });
  expect((await pi.run("process.pid")).text).toContain("rewrites this session's shell commands");
});

test("a tree diff shows the model no file that a hook keeps from it", async () => {
  const world = await ownWorld();
  world.repository({ "gone.txt": "was here\n" });
  world.git("rm", "-q", "gone.txt");
  world.write("secret.txt", "hunter2");
  world.write("open.txt", "public");
  const pi = await startPi(world, GUARDS, { GUARD: "block" });
  const { text } = await pi.run(
    'let diff; await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "x", sharesTree: true, gate: (_, c) => { diff = c.treeDiffs.a; return true } }] }); diff',
  );
  expect(text).toMatch(/secret.txt changed[\s\S]*-was here[\s\S]*\+public/);
  expect(text).not.toContain("hunter2");
});

test("neither a worktree nor context files get around a hook that guards a folder", async () => {
  const world = await ownWorld();
  world.repository({ "private/AGENTS.md": "hunter2", "open.txt": "public" });
  const calls = [
    { name: "read", args: { path: "private/AGENTS.md" } },
    { name: "grep", args: { pattern: "h", path: "private" } },
    { name: "read", args: { path: "open.txt" } },
  ];
  world.model.child = ({ results }) => (results.length > 0 ? results.join("|") : { calls });
  const pi = await startPi(world, GUARDS, { GUARD: "block" });
  expect((await pi.value('await spawn({ prompt: "x", text: true, worktree: true })')).text).toMatch(
    /blocked.*\|.*blocked.*\|public$/,
  );
  expect(
    (await pi.value('await spawn({ prompt: "x", text: true, cwd: "private", includeContextFiles: true })')).kind,
  ).toBe("crashed");
  expect(JSON.stringify(world.model.requests)).not.toContain("hunter2");
});

describe.each(HOSTS)("limits and audit on Pi %s", (host) => {
  const it = sharedPi(host, (world) => {
    world.write("a.txt", "alpha");
    return GUARDS;
  });
  const READ = 'tools.read({ path: "a.txt" })';

  test("calls past a count reject with the limit's name", async () => {
    it.world.config({ maxToolCalls: 3, toolCallLimits: { Read: 2 } });
    const code = `(await Promise.allSettled([${READ}, ${READ}, ${READ}, tools.ls({}), tools.ls({})])).map((r) => r.reason?.message ?? "ok")`;
    expect(await it.pi.value(code)).toEqual([
      "ok",
      "ok",
      expect.stringContaining("toolCallLimits.read limit (2)"),
      "ok",
      expect.stringContaining("maxToolCalls limit (3)"),
    ]);
  });

  test.runIf(host === "1.12")("maxToolConcurrency bounds the calls in flight", async () => {
    it.world.config({ maxToolConcurrency: 2 });
    const { events } = await it.pi.run(
      'await Promise.all(Array.from({ length: 8 }, () => tools.bash({ command: "sleep 0.05" })))',
    );
    let open = 0;
    const steps = { tool_execution_start: 1, tool_execution_end: -1 };
    const depths = events
      .filter(({ parentToolCallId }) => parentToolCallId)
      .map(({ type }) => {
        open += steps[type] ?? 0;
        return open;
      });
    expect(Math.max(...depths)).toBe(2);
  });

  test("tools holds what the host can vouch for", async () => {
    it.world.config({ readOnly: true });
    expect((await it.pi.value("Object.keys(tools)")).sort()).toEqual([
      "find",
      "grep",
      ...(host === "1.12" ? ["lookup"] : []),
      "ls",
      "read",
    ]);
    expect((await it.pi.run("tools.deploy({})")).text).toContain("readOnly is set");
  });

  test("the audit log has the program, each call and the outcome, in both files", async () => {
    it.world.config({ auditFile: "../audit/all.jsonl" });
    it.model.child = ({ turn }) => (turn === 0 ? { calls: [{ name: "ls", args: {} }, WRITE] } : "ok");
    const code = `await ${READ}; await tools.read({ path: "no" }).catch(() => {}); try { tools.absent } catch {}; await spawn({ prompt: "x", text: true })`;
    const { runId } = (await it.pi.run(code)).details;
    const path = it.world.runFile(runId, "audit.jsonl");
    const lines = readLines(path);
    expect(lines).toMatchObject([
      { type: "run_start", program: code, programSha256: sha256(code), engine: "sandbox" },
      {
        tool: "read",
        args: { path: "a.txt" },
        outcome: "ok",
        resultBytes: 5,
        resultSha256: sha256("alpha"),
        durationMs: expect.any(Number),
      },
      { tool: "read", outcome: "error", error: expect.stringContaining("ENOENT") },
      { tool: "absent", outcome: "refused" },
      { tool: "write", outcome: "refused", child: `${runId}-1` },
      { tool: "ls", outcome: "ok", child: `${runId}-1` },
      { type: "run_end", outcome: "completed" },
    ]);
    const { sessionId } = await it.pi.send("get_state");
    for (const [index, line] of lines.entries())
      expect(line).toMatchObject({ seq: index + 1, run: runId, session: sessionId, time: expect.stringMatching(/Z$/) });
    expect(readLines(join(it.world.agentDir, "audit/all.jsonl"))).toEqual(lines);
    expect(statSync(path).mode & 0o077).toBe(0);
  });

  test("a run does not start if its durable audit file cannot be written", async () => {
    const pi = await startPi(it.world, [], { CODEMODE_AUDIT_FILE: "/dev/full" });
    expect(await pi.run('await spawn({ prompt: "x", text: true })')).toMatchObject({
      isError: true,
      text: expect.stringContaining("/dev/full cannot be written"),
    });
    expect(it.model.requests).toEqual([]);
  });
});
