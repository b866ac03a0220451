// Resuming and merging beside a user who goes on working, and beside other runs.
import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { isApplied } from "../../src/git/merge.ts";
import { ownFake } from "../support/fake-host.ts";
import { NEVER } from "../support/model.ts";
import { until } from "../support/world.ts";

const nap = (ms) => new Promise((done) => setTimeout(done, ms));
/** A prompt is a list of calls, one a turn. The answer is the results. */
async function setUp(files = { "a.txt": "bug\n", "b.txt": "b\n" }) {
  const { world, model, pi } = await ownFake();
  world.repository(files);
  const script = ({ prompt, turn, results }) => {
    const step = JSON.parse(prompt)[turn];
    if (!step) return results.join("|") || "done";
    return { calls: [{ name: step[0], args: step[1] }], delayMs: step[2] };
  };
  model.child = script;
  const resume = (code) => {
    model.requests.length = 0;
    return pi.value(code, { resume: pi.lastRunId });
  };
  return {
    world,
    model,
    pi,
    resume,
    script,
    sent: () => model.requests.map(({ prompt, turn }) => `${turn} ${prompt}`),
  };
}
const child = (steps, more = "") =>
  `spawn({ prompt: ${JSON.stringify(JSON.stringify(steps))}, text: true, tools: ["read", "ls", "write", "bash"], ${more} })`;
const bash = (command, delay?) => ["bash", { command }, delay];
const write = (path, content, delay?) => ["write", { path, content }, delay];
const read = (path, delay?) => ["read", { path }, delay];
const IN_COPY = "worktree: true";

test("a builder that listed a folder in its copy replays, although the project has ignored files there", async () => {
  const { world, pi, resume, sent } = await setUp({ "a.txt": "a", ".gitignore": "dist\n" });
  world.write("dist/out.js", "x");
  await pi.value(`await ${child([["ls", {}], write("a.txt", "new")], IN_COPY)}`);
  await resume();
  expect(sent()).toEqual([]);
});

test("a reader looks again at a file that the user fixed during a long command of the run", async () => {
  const { world, pi, resume } = await setUp();
  const running = pi.value(
    `const r = await ${child([read("a.txt")])}; await tools.bash({ command: "touch .git/go; while [ ! -e .git/end ]; do sleep 0.05; done; sleep 1.1" }); r.text`,
  );
  await until(() => world.has(".git/go"));
  world.write("a.txt", "fixed\n");
  world.write(".git/end", "");
  await running;
  expect(await resume()).toBe("fixed\n");
});

test("going back to an earlier prompt makes its edit again", async () => {
  const { world, pi, resume } = await setUp();
  const code = (text) => `await ${child([write("a.txt", text)])}; (await ${child([read("a.txt")])}).text`;
  await pi.value(code("one"));
  await resume(code("two"));
  expect([await resume(code("one")), world.read("a.txt")]).toEqual(["one", "one"]);
});

test("a child that gave up is asked again", async () => {
  const { model, pi, resume } = await setUp();
  model.child = ({ turn }) => ({
    calls: [
      turn === 0
        ? { name: "bash", args: { command: "echo connection refused; false" } }
        : { name: "give_up", args: { reason: "the database is down" } },
    ],
  });
  await pi.value(`await spawn({ prompt: "p", tools: ["bash"], outputSchema: z.object({ n: z.number() }) })`);
  model.child = () => ({ answer: { n: 1 } });
  expect([(await resume()).error, model.requests.length]).toEqual([undefined, 1]);
});

test("an answer that ran out of turns is finished when there are more, and is not cached", async () => {
  const { model, pi, resume } = await setUp();
  model.child = ({ last, turn }) =>
    last.text.includes("last turn")
      ? "half"
      : turn < 3
        ? { calls: [{ name: "read", args: { path: "a.txt", n: turn } }] }
        : "whole";
  const code = (n) => `(await spawn({ prompt: "p", text: true, cache: true, maxTurns: ${n} })).text`;
  expect(await pi.value(code(2))).toBe("half");
  expect([await resume(code(50)), await pi.value(code(50))]).toEqual(["whole", "whole"]);
});

test("a long queue in the background and a waiting stage do not hold up a foreground spawn", async () => {
  const { world, model, pi } = await setUp();
  world.config({ maxConcurrency: 2 });
  model.child = ({ prompt }) => ({ text: "x", delayMs: prompt.startsWith("bg") ? 150 : 0 });
  pi.start('await Promise.all(Array.from({ length: 30 }, (_, n) => spawn({ prompt: "bg" + n, text: true }))); 1', {
    background: true,
  });
  await until(() => model.requests.length > 0);
  const second = pi.start('await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "edit", sharesTree: true }] })', {
    background: true,
  });
  await until(() => second.state.run.stages[0]?.status === "running");
  await nap(100);
  await pi.value('await spawn({ prompt: "short", text: true })');
  expect(model.requests.findIndex(({ prompt }) => prompt === "short")).toBeLessThan(29);
});

test("a paused run does not hold up a merge", async () => {
  const { world, model, pi } = await setUp();
  world.config({ maxConcurrency: 1 });
  const built = await pi.value(`await ${child([write("a.txt", "x")], IN_COPY)}`);
  model.reset();
  model.child = () => ({ text: "x", delayMs: 100 });
  const bg = pi.start(
    'await Promise.all(Array.from({ length: 30 }, (_, n) => spawn({ prompt: "bg" + n, text: true }))); 1',
    { background: true },
  );
  await until(() => model.requests.length > 0);
  bg.setPaused(true);
  expect((await pi.run(`(await merge(["${built.runId}"])).ok`, { timeoutMs: 2500 })).text).toBe("true");
});

test("a taken-up child's old patch stops waiting", async () => {
  const { model, pi, resume, script } = await setUp();
  model.child = (request) => (request.turn === 1 ? NEVER : script(request));
  const running = pi.run(
    `(await merge([await ${child([write("a.txt", "half"), write("a.txt", "whole")], IN_COPY)}])).ok`,
  );
  await until(() => model.requests.length === 2);
  await pi.abort();
  const first = await running;
  pi.lastRunId = first.details.runId;
  model.child = script;
  expect(await resume()).toBe(true);
  const fleet = pi.session.openFleet();
  await fleet.scan("all");
  const waiting = fleet
    .list("all")
    .flatMap(({ children }) => children.filter((c) => c.patchPath && !c.superseded && !isApplied(c.patchPath)));
  expect(waiting.map(({ runId }) => runId)).toEqual([]);
});

test("the model cannot resume the user's run", async () => {
  const { model, pi } = await setUp();
  model.child = () => "private answer";
  const { runId } = await pi.value('await spawn({ prompt: "private", text: true })', { entry: "console" });
  const id = pi.lastRunId;
  expect((await pi.value(`await spawn({ from: "${runId}", prompt: "x", text: true })`)).error).toContain(
    "not from one of the model's runs",
  );
  expect((await pi.run(undefined, { resume: id })).text).not.toContain("private answer");
});

test("a child replays although a link leads to the file that it wrote", async () => {
  const { world, pi, resume, sent } = await setUp();
  symlinkSync("a.txt", join(world.cwd, "CLAUDE.md"));
  await pi.value(`await ${child([bash("cat b.txt"), write("a.txt", "new")])}`);
  await resume();
  expect(sent()).toEqual([]);
});

test("a child replays in a project that is reached through a link", async () => {
  const { world, pi, resume, sent } = await setUp();
  const link = join(world.cwd, "../link");
  symlinkSync(world.cwd, link);
  const { host } = pi;
  pi.host = () => ({ ...host(), cwd: link });
  await pi.value(`await ${child([bash("cat b.txt"), write("a.txt", "new")])}`);
  await resume();
  expect(sent()).toEqual([]);
});

test("chains side by side replay in any order", async () => {
  const { pi, resume, sent } = await setUp();
  await pi.value(`await Promise.all([
    (async () => { await ${child([read("a.txt")])}; await tools.bash({ command: "sleep 0.4" }); await ${child([bash("echo A > a.txt")])}; })(),
    (async () => { await ${child([read("b.txt", 1500)])}; await ${child([write("b.txt", "B")])}; })()]); 1`);
  await resume();
  expect(sent()).toEqual([]);
});

test("a checker sees a builder's new write, whatever other command was going", async () => {
  const { pi, resume } = await setUp();
  const code = (text) => `const aside = ${child([bash(`: ${text}; sleep 1`), ["ls", {}, 2200]])};
    await ${child([bash(`echo ${text} > a.txt; sleep 1.5`, 400)])}; const c = await ${child([read("a.txt")])}; await aside; c.text`;
  expect(await pi.value(code("old"))).toBe("old\n");
  expect(await resume(code("new"))).toBe("new\n");
});

test("a worktree child starts over if the user edited its file after the copy was made", async () => {
  const { world, model, pi, resume } = await setUp();
  const builder = child([read("a.txt", 500), write("a.txt", "bug, reworded\n")], IN_COPY).replace(', "bash"]', "]");
  const running = pi.value(`const r = await ${builder}; [r.text, r.replayed, (await merge([r])).ok]`);
  await until(() => model.requests.length > 0);
  world.write("a.txt", "fixed\n");
  await running;
  expect(await resume()).toEqual(["fixed\n|written", null, true]);
});

test("commands run where git refuses the repository", async () => {
  const { world, pi } = await setUp();
  const bin = join(world.cwd, "../bin");
  mkdirSync(bin);
  writeFileSync(join(bin, "git"), '#!/bin/sh\necho "fatal: detected dubious ownership in repository" >&2; exit 128\n');
  chmodSync(join(bin, "git"), 0o755);
  vi.stubEnv("PATH", `${bin}:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(
    await pi.value(
      `const r = await ${child([bash("echo hi")])}; [r.ok, r.text, await tools.bash({ command: "echo own" }).then((x) => x.output, (e) => e.message)]`,
    ),
  ).toEqual([true, "hi\n", "own\n"]);
});

test("a merge whose last check is denied says what went in", async () => {
  const { world, pi } = await setUp();
  let checks = 0;
  pi.guard = (_name, args) => (args.command === "false" && ++checks === 2 ? "the user said no" : undefined);
  const merged = await pi.value(`await merge([await ${child([write("a.txt", "new")], IN_COPY)}], { check: "false" })`);
  expect([world.read("a.txt"), merged.applied.length]).toEqual(["new", 1]);
});

test("an edit is made again if the user reverted it during a later child's command", async () => {
  const { world, pi, resume } = await setUp();
  const running = pi.value(
    `await ${child([write("a.txt", "built")])}; await ${child([bash("touch .git/go; while [ ! -e .git/end ]; do sleep 0.05; done")])}; 1`,
  );
  await until(() => world.has(".git/go"));
  world.git("checkout", "a.txt");
  world.write(".git/end", "");
  await running;
  await resume();
  expect(world.read("a.txt")).toBe("built");
});

test("the user's fix of parser.py during a run of test_parser.py is the user's", async () => {
  const { world, model, pi } = await ownFake();
  world.repository({ "parser.py": "bug\n", "test_parser.py": "t\n" });
  model.child = ({ turn, results }) => (turn ? results[0] : { calls: [{ name: "read", args: { path: "parser.py" } }] });
  const running = pi.value(`const r = await spawn({ prompt: "p", text: true });
    await tools.bash({ command: "cat test_parser.py; touch .git/go; while [ ! -e .git/end ]; do sleep 0.05; done; sleep 1.1" }); r.text`);
  await until(() => world.has(".git/go"));
  world.write("parser.py", "fixed\n");
  world.write(".git/end", "");
  await running;
  expect(await pi.value(undefined, { resume: pi.lastRunId })).toBe("fixed\n");
});

test.each([
  ["the same builder", '"build"'],
  ["a builder with another prompt", "plan.text"],
])(
  "after an input changes and changes back, what %s wrote in between does not pass for the first result",
  async (_name, prompt) => {
    const { world, model, pi, resume } = await setUp({ input: "one" });
    model.child = ({ prompt, results: [input, written] }) => {
      if (!input) return { calls: [{ name: "read", args: { path: "input" } }] };
      return prompt === "plan" || written
        ? input
        : { calls: [{ name: "write", args: { path: "output", content: input } }] };
    };
    await pi.value(`const plan = await spawn({ prompt: "plan", text: true });
    await spawn({ prompt: ${prompt}, text: true, tools: ["read", "write"] })`);
    for (const input of ["two", "one"]) {
      world.write("input", input);
      expect([(await resume()).text, world.read("output")]).toEqual([input, input]);
    }
  },
);

test("a resume that puts a builder's file back costs a later command nothing at the next resume", async () => {
  const { world, pi, resume, sent } = await setUp();
  await pi.value(
    `await ${child([write("a.txt", "built")])}; await ${child([bash("cat a.txt"), write("b.txt", "checked")])}`,
  );
  world.write("a.txt", "spoilt");
  await resume();
  await resume();
  expect(sent()).toEqual([]);
});
