import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { build, builders } from "../support/builders.ts";
import { ownFake } from "../support/fake-host.ts";
import { NEVER } from "../support/model.ts";
import { ENGINES } from "../support/suite.ts";
import { until } from "../support/world.ts";

// A child's shell inherits this process's environment here, and commits need an author.
for (const role of ["AUTHOR", "COMMITTER"])
  Object.assign(process.env, { [`GIT_${role}_NAME`]: "t", [`GIT_${role}_EMAIL`]: "t@localhost" });

test.each(ENGINES)("builders work side by side from the tree as it is, in the $engine engine", async ({ on }) => {
  const { world, pi, expectUntouched } = await builders();
  const jobs = [
    "cat a.txt untracked.txt; echo more >> a.txt; git commit -qam more; printf '\\0\\1\\2' > new.bin",
    "rm sub/b.txt; echo é > 'é b.txt'",
    "true",
  ];
  const results = await pi.value(on(`await Promise.all([${jobs.map(build)}])`));
  expect(results).toMatchObject([
    { text: expect.stringContaining("one\nuncommitted\nmine"), changedFiles: ["a.txt", "new.bin"] },
    { changedFiles: ["sub/b.txt", "é b.txt"] },
    { ok: true, changedFiles: [] },
  ]);
  expectUntouched();
  expect((await pi.value(undefined, { resume: pi.lastRunId }))[0]).toMatchObject({
    replayed: true,
    patchPath: results[0].patchPath,
  });
  for (const { patchPath } of results.slice(0, 2)) world.git("apply", patchPath);
  expect([world.read("a.txt"), world.read("new.bin"), world.has("sub/b.txt")]).toEqual([
    "one\nuncommitted\nmore\n",
    "\0\x01\x02",
    false,
  ]);
});

test("a child's own repository and branch end up in its patch, and what git ignores is named", async () => {
  const { world, pi, expectUntouched } = await builders();
  world.write(".git/info/exclude", "dist");
  const job =
    "git checkout -qb mine; git commit -q --allow-empty -m x; git init -q pkg; echo p > pkg/p.txt; mkdir dist; touch dist/out";
  expect((await pi.run(`(await ${build(job)}).changedFiles`)).text).toMatch(
    /^\["pkg\/p.txt"\]\n\nNote: .*ignores.*dist/,
  );
  expectUntouched();
});

test("an untracked repository in the project is left out", async () => {
  const { world, pi } = await builders();
  world.git("init", "-q", "scratch");
  world.write("scratch/s.txt", "s");
  const stages =
    '{ id: "a", prompt: "true", sharesTree: true }, { id: "b", prompt: "echo n > n.txt", tools: ["bash"], worktree: true }';
  expect((await pi.value(`await runWorkflow({ name: "w", stages: [${stages}] })`)).outcomes.b.changedFiles).toEqual([
    "n.txt",
  ]);
});

test("edits in a submodule show in a tree diff, and in a worktree's patch", async () => {
  const { world, pi } = await builders();
  world.git("clone", "-q", ".", "../library");
  world.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "lib");
  const stages = `{ id: "a", prompt: "echo x > lib/a.txt", tools: ["bash"], sharesTree: true, gate: (_, ctx) => ctx.treeDiffs.a.includes("-dirty") },
      { id: "b", prompt: "echo x > lib/n.txt", tools: ["bash"], worktree: true }`;
  expect((await pi.value(`await runWorkflow({ name: "w", stages: [${stages}] })`)).outcomes.b.changedFiles).toEqual([
    "lib/n.txt",
  ]);
});

test("a revision starts from its draft's changes", async () => {
  const { world, pi, expectUntouched } = await builders();
  world.model.child = ({ last }) =>
    last.role === "tool"
      ? "done"
      : { calls: [{ name: "write", args: { path: last.text.includes("again") ? "2.txt" : "1.txt", content: "x" } }] };
  const stage = `{ id: "a", prompt: "p", worktree: true, tools: ["write"], gate: (o) => o.changedFiles.length > 1 || { revise: "again" } }`;
  expect((await pi.value(`await runWorkflow({ name: "w", stages: [${stage}] })`)).outcomes.a).toMatchObject({
    ok: true,
    changedFiles: ["1.txt", "2.txt"],
  });
  expectUntouched();
});

test("a cancelled child's changes are saved", async () => {
  const { world, pi, expectUntouched } = await builders();
  const running = pi.run(`await ${build("echo half > half.txt # hang")}`);
  await until(() => world.model.requests.length === 2);
  await pi.abort();
  const [, patchPath] = /Saved patches of unfinished children: (.*)/.exec((await running).text);
  expect(readFileSync(patchPath, "utf8")).toContain("+half");
  expectUntouched();
});

test("outside a repository it fails before any request", async () => {
  const { world, pi } = await ownFake();
  expect(await pi.value(`await ${build("x")}`)).toMatchObject({
    kind: "crashed",
    error: expect.stringContaining("needs a git repository"),
  });
  expect(world.model.requests).toEqual([]);
});

const all = (jobs) => `await Promise.all([${jobs.map(build)}])`;

test("merge applies patches in order, keeps a conflict's patch, and a resume pays for nothing", async () => {
  const { world, pi } = await builders();
  const index = world.git("ls-files", "--stage");
  const code = `await merge(${all(["echo 1 > sub/b.txt", "echo 2 > sub/b.txt; echo 2 > two", "echo 3 > three", "true"])})`;
  const { text, report } = await pi.run(code);
  const merged = JSON.parse(report.json);
  expect(merged).toMatchObject({
    ok: false,
    applied: [{ files: ["sub/b.txt"] }, { files: ["three"] }],
    conflicts: [{ runId: `${report.run.id}-2`, files: ["sub/b.txt"] }],
  });
  expect([world.read("sub/b.txt"), world.has("two"), world.git("ls-files", "--stage")]).toEqual(["1\n", false, index]);
  expect(text).toMatch(/merge did not succeed: 1 patch was left out[\s\S]*1 patch is not merged yet/);
  world.model.reset();
  expect([(await pi.value(undefined, { resume: report.run.id })).applied.length, world.model.requests]).toEqual([
    2,
    [],
  ]);
});

test("a patch that breaks the check is taken out, and none is blamed for a check that failed before", async () => {
  const { world, pi } = await builders();
  const first = await pi.value(`await merge(${all(["touch bad", "touch good"])}, { check: "test ! -e bad" })`);
  expect([first.conflicts[0].cause, world.has("bad"), world.has("good")]).toEqual([
    expect.stringContaining("exited with code 1"),
    false,
    true,
  ]);
  expect((await pi.value(`await merge(${all(["touch x", "touch y"])}, { check: "test -e x -a -e y" })`)).ok).toBe(true);
  expect(await pi.value(`await merge(${all(["touch z"])}, { check: "echo still; false" })`)).toMatchObject({
    ok: false,
    applied: { length: 1 },
    checkOutput: expect.stringContaining("still"),
  });
});

test("merge takes stage outcomes and run ids of earlier runs, and never passes over a failed child", async () => {
  const { world, pi } = await builders();
  const stage = `{ id: "a", foreach: ["touch p", "touch q"], prompt: (_, item) => item, tools: ["bash"], worktree: true }`;
  expect(
    (await pi.value(`await merge(await runWorkflow({ name: "w", stages: [${stage}, { id: "b", prompt: "true" }] }))`))
      .applied,
  ).toHaveLength(2);
  const { runId } = await pi.value(`await ${build("touch later")}`);
  const made = pi.lastRunId;
  expect([(await pi.value(`await merge(["${runId}"])`)).ok, world.has("later")]).toEqual([true, true]);
  expect((await pi.value(undefined, { resume: made })).replayed).toBe(true);
  expect(await pi.value(`await merge([await spawn({ prompt: " ", text: true })])`)).toMatchObject({
    ok: false,
    conflicts: [{ cause: expect.stringContaining("failed") }],
  });
  expect((await pi.value(`await merge([await spawn({ prompt: "true", text: true })])`)).error).toContain(
    "Pass worktree: true",
  );
  await expect(pi.value(`await merge([${build("true")}])`)).rejects.toThrow("Await each spawn");
});

test("merge needs the authority to write and to run its check", async () => {
  const { world, pi, expectUntouched } = await builders();
  const { runId } = await pi.value(`await ${build("touch new")}`);
  pi.guard = (name) => (name === "bash" ? "no commands" : undefined);
  expect((await pi.value(`await merge("${runId}", { check: "true" })`)).error).toBe("no commands");
  world.config({ readOnly: true });
  expect((await pi.value(`await merge("${runId}")`)).conflicts[0].cause).toContain("readOnly");
  expectUntouched();
});

test("a builder runs again once its patch no longer applies, and one that was cut short goes on with its changes", async () => {
  const { world, pi } = await builders();
  await pi.value(`await ${build("echo new > sub/b.txt")}`);
  world.write("sub/b.txt", "the user's\n");
  const again = await pi.value(undefined, { resume: pi.lastRunId });
  expect([again.replayed, readFileSync(again.patchPath, "utf8")]).toEqual([
    undefined,
    expect.stringContaining("-the user's"),
  ]);

  world.model.reset();
  const touch = (name) => ({ calls: [{ name: "bash", args: { command: `touch ${name}` } }] });
  world.model.child = ({ turn }) => (turn === 0 ? touch("first") : NEVER);
  const running = pi.run(`await ${build("go")}`);
  await until(() => world.model.requests.length === 2);
  await pi.abort();
  world.model.child = ({ turn }) => (turn === 1 ? touch("second") : "done");
  expect((await pi.value(undefined, { resume: (await running).details.runId })).changedFiles).toEqual([
    "first",
    "second",
  ]);
});

test("a stage's own change leaves out the user's uncommitted work", async () => {
  const { pi } = await builders();
  const stage = `{ id: "a", prompt: "echo built >> a.txt", tools: ["bash"], sharesTree: true, gate: (_, ctx) => (seen = ctx, true) }`;
  const [own, tree] = await pi.value(
    `let seen; await runWorkflow({ name: "w", stages: [${stage}] }); [seen.changes.a, seen.treeDiffs.a]`,
  );
  expect([own, tree].map((diff) => diff.match(/^\+\w+/gm))).toEqual([["+built"], ["+uncommitted", "+built", "+mine"]]);
});
