import { expect, test } from "vitest";
import { startPi } from "../support/rpc.ts";
import { ownWorld } from "../support/suite.ts";
import { HOSTS } from "../support/world.ts";

test.each(HOSTS)("a command that a signal kills has failed, on Pi %s", async (host) => {
  const pi = await startPi(await ownWorld(host));
  expect(await pi.value('(await tools.bash({ command: "echo testing; kill -KILL $$" })).exit_code')).toBeGreaterThan(0);
});

test("a file beside the project is refused by migrate, and is not lost with a builder's copy", async () => {
  const world = await ownWorld();
  world.repository({ "a.txt": "a" });
  world.write("../beside/b.txt", "old");
  const pi = await startPi(world);
  expect(await pi.command('/cx migrate ../beside "x"')).toContain("outside this repository");
  expect(await pi.command("/cx review --bg")).toContain("--bg goes first");
  expect(world.model.requests).toEqual([]);
  world.model.child = ({ turn }) =>
    turn ? "done" : { calls: [{ name: "write", args: { path: "../beside/b.txt", content: "new" } }] };
  await pi.value('await spawn({ prompt: "p", tools: ["write"], worktree: true, text: true })');
  expect(world.read("../beside/b.txt")).toBe("new");
});
