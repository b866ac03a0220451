import { beforeEach, describe, expect, test } from "vitest";
import { answerFirst, expectFanOutStopped, FAN_OUT } from "../support/fan-out.ts";
import { entriesOf, startPi } from "../support/rpc.ts";
import { sharedPi } from "../support/suite.ts";
import { fixture, HOSTS, until, write } from "../support/world.ts";

describe.each(HOSTS)("how a run ends on Pi %s", (host) => {
  const it = sharedPi(host, () => ["-e", fixture("reload.ts")]);
  beforeEach(() => it.pi.send("new_session"));

  async function begin(pi = it.pi) {
    const { world } = it;
    world.model.child = answerFirst;
    const earlier = world.runIds();
    const file = await pi.sessionFile();
    const ended = Promise.allSettled([pi.run(`${FAN_OUT} await all`)]).then(([{ value }]) => value);
    await until(() => world.model.open === 6);
    return { world, pi, file, ended, earlier };
  }

  const expectStopped = ({ world, file, earlier }) =>
    expectFanOutStopped(world, () => entriesOf(file, "codemode-runscope"), earlier);

  test("Esc stops running children, and queued ones never start", async () => {
    const run = await begin();
    await run.pi.send("abort");
    expect(await run.ended).toMatchObject({
      isError: true,
      text: expect.stringMatching(/Cancelled[\s\S]*1 succeeded, 0 failed, 6 cancelled, 14 never started/),
    });
    await expectStopped(run);
  });

  test("so does a new session, which gets none of the old one's ledger", async () => {
    const run = await begin();
    await run.pi.send("new_session");
    await expectStopped(run);
    expect(await run.pi.value("1 + 1")).toBe(2);
    expect(await run.pi.entries("codemode-runscope")).toEqual([]);
  });

  // Pi 1.x does not reload during a turn. The console's tests reload during a run on both.
  test.runIf(host === "0.73")("so does a reload", async () => {
    const run = await begin();
    await run.pi.command("/again");
    await expectStopped(run);
    await run.ended;
    expect((await run.pi.run("1 + 1")).details.runId).toMatch(/^\w{10}$/);
  });

  test.each(["stdin", "SIGTERM"])("so does quitting by %s", async (how) => {
    const run = await begin(await startPi(it.world));
    await (how === "stdin" ? run.pi.quit() : run.pi.kill("SIGTERM"));
    await expectStopped(run);
  });

  test("Node works in the session's directory, wherever Pi was started", async () => {
    const { world, pi: first } = it;
    world.write("here.txt", "session");
    await first.run("1");
    const file = await first.sessionFile();
    await first.send("new_session");
    write(`${world.home}/here.txt`, "elsewhere");
    const pi = await startPi({ ...world, cwd: world.home });
    await pi.send("switch_session", { sessionPath: file });
    const code = `import { readFileSync } from "node:fs"; import { readFile } from "node:fs/promises"; import { execSync } from "node:child_process";
      [readFileSync("here.txt", "utf8"), await readFile("here.txt", "utf8"), String(execSync("cat here.txt"))]`;
    expect(await pi.value(code)).toEqual(["session", "session", "session"]);
  });
});
