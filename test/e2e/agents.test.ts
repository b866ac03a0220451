import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { sharedPi } from "../support/suite.ts";
import { fixture, HOSTS, readJson, write } from "../support/world.ts";

const AUDITOR =
  "---\ndescription: Use when: in doubt\ntools: Read, Glob, mcp__calc__*\nmodel: sonnet\nskills: style\n---\nYou audit.";
const SWEEP = `export const meta = { name: "sweep", description: "Sweeps it" }
phase("Look")
return [args, await agent("{{1}}", { agentType: "local", model: "haiku" })]`;

describe.each(HOSTS)("a user's own files on Pi %s", (host) => {
  const it = sharedPi(host, (world) => {
    write(join(world.home, ".claude/agents/auditor.md"), AUDITOR);
    world.agentFile("skills/style/SKILL.md", "---\nname: style\ndescription: House style\n---\nUse tabs.");
    world.agentFile("mcp.json", {
      mcpServers: { calc: { command: process.execPath, args: [fixture("mcp-server.mjs")] } },
    });
    const models = readJson(join(world.agentDir, "models.json"));
    const { models: ofClaude } = models.providers.claude;
    ofClaude.splice(0, 1, ...["sonnet-4", "sonnet-4:batch"].map((id) => ({ ...ofClaude[0], id })));
    world.agentFile("models.json", models);
    world.write("AGENTS.md", "Project rules.");
    world.write(".claude/agents/local.md", "---\ndescription: Ours\n---\nYou are local.");
    world.write(".claude/workflows/sweep.js", SWEEP);
    return [];
  });

  test("an agent file gets the session's model, tools and skills by its own names", async () => {
    const { pi, model } = it;
    const result = await pi.value('await spawn({ prompt: "p", agentType: "auditor", text: true })');
    const fromServer = host === "0.73" ? [] : ["mcp__calc__add", "mcp__calc__fail", "mcp__calc__shout_back"];
    expect(result).toMatchObject({ ok: true, model: "claude/sonnet-4" });
    expect(model.requests[0].tools).toEqual(["find", ...fromServer, "read"]);
    expect(model.requests[0].system).toMatch(/Project rules\.\s+You audit\.[\s\S]*Use tabs\.$/);
  });

  test("/cx lists, asks for trust, and runs a workflow script with its JSON argument", async () => {
    const { pi, model, world } = it;
    expect(await pi.command("/cx")).toMatch(/auditor +Use when: in doubt[\s\S]*1 snippet or workflow and 1 agent file/);
    pi.answer = ({ options }) => options.at(-1);
    model.child = ({ prompt }) => prompt;
    const said = await pi.command('/cx sweep {"in": "a  b"}');
    expect(said.replace(/\n\s*/g, "")).toMatch(/^\[{"in": ?"a {2}b"},"\{\{1}}"\].*stood in.*haiku/);
    expect(model.requests[0].tools).toEqual(["bash", "edit", "find", "grep", "ls", "read", "write"]);
    const [{ runId, engine }] = await pi.entries("codemode-console");
    expect([engine, world.childRecord(`${runId}-1`).phase]).toEqual(["sandbox", "Look"]);
    expect(await pi.command("/cx")).toMatch(/project: .*workflows\n {2}sweep +Sweeps it[\s\S]*local +Ours/);

    expect(await pi.command(`/cx --resume ${runId}`)).toContain("1 replayed");
    world.agentFile("codemode/trust.json", { version: 1, projects: {} });
    expect(await pi.command(`/cx --resume ${runId}`)).toContain("Not trusted");
    expect(model.requests).toHaveLength(1);
  });

  test("the model runs a saved program by its name, but not an untrusted project's", async () => {
    const { pi, world } = it;
    write(join(world.home, ".claude/workflows/echo.js"), 'export const meta = { name: "echo" };\nreturn args.n + 1');
    world.agentFile("codemode/trust.json", { version: 1, projects: {} });
    expect(await pi.value(undefined, { name: "echo", args: '{"n": 41}' })).toBe(42);
    const refusal = async (params) => (await pi.run(undefined, params)).text;
    expect(await refusal({ name: "sweep" })).toContain("Not trusted");
    expect(await refusal({ name: "ecko" })).toContain('Did you mean "echo"?');
    expect(await refusal({ name: "echo", code: "1" })).toContain("not both");
  });
});
