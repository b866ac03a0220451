import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { failWrite, filesOf, LINES, project, stateOf } from "../support/git.ts";

const COMMANDS = [
  ...["stash", "stash -u", "stash pop", "stash clear", "add -Af", "commit -am x", "commit --amend -m y"],
  ...["checkout other", "checkout -b own", "branch -D other", "branch -f other", "tag -d v1", "merge other"],
  ...["reset --hard", "reset --hard HEAD~", "clean -fdx", "rm -rf sub", "mv a.txt moved", "rebase other"],
  ...["gc --prune=now", "repack -ad", "reflog expire --expire=now --all", "push origin :other", "worktree prune"],
  ...["config core.autocrlf true", "update-index --assume-unchanged a.txt", "-C lib commit -am x", "-C lib stash"],
].map((words) => `git ${words}`);
const EDITS = [
  ...["sed -i s/1/$CHILD/ a.txt", "sed -i s/5/$CHILD/ a.txt", "echo $CHILD >> lib/a.txt", "chmod +x a.txt"],
  ...["mkdir -p new/$CHILD; printf '\\0' > new/$CHILD/bin", "rm -rf sub; echo $CHILD > sub", "rm untracked"],
  ...["echo $CHILD >> node_modules/d", "ln -s a.txt link"],
];

const child = fc.record({
  steps: fc.array(fc.oneof(fc.constantFrom(...COMMANDS), fc.constantFrom(...EDITS)), { minLength: 4, maxLength: 10 }),
  fault: fc.constantFrom("none", "none", "write", "full disk", "check", "refusal"),
  nth: fc.nat(20),
});

/** The files of a state, with the one bit of their permissions that git knows. */
const contents = (state) =>
  Object.fromEntries(
    Object.entries(state)
      .filter(([path, value]) => value.includes(" ") && !path.startsWith("node_modules"))
      .map(([path, value]) => [path, value.replace(/^(\d)\d\d/, "$1")]),
  );

test("whatever children do with git and however merges fail, only the applied patches change the repository", async () => {
  const outcomes = new Set();
  const property = fc.asyncProperty(fc.array(child, { minLength: 3, maxLength: 3 }), async (children) => {
    const p = project({ "a.txt": LINES, "sub/b.txt": "b\n", ".gitignore": "node_modules\n" });
    p.addSubmodule();
    p.sh(`git tag v1; git checkout -qb other; echo o > o; git add o; git commit -qm o; git checkout -q main
      git remote add origin $PWD; echo stashed >> a.txt; git stash -q; echo staged >> a.txt; git add a.txt
      echo unstaged >> sub/b.txt; echo u > untracked; chmod 600 untracked; mkdir node_modules; echo d > node_modules/d
      cp -a . ../twin`);
    const first = stateOf(p.root);
    const firstFiles = contents(filesOf(p.root));
    const patches = await Promise.all(
      children.map(async ({ steps }, n) => {
        const worktree = await p.open({ dependencies: { folders: ["node_modules"] } });
        p.sh(`CHILD=c${n}; ${steps.map((step) => `(${step}) || true`).join("\n")}`, worktree.cwd);
        const made = contents(filesOf(worktree.root));
        return { made, ...(await worktree.close()) };
      }),
    );
    expect(stateOf(p.root)).toEqual(first);

    const twin = join(p.home, "twin");
    let isFirst = true;
    for (const [n, patch] of patches.entries()) {
      if (!patch.patchPath) {
        expect(patch.made).toEqual(firstFiles);
        continue;
      }
      const { fault, nth } = children[n];
      const before = stateOf(p.root);
      const undo = failWrite(fault === "write" || fault === "full disk" ? nth : -1, fault === "full disk");
      const { ok } = await p.merge(patch, {
        approve: async () => expect(fault).not.toBe("refusal"),
        check: async () => (fault === "check" ? "broken" : undefined),
      });
      undo();
      outcomes.add(`${fault} ${ok}`);
      if (!ok) {
        expect(stateOf(p.root)).toEqual(before);
        continue;
      }
      // The first patch meets the tree that its child began with, so the child's own files say what is right.
      if (isFirst) expect(contents(filesOf(p.root))).toEqual(patch.made);
      isFirst = false;
      expect((await p.merge({ ...patch, repository: twin })).ok).toBe(true);
    }
    // The twin got the applied patches alone, with no faults.
    expect(filesOf(p.root)).toEqual(filesOf(twin));
    const inGit = (state) => Object.entries(state).filter(([path]) => path.split("/").includes(".git"));
    expect(inGit(stateOf(p.root))).toEqual(inGit(first));
  });
  const { SEED = 12, RUNS = 5 } = process.env;
  await fc.assert(property, { seed: Number(SEED), numRuns: Number(RUNS), endOnFailure: true });
  expect([...outcomes]).toEqual(expect.arrayContaining(["none true", "check false"]));
});
