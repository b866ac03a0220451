import { createHash } from "node:crypto";
import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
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

async function expectNoWrite({ world, pi }, why) {
  world.model.child = ({ turn }) => (turn === 0 ? { calls: [BASH, WRITE] } : "tried");
  const results = [];
  for (const code of NODE_ESCAPES) results.push(await pi.run(code));
  expect(results.map(({ isError }) => isError)).not.toContain(false);
  expect(results[0].text).toMatch(new RegExp(`Refused before it started.*${why}.*tools.read`));
  for (const { name, args } of [BASH, WRITE]) {
    await pi.run(`await tools.${name}(${JSON.stringify(args)})`);
    await pi.run(`await spawn({ prompt: "x", text: true, tools: ["${name}"] })`);
  }
  expect((await pi.value('await spawn({ prompt: "x", text: true })')).text).toBe("tried");
  expect(list(world.cwd)).toEqual([]);
}

describe.each(HOSTS)("neither a snippet nor its child can write a file on Pi %s", (host) => {
  async function begin(tools, guard) {
    const world = await ownWorld(host);
    return { world, pi: await startPi(world, [...GUARDS, "--tools", tools], { GUARD: guard }) };
  }

  test("with --tools read,codemode, where children get no default tool that the session lacks", async () => {
    const it = await begin("read,codemode");
    await expectNoWrite(it, "bash is not active");
    expect(it.world.model.requests.at(-1).tools).toEqual(["read"]);
    const { error } = await it.pi.value('await spawn({ prompt: "x", text: true, tools: ["grep"] })');
    expect(error).toContain("started without it");
  });

  test("with an extension that switches tools off", async () => {
    await expectNoWrite(await begin("read,bash,write,codemode", "plan-mode"), "bash is not active");
  });

  test("with a bash and a read that work elsewhere", async () => {
    const it = await begin("read,bash,codemode", "replace-bash-read");
    await expectNoWrite(it, "replaced");
    it.world.model.child = ({ results }) => results[0] ?? { calls: [{ name: "read", args: { path: "a" } }] };
    expect((await it.pi.value('await spawn({ prompt: "x", text: true })')).text).toBe('read elsewhere: {"path":"a"}');
  });
});

describe.each(HOSTS)("authority, limits and audit on Pi %s", (host) => {
  const it = sharedPi(host, () => GUARDS);
  beforeEach(async () => {
    it.world.emptyProject();
    rmSync(join(it.world.home, "hooked.jsonl"), { force: true });
    await it.pi.command("/guard none");
  });
  const READ = 'tools.read({ path: "a.txt" })';

  test("nothing is written past a hook that blocks bash", async () => {
    await it.pi.command("/guard block");
    await expectNoWrite(it, "not today");
  });

  test("nothing is written with readOnly", async () => {
    it.world.config({ readOnly: true });
    await expectNoWrite(it, "readOnly is set");
  });

  test("the same attempts do write where nothing forbids it", async () => {
    it.world.config({ node: "always" });
    await it.pi.run(NODE_ESCAPES[0]);
    it.model.child = ({ turn }) =>
      turn === 0 ? { calls: [{ name: "bash", args: { command: "cp escaped again" } }] } : "ok";
    await it.pi.run('await spawn({ prompt: "x", text: true, tools: ["bash"] })');
    expect(list(it.world.cwd)).toEqual(["again", "escaped"]);
  });

  test("hooks see a child's calls in its own directory, and the code that asks for Node", async () => {
    const { world, pi } = it;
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
    const code = `process.pid; await spawn({ prompt: "x", text: true, cwd: "it's here", tools: ${JSON.stringify(calls.map(([name]) => name))} })`;
    expect((await pi.value(code)).text).toBe("needle|a.txt:1: needle|a.txt|a.txt|needle");
    const [probe, ...hooked] = readLines(join(world.home, "hooked.jsonl"));
    expect(probe.input.command).toContain(code);
    for (const [toolName, input] of calls) {
      expect(hooked).toContainEqual({ toolName, input });
      const path = join("it's here", input.path ?? "");
      if (toolName !== "bash") expect(hooked).toContainEqual({ toolName, input: { ...input, path } });
    }
  });

  test("Node is refused where a hook wraps shell commands", async () => {
    const { pi } = it;
    await pi.command("/guard wrap");
    expect((await pi.run("process.pid")).text).toContain("rewrites this session's shell commands");
  });

  test("a tree diff shows the model no file that a hook keeps from it", async () => {
    const { world, pi } = it;
    world.repository({ "gone.txt": "was here\n" });
    world.git("rm", "-q", "gone.txt");
    world.write("secret.txt", "hunter2");
    world.write("open.txt", "public");
    await pi.command("/guard block");
    const { text } = await pi.run(
      'let diff; await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "x", sharesTree: true, gate: (_, c) => { diff = c.treeDiffs.a; return true } }] }); diff',
    );
    expect(text).toMatch(/-was here[\s\S]*\+public[\s\S]*secret.txt changed/);
    expect(text).not.toContain("hunter2");
  });

  test("neither a worktree nor context files get around a hook that guards a folder", async () => {
    const { world, pi } = it;
    world.repository({ "private/AGENTS.md": "hunter2", "open.txt": "public" });
    const calls = [
      { name: "read", args: { path: "private/AGENTS.md" } },
      { name: "grep", args: { pattern: "h", path: "private" } },
      { name: "read", args: { path: "open.txt" } },
    ];
    world.model.child = ({ results }) => (results.length > 0 ? results.join("|") : { calls });
    await pi.command("/guard block");
    expect((await pi.value('await spawn({ prompt: "x", text: true, worktree: true })')).text).toMatch(
      /blocked.*\|.*blocked.*\|public$/,
    );
    expect(
      (await pi.value('await spawn({ prompt: "x", text: true, cwd: "private", includeContextFiles: true })')).kind,
    ).toBe("crashed");
    expect(JSON.stringify(world.model.requests)).not.toContain("hunter2");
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
    it.world.write("a.txt", "alpha");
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
});
