import { existsSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { build, prepareBuilders } from "../support/builders.ts";
import { startPi } from "../support/rpc.ts";
import { sharedPi } from "../support/suite.ts";
import { HOSTS, list, until } from "../support/world.ts";

describe.each(HOSTS)("worktrees on Pi %s", (host) => {
  const it = sharedPi(host);
  let expectUntouched;
  beforeEach(() => {
    it.world.emptyProject();
    expectUntouched = prepareBuilders(it.world);
  });

  test("git's filters run only where the model may run programs", async () => {
    const { world, pi } = it;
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

  test("an absolute path into the project means the child's copy", async () => {
    const { world, pi } = it;
    const calls = [join(world.cwd, "sub/c.txt"), "~/project/d.txt"].map((path) => ({
      name: "write",
      args: { path, content: "c" },
    }));
    world.model.child = ({ turn }) => (turn === 0 ? { calls } : "done");
    expect((await pi.value(`await ${build("x")}`)).changedFiles).toEqual(["d.txt", "sub/c.txt"]);
    expectUntouched();
  });

  test("the changes of a killed Pi's builder are saved by the next one that looks", async () => {
    const { world } = it;
    const records = () => list(join(world.agentDir, "subagent-runs/codemode"));
    const earlier = records();
    const pi = await startPi(world);
    void Promise.allSettled([pi.run(`await ${build("echo half > half.txt # hang")}`)]);
    const child = await until(
      () =>
        world.model.requests.length === 2 &&
        records().find((name) => name.endsWith(".json") && !earlier.includes(name)),
    );
    expect(await it.pi.command("/fleet all")).toContain("running");
    expect(list(join(world.agentDir, "codemode/worktrees"))).toHaveLength(2);
    await pi.kill();
    // The suite's own Pi tidies up a few seconds after its start, and so may be at it already.
    await until(async () => /aborted.*patch/.test((await world.print("/fleet all")).stdout));
    const { status, patchPath } = world.childRecord(child.replace(".json", ""));
    expect([status, existsSync(patchPath)]).toEqual(["aborted", true]);
    expectUntouched();
  });
});
