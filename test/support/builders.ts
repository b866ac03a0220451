import { join } from "node:path";
import { expect } from "vitest";
import { startFake } from "./fake-host.ts";
import { NEVER } from "./model.ts";
import { ownWorld } from "./suite.ts";
import { list } from "./world.ts";

export const build = (prompt) =>
  `spawn({ prompt: ${JSON.stringify(prompt)}, text: true, worktree: true, tools: ["bash", "write"] })`;

/** Each child runs its prompt in a shell, and hangs afterwards if the prompt says so. Returns a check of the user's repository. */
export function prepareBuilders(world) {
  world.repository({ "a.txt": "one\n", "sub/b.txt": "b\n" });
  world.write("a.txt", "one\nuncommitted\n");
  world.write("untracked.txt", "mine\n");
  world.git("add", "a.txt");
  world.model.child = ({ prompt, results }) => {
    if (results.length === 0) return { calls: [{ name: "bash", args: { command: prompt } }] };
    return prompt.includes("# hang") ? NEVER : results[0] || "nothing";
  };
  const state = () =>
    ["status --porcelain", "ls-files --stage", "for-each-ref", "worktree list", "diff"].map((words) =>
      world.git(...words.split(" ")),
    );
  const before = state();
  return () => {
    expect(state()).toEqual(before);
    expect(list(join(world.agentDir, "codemode/worktrees"))).toEqual([]);
  };
}

export async function builders() {
  const world = await ownWorld();
  return { world, expectUntouched: prepareBuilders(world), pi: startFake(world) };
}
