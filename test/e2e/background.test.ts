import { describe, expect, test } from "vitest";
import { examples } from "../support/guarded.ts";
import { ANSWER_COST, NEVER, obedientParent } from "../support/model.ts";
import { startPi } from "../support/rpc.ts";
import { latch, ownWorld, sharedPi } from "../support/suite.ts";
import { startTerminal } from "../support/terminal.ts";
import { HOSTS, readJson, readLines, until, write } from "../support/world.ts";

const job = (prompt) => `(await spawn({ prompt: "${prompt}", text: true })).text`;
const call = (args) => `CALL ${JSON.stringify([{ name: "codemode", args }])}`;
const isNotice = ({ text }) => text.startsWith("[Background run");
/** The notices in the model's context at its latest request. */
const notices = (model) =>
  model.parentRequests
    .at(-1)
    .messages.filter(isNotice)
    .map(({ text }) => text);
const statusOf = (world, id) => readJson(world.runFile(id, "run.json")).status;

describe.each(HOSTS)("background runs on Pi %s", (host) => {
  const it = sharedPi(host, (world) => {
    write(
      `${world.home}/listener.ts`,
      `import { appendFileSync } from "node:fs";
      export default (pi) => { for (const type of ["run_start", "child_start", "child_end", "run_end"])
        pi.events.on("codemode:" + type, (data) => appendFileSync(process.env.HOME + "/events.jsonl", JSON.stringify({ type, ...data }) + "\\n")) }`,
    );
    return ["-e", `${world.home}/listener.ts`];
  });
  const start = async (prompt, more) => (await it.pi.run(job(prompt), { background: true, ...more })).details.runId;
  const heldBack = () => {
    const answer = latch();
    it.model.child = ({ prompt }) =>
      prompt === "quick" ? "at once" : answer.promise.then(() => `result of ${prompt}`);
    return answer.resolve;
  };
  const woken = () => it.pi.next(({ type }) => type === (host === "0.73" ? "agent_end" : "agent_settled"));
  const about = (id) => notices(it.model).join().split(`[Background run ${id}`).length - 1;

  test("the model goes on meanwhile, is woken once for two results, and the cost is counted once", async () => {
    const release = heldBack();
    const before = (await it.pi.send("get_session_stats")).cost;
    const ids = [await start("a"), await start("b")];
    expect((await it.pi.run(job("quick"))).text).toContain("at once");
    const asked = it.model.parentRequests.length;
    await Promise.all([woken(), release()]);
    expect([it.model.parentRequests.length - asked, ...ids.map(about)]).toEqual([1, 1, 1]);
    expect(notices(it.model).at(-1)).toMatch(/not a message from the user[\s\S]*result of a\n\nChildren: 1 succeeded/);
    expect((await it.pi.send("get_session_stats")).cost - before).toBeCloseTo(host === "0.73" ? 0 : 3 * ANSWER_COST);
    const events = readLines(`${it.world.home}/events.jsonl`).filter(({ runId }) => runId === ids[0]);
    expect(events).toMatchObject([
      { type: "run_start", background: true },
      { type: "child_start", childId: `${ids[0]}-1` },
      { type: "child_end", status: "completed", usage: { totalTokens: 110 } },
      { type: "run_end", status: "completed" },
    ]);
  });

  test("a result that the model has waited for comes no second time, unless the waiting snippet failed", async () => {
    const release = heldBack();
    const [read, lost] = [await start("a"), await start("b")];
    expect(await it.pi.value(`await fleet.wait("${read}", { timeoutMs: 1 })`)).toEqual({
      id: read,
      done: false,
      status: "running",
    });
    const waiting = it.pi.run(
      `log("waiting"); await fleet.wait("${lost}"); (await fleet.wait("${read}")).text; throw 1`,
    );
    await it.pi.next(({ partialResult }) => partialResult?.details?.logs.length > 0);
    release();
    await waiting;
    await until(() => about(lost) === 1 && about(read) === 1);
    await until(async () => !(await it.pi.send("get_state")).isStreaming);

    const again = heldBack();
    const id = await start("c");
    const reading = it.pi.run(`log("waiting"); (await fleet.wait("${id}")).text`);
    await it.pi.next(({ partialResult }) => partialResult?.details?.logs.length > 0);
    again();
    expect((await reading).text).toContain("result of c");
    await it.pi.turn("anything new?");
    expect(about(id)).toBe(0);
  });

  test("a result that a snippet waited for and dropped is still reported", async () => {
    const release = heldBack();
    const id = await start("a");
    const reading = it.pi.run(`log("waiting"); (await fleet.wait("${id}")).status`);
    await it.pi.next(({ partialResult }) => partialResult?.details?.logs.length > 0);
    release();
    await reading;
    await until(() => about(id) === 1);
    await until(async () => !(await it.pi.send("get_state")).isStreaming);
  });

  test("fleet.cancel stops a run, and code that cannot start fails at once", async () => {
    it.model.child = () => NEVER;
    const id = await start("a");
    expect(await it.pi.value(`await fleet.cancel("${id}")`)).toMatchObject({ done: true, status: "aborted" });
    await until(() => it.model.open === 0);
    expect(await it.pi.run("const = 1", { background: true })).toMatchObject({
      isError: true,
      text: expect.stringContaining("SyntaxError"),
    });
  });

  test("Esc cancels what the turn began, names what goes on, and nothing wakes the model afterwards", async () => {
    const release = heldBack();
    const earlier = await start("earlier");
    const known = it.world.runIds();
    it.model.parent = (request) => (request.last.role === "tool" ? NEVER : obedientParent(request));
    const turn = it.pi.turn(call({ code: job("this turn"), background: true }));
    await until(
      () => it.model.open === 2 && it.model.parentRequests.at(-1).last.text.includes("goes on in the background"),
    );
    await it.pi.send("abort");
    const told = (await turn).find(({ method }) => method === "notify");
    it.model.parent = obedientParent;
    const cancelled = it.world.runIds().find((id) => !known.includes(id));
    expect(told.message).toMatch(new RegExp(`^Still going in the background: ${earlier} [^,]*$`));

    const asked = it.model.parentRequests.length;
    await Promise.all([it.pi.next(({ message }) => message?.details?.runIds?.includes(earlier)), release()]);
    expect([statusOf(it.world, earlier), statusOf(it.world, cancelled)]).toEqual(["completed", "aborted"]);
    await it.pi.turn("go on");
    expect([it.model.parentRequests.length - asked, about(earlier), about(cancelled)]).toEqual([1, 1, 1]);
  });

  test("leaving the session asks first, and reopening it offers to resume", async () => {
    it.model.child = () => NEVER;
    const id = await start("a");
    await until(() => it.model.open === 1);
    const sessionPath = await it.pi.sessionFile();
    const leave = async (confirmed) => {
      void it.pi.next(({ method }) => method === "confirm").then(({ id }) => it.pi.reply({ id, confirmed }));
      return (await it.pi.send("new_session")).cancelled;
    };
    expect([await leave(false), it.model.open]).toEqual([true, 1]);
    expect([await leave(true), statusOf(it.world, id)]).toEqual([false, "aborted"]);
    const offered = it.pi.next(({ method }) => method === "notify");
    await it.pi.send("switch_session", { sessionPath });
    expect((await offered).message).toContain(`/cx --resume ${id}`);
    await it.pi.turn("what happened?");
    expect([about(id), it.model.requests.length]).toEqual([1, 1]);
  });

  test("pi -p waits, and lets the model read the result", async () => {
    it.model.child = () => ({ text: "late answer", delayMs: 200 });
    it.model.parent = (request) =>
      request.last.text.includes("late answer") ? "I have read it." : obedientParent(request);
    const { stdout, code } = await it.world.print(call({ code: job("a"), background: true }));
    it.model.parent = obedientParent;
    expect([stdout, code]).toEqual(["I have read it.\n", 0]);
  });

  test("a /cx after piped text runs, and gets the text", async () => {
    it.world.agentFile("snippets/gate.ts", "({ ok: false, stdin, args })");
    const command = it.world
      .command(["-p", "/cx gate x"])
      .map((word) => `'${word}'`)
      .join(" ");
    const { stdout, code } = await it.world.exec(["sh", "-c", `printf 'refs/a\\nrefs/b' | ${command}`]);
    expect([JSON.parse(stdout), code, it.model.parentRequests]).toEqual([
      { ok: false, stdin: "refs/a\nrefs/b", args: ["x"] },
      1,
      [],
    ]);
  });
});

test("a result comes after the model's current tool calls, and renews no turn of its own", async () => {
  const world = await ownWorld();
  const pi = await startPi(world);
  const done = `until grep -qs '"status":"completed"' ${world.agentDir}/codemode/runs/*/run.json; do sleep 0.05; done; sleep 0.1`;
  await pi.calls([
    { name: "codemode", args: { code: job("a"), background: true } },
    { name: "bash", args: { command: done } },
  ]);
  expect(world.model.parentRequests.map(({ messages }) => messages.filter(isNotice).length)).toEqual([0, 1]);
});

test("in the terminal, a 60-child job goes on while the user talks, answers a guard and changes branch", async () => {
  const world = await ownWorld();
  const [asking, rest] = [latch(), latch()];
  world.model.child = async ({ prompt, turn, results }) => {
    if (prompt === "never") return NEVER;
    if (prompt !== "job 0") return rest.promise.then(() => "fine");
    await asking.promise;
    return turn === 0 ? { calls: [{ name: "bash", args: { command: "echo sudo" } }] } : results[0];
  };
  const terminal = await startTerminal(world, examples("1.12", "permission-gate.ts"), { columns: 80, rows: 24 });
  const code = `(await Promise.all(Array.from({ length: 60 }, (_, n) => spawn({ prompt: "job " + n, tools: ["bash"], text: true }))))[0].text`;
  await terminal.ask(call({ code }), "alt+g background");
  await terminal.press(["M-g"], "background: 6 running · 54 queued");
  await terminal.ask('CALL [{"name":"bash","args":{"command":"echo $((6*7))"}}]', /42[\s\S]*done/);
  asking.resolve();
  await terminal.see(/For the subagent[\s\S]*echo sudo/);
  await terminal.press(["Enter"], "1 done");
  rest.resolve();
  await until(() => notices(world.model).length > 0);
  expect(notices(world.model)).toEqual([expect.stringMatching(/sudo\s+Children: 60 succeeded/)]);
  await terminal.gone("alt+a fleet");

  world.agentFile("snippets/slow.ts", job("never"));
  await terminal.ask("/cx --bg slow", /\/cx slow runs in the background. alt\+a shows it[\s\S]*background: 1 running/);
  await terminal.ask("=6 * 9", "$1 54");
  await terminal.ask("/tree", "Session Tree");
  terminal.keys("PPage", "Enter");
  await terminal.see("Summarize");
  await terminal.press(["Enter"], "Stop 1 background run?");
  terminal.keys("Enter");
  await until(() => world.model.open === 0);
});
