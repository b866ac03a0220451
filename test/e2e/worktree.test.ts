import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { NEVER } from "../support/model.ts";
import { startPi } from "../support/rpc.ts";
import { ENGINES, ownWorld } from "../support/suite.ts";
import { HOSTS, list, until } from "../support/world.ts";

const build = (prompt) =>
  `spawn({ prompt: ${JSON.stringify(prompt)}, text: true, worktree: true, tools: ["bash", "write"] })`;

describe.each(HOSTS)("worktrees on Pi %s", (host) => {
  /** Each child runs its prompt in a shell, and hangs afterwards if the prompt says so. */
  async function begin() {
    const world = await ownWorld(host);
    world.repository({ "a.txt": "one\n", "sub/b.txt": "b\n" });
    world.write("a.txt", "one\nuncommitted\n");
    world.write("untracked.txt", "mine\n");
    world.git("add", "a.txt");
    world.model.child = ({ prompt, results }) => {
      if (results.length === 0) return { calls: [{ name: "bash", args: { command: prompt } }] };
      return prompt.includes("# hang") ? NEVER : results[0];
    };
    const state = () =>
      ["status --porcelain", "ls-files --stage", "for-each-ref", "worktree list", "diff"].map((words) =>
        world.git(...words.split(" ")),
      );
    const before = state();
    const expectUntouched = () => {
      expect(state()).toEqual(before);
      expect(list(join(world.agentDir, "codemode/worktrees"))).toEqual([]);
    };
    return { world, pi: await startPi(world), expectUntouched };
  }

  test.each(ENGINES)("builders work side by side from the tree as it is, in the $engine engine", async ({ on }) => {
    const { world, pi, expectUntouched } = await begin();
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
    for (const { patchPath } of results.slice(0, 2)) world.git("apply", patchPath);
    expect([world.read("a.txt"), world.read("new.bin"), world.has("sub/b.txt")]).toEqual([
      "one\nuncommitted\nmore\n",
      "\0\x01\x02",
      false,
    ]);
    expect((await pi.value(undefined, { resume: pi.lastRunId }))[0]).toMatchObject({
      replayed: true,
      patchPath: results[0].patchPath,
    });
  });

  test("a child's own repository and branch end up in its patch, and what git ignores is named", async () => {
    const { world, pi, expectUntouched } = await begin();
    world.write(".git/info/exclude", "dist");
    const job =
      "git checkout -qb mine; git commit -q --allow-empty -m x; git init -q pkg; echo p > pkg/p.txt; mkdir dist; touch dist/out";
    expect((await pi.run(`(await ${build(job)}).changedFiles`)).text).toMatch(
      /^\["pkg\/p.txt"\]\n\nNote: .*ignores.*dist/,
    );
    expectUntouched();
  });

  test("an untracked repository in the project is left out", async () => {
    const { world, pi } = await begin();
    world.git("init", "-q", "scratch");
    world.write("scratch/s.txt", "s");
    const stages =
      '{ id: "a", prompt: "true", sharesTree: true }, { id: "b", prompt: "echo n > n.txt", tools: ["bash"], worktree: true }';
    expect((await pi.value(`await runWorkflow({ name: "w", stages: [${stages}] })`)).outcomes.b.changedFiles).toEqual([
      "n.txt",
    ]);
  });

  test("git's filters run only where the model may run programs", async () => {
    const { world, pi } = await begin();
    for (const step of ["clean", "smudge"])
      world.git("config", `filter.x=y.${step}`, `touch ${world.home}/ran; tr a-z n-za-m`);
    const narrow = await startPi(world, ["--tools", "read,write,codemode"]);
    const code = 'await spawn({ prompt: "p", text: true, worktree: true, tools: ["write"] })';
    world.model.child = ({ turn }) =>
      turn > 0 ? "done" : { calls: [{ name: "write", args: { path: "new.sec", content: "plain" } }] };
    world.write(".git/info/attributes", "*.sec filter=x=y");
    expect((await narrow.value(code)).ok).toBe(true);
    world.write("old.sec", "old");
    expect((await narrow.value(code)).error).toContain("old.sec needs a git filter");
    expect(list(world.home)).not.toContain("ran");
    world.git("apply", (await pi.value(code)).patchPath);
    expect(world.read("new.sec")).toBe("plain");
  });

  test("edits in a submodule show in a tree diff, and are named when a worktree loses them", async () => {
    const { world, pi } = await begin();
    world.git("clone", "-q", ".", "../library");
    world.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "lib");
    const stages = `{ id: "a", prompt: "echo x > lib/a.txt", tools: ["bash"], sharesTree: true, gate: (_, ctx) => ctx.treeDiffs.a.includes("-dirty") },
      { id: "b", prompt: "echo x > lib/n.txt", tools: ["bash"], worktree: true }`;
    expect((await pi.run(`(await runWorkflow({ name: "w", stages: [${stages}] })).ok`)).text).toMatch(
      /^true\n\nNote: .*submodule.*lib\//,
    );
  });

  test("an absolute path into the project means the child's copy", async () => {
    const { world, pi, expectUntouched } = await begin();
    const calls = [join(world.cwd, "sub/c.txt"), "~/project/d.txt"].map((path) => ({
      name: "write",
      args: { path, content: "c" },
    }));
    world.model.child = ({ turn }) => (turn === 0 ? { calls } : "done");
    expect((await pi.value(`await ${build("x")}`)).changedFiles).toEqual(["d.txt", "sub/c.txt"]);
    expectUntouched();
  });

  test("a revision starts from its draft's changes", async () => {
    const { world, pi, expectUntouched } = await begin();
    world.model.child = ({ prompt, turn }) =>
      turn > 0
        ? "done"
        : { calls: [{ name: "write", args: { path: prompt.includes("again") ? "2.txt" : "1.txt", content: "x" } }] };
    const stage = `{ id: "a", prompt: "p", worktree: true, tools: ["write"], gate: (o) => o.changedFiles.length > 1 || { revise: "again" } }`;
    expect((await pi.value(`await runWorkflow({ name: "w", stages: [${stage}] })`)).outcomes.a).toMatchObject({
      ok: true,
      changedFiles: ["1.txt", "2.txt"],
    });
    expectUntouched();
  });

  test("a cancelled child's changes are saved", async () => {
    const { world, pi, expectUntouched } = await begin();
    const running = pi.run(`await ${build("echo half > half.txt # hang")}`);
    await until(() => world.model.requests.length === 2);
    await pi.send("abort");
    const [, patchPath] = /Saved patches: (.*)/.exec((await running).text);
    expect(readFileSync(patchPath, "utf8")).toContain("+half");
    expectUntouched();
  });

  test("so are those of a killed Pi, by the next one that looks", async () => {
    const { world, pi, expectUntouched } = await begin();
    void Promise.allSettled([pi.run(`await ${build("echo half > half.txt # hang")}`)]);
    const child = await until(
      () => world.model.requests.length === 2 && list(join(world.agentDir, "subagent-runs/codemode"))[0],
    );
    expect((await world.print("/fleet all")).stdout).toContain("running");
    expect(list(join(world.agentDir, "codemode/worktrees"))).toHaveLength(2);
    await pi.kill();
    expect((await world.print("/fleet all")).stdout).toMatch(/aborted.*patch/);
    const { status, patchPath } = world.childRecord(child.replace(".json", ""));
    expect([status, existsSync(patchPath)]).toEqual(["aborted", true]);
    expectUntouched();
  });

  test("outside a repository it fails before any request", async () => {
    const world = await ownWorld(host);
    expect(await (await startPi(world)).value(`await ${build("x")}`)).toMatchObject({
      kind: "crashed",
      error: expect.stringContaining("needs a git repository"),
    });
    expect(world.model.requests).toEqual([]);
  });
});
