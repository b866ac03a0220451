import { describe, expect, test } from "vitest";
import { NEVER } from "../support/model.ts";
import { entriesOf, startPi } from "../support/rpc.ts";
import { checkSpans } from "../support/spans.ts";
import { ownWorld } from "../support/suite.ts";
import { fixture, HOSTS, readJson, until, write } from "../support/world.ts";

const FAN_OUT = `await spawn({ prompt: "first", text: true });
  const all = Promise.all(Array.from({ length: 20 }, (_, n) => spawn({ prompt: "hang " + n, text: true })));`;

describe.each(HOSTS)("how a run ends on Pi %s", (host) => {
  async function begin(rest, more) {
    const world = await ownWorld(host);
    world.model.child = ({ prompt }) => (prompt === "first" ? "done" : NEVER);
    const pi = await startPi(world, ["-e", fixture("reload.ts")]);
    const file = await pi.sessionFile();
    const ended = Promise.allSettled([pi.run(`${FAN_OUT} ${rest}`, more)]).then(([{ value }]) => value);
    await until(() => world.model.open === 6);
    return { world, pi, file, ended };
  }

  async function expectStopped({ world, file }) {
    const [id] = await until(
      () => world.runIds().filter((each) => readJson(world.runFile(each, "run.json")).endedAt).length && world.runIds(),
    );
    await until(() => world.model.open === 0);
    expect(world.model.requests).toHaveLength(7);
    expect(checkSpans(entriesOf(file, "codemode-runscope"))).toBe(42);
    expect([2, 21].map((n) => world.childRecord(`${id}-${n}`).status)).toEqual(["aborted", "aborted"]);
  }

  const WAIT = "while (!(await tools.ls({})).includes('go')) await new Promise((r) => setTimeout(r, 20));";

  test.each([
    ["a timeout", "await all", /timed out[\s\S]*Finished: "first"[\s\S]*resume: "\w{10}"/, { timeoutMs: 4000 }],
    ["a throw", `${WAIT} throw new Error("boom")`, /boom[\s\S]*Finished: "first"/],
    ["a return", `${WAIT} return 1`, /so stopped: "0", "1".* and 12 more\. Use await/],
  ])("%s stops running children, and queued ones never start", async (_name, rest, message, more) => {
    const run = await begin(rest, more);
    run.world.write("go", "");
    const { text } = await run.ended;
    expect(text).toMatch(message);
    expect(text).toMatch(/Children: 1 succeeded, 20 failed; 110 tokens, \$0.0020.$/);
    await expectStopped(run);
  });

  test("so does Esc", async () => {
    const run = await begin("await all");
    await run.pi.send("abort");
    expect(await run.ended).toMatchObject({
      isError: true,
      text: expect.stringMatching(/Cancelled[\s\S]*1 succeeded, 20 failed/),
    });
    await expectStopped(run);
  });

  test("so does a new session, which gets none of the old one's ledger", async () => {
    const run = await begin("await all");
    await run.pi.send("new_session");
    await expectStopped(run);
    expect(await run.pi.value("1 + 1")).toBe(2);
    expect(await run.pi.entries("codemode-runscope")).toEqual([]);
  });

  // Pi 1.x does not reload during a turn. The console's tests reload during a run on both.
  test.runIf(host === "0.73")("so does a reload", async () => {
    const run = await begin("await all");
    await run.pi.command("/again");
    await expectStopped(run);
    await run.ended;
    expect((await run.pi.run("1 + 1")).details.runId).toMatch(/^\w{10}$/);
  });

  test.each(["stdin", "SIGTERM"])("so does quitting by %s", async (how) => {
    const run = await begin("await all");
    await (how === "stdin" ? run.pi.quit() : run.pi.kill("SIGTERM"));
    await expectStopped(run);
  });

  test("a Pi that is itself a child cannot spawn", async () => {
    const world = await ownWorld(host);
    for (const env of [{ PI_SUBAGENT_DEPTH: "1" }, { PI_SUBAGENT_CHILD: "1" }]) {
      const result = await (await startPi(world, [], env)).value('await spawn({ prompt: "x", text: true })');
      expect(result).toMatchObject({ kind: "crashed", error: expect.stringContaining(Object.keys(env)[0]) });
    }
    expect(
      (await (await startPi(world, [], { PI_SUBAGENT_DEPTH: "0" })).value('await spawn({ prompt: "x", text: true })'))
        .ok,
    ).toBe(true);
  });

  test("Node works in the session's directory, wherever Pi was started", async () => {
    const world = await ownWorld(host);
    world.write("here.txt", "session");
    const first = await startPi(world);
    await first.run("1");
    const file = await first.sessionFile();
    await first.quit();
    write(`${world.home}/here.txt`, "elsewhere");
    const pi = await startPi({ ...world, cwd: world.home });
    await pi.send("switch_session", { sessionPath: file });
    const code = `import { readFileSync } from "node:fs"; import { readFile } from "node:fs/promises"; import { execSync } from "node:child_process";
      [readFileSync("here.txt", "utf8"), await readFile("here.txt", "utf8"), String(execSync("cat here.txt"))]`;
    expect(await pi.value(code)).toEqual(["session", "session", "session"]);
  });
});
