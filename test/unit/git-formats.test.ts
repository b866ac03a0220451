import fs from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isApplied, recoverMerges } from "../../src/git/merge.ts";
import { recoverWorktrees } from "../../src/git/worktree.ts";
import { LINES, project, write } from "../support/git.ts";

const FIXTURE = join(import.meta.dirname, "../fixtures/formats/v2/git");

test("stored patches, marks, interrupted merges and unsaved worktrees of version 2 open whole", async () => {
  const p = project({ "a.txt": LINES, ".gitignore": "dist\n" });
  p.sh("sed -i 's/1/one/; s/9/nine/' a.txt");
  for (const path of fs.readdirSync(FIXTURE, { recursive: true })) {
    if (!fs.statSync(join(FIXTURE, path)).isFile()) continue;
    const text = fs.readFileSync(join(FIXTURE, path), "utf8");
    write(join(p.home, "agent/codemode"), {
      [path]: text.replaceAll("<home>", p.home).replace("<hostname>", hostname()),
    });
  }
  await recoverMerges(p.places, expect.unreachable);
  await recoverWorktrees(
    p.places,
    (_, { changedFiles }) => expect(changedFiles).toEqual(["a.txt"]),
    expect.unreachable,
  );
  expect(p.read("a.txt")).toBe(LINES.replace("1", "one"));
  const patches = ["applied", "interrupted", "unsaved"].map((name) => join(p.places.patches, `${name}.patch`));
  expect(patches.map(isApplied)).toEqual([true, false, false]);
  for (const patchPath of patches) expect((await p.merge({ patchPath })).ok).toBe(true);
  expect(p.read("a.txt")).toBe("one\n2\n3\n4\nfive\n6\n7\n8\nnine\n");
});
