import fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { listFiles } from "../../src/git/git.ts";
import { KEPT_LIMITS } from "../../src/git/kept.ts";
import { diffTree, snapshotTree } from "../../src/git/tree-diff.ts";
import { recoverWorktrees, removeIdleCopies } from "../../src/git/worktree.ts";
import { filesOf, LINES, no, project, stateOf, write, yes } from "../support/git.ts";

const set = (...settings) => settings.map((setting) => `git config --global ${setting}`).join(";");
const PROGRAM = "printf '#!/bin/sh\\ntouch %s/ran\\n' $HOME > $HOME/program; chmod +x $HOME/program";

const SET_UPS = {
  "line endings": { sh: `${set("core.autocrlf true", "core.safecrlf true")}; printf 'b\\r\\n' > sub/b.txt` },
  "no file modes, links or dates": {
    sh: "git config core.fileMode false; git config core.symlinks false; git config core.ignoreStat true",
  },
  "hidden edits": { sh: "git update-index --assume-unchanged a.txt; git update-index --skip-worktree sub/b.txt" },
  "a split index": { sh: "git config core.splitIndex true; git update-index --split-index --untracked-cache" },
  "a sparse checkout": {
    sh: "mkdir far; echo f > far/f; git add far; git commit -qm far; git sparse-checkout init --cone --sparse-index; git sparse-checkout set sub",
  },
  "core.worktree": { sh: "git config core.worktree $PWD" },
  "a tree away from its .git": {
    sh: "mkdir ../admin; mv .git ../admin; git -C ../admin config core.worktree $PWD; echo gitdir: ../admin/.git > .git",
  },
  "a linked worktree": { sh: "git worktree add -q ../linked", root: "linked" },
  "a shallow clone": {
    sh: "git commit -q --allow-empty -m 2; git clone -q --depth 1 file://$PWD ../thin",
    root: "thin",
  },
  "a clone that borrows": { sh: "git clone -q --shared . '../odd: \"name'", root: 'odd: "name' },
  sha256: { init: "--object-format=sha256" },
  "no commits": { sh: "rm -rf .git; git init -q" },
  "a merge conflict": {
    sh: "git checkout -qb x; echo x > c; git add c; git commit -qm x; git checkout -q main; echo y > c; git add c; git commit -qm y; git merge x || true",
  },
  "diff and apply settings": {
    sh: set(
      ...["diff.noprefix true", "diff.context 0", "diff.external false", "diff.renames copies", "color.ui always"],
      ...[
        "diff.orderFile $HOME/.gitconfig",
        "diff.relative true",
        "apply.whitespace error",
        "merge.conflictStyle diff3",
      ],
    ),
  },
  "hooks and a monitor": {
    sh: `${PROGRAM}; for h in post-index-change reference-transaction post-checkout; do cp $HOME/program .git/hooks/$h; done; git config core.fsmonitor $HOME/program`,
  },
  "git's variables": {
    env: (root) => ({
      GIT_DIR: join(root, ".git"),
      GIT_WORK_TREE: root,
      GIT_INDEX_FILE: join(root, ".git/index"),
      GIT_OBJECT_DIRECTORY: join(root, ".git/objects"),
      GIT_COMMON_DIR: join(root, ".git"),
      GIT_LITERAL_PATHSPECS: "1",
      GIT_DIFF_OPTS: "-u0",
      GIT_EXTERNAL_DIFF: "false",
      GIT_AUTHOR_DATE: "never",
    }),
  },
};

test.each(Object.keys(SET_UPS))("no change is lost or misplaced with %s", async (name) => {
  const { sh = "true", init, root = "project", env } = SET_UPS[name];
  const p = project(undefined, init);
  p.sh(sh);
  p.root = join(p.home, root);
  p.write({ "a.txt": `mine\n${LINES}`, "new.txt": "untracked\n" });
  for (const [key, value] of Object.entries(env?.(p.root) ?? {})) vi.stubEnv(key, value);
  const theirs = () => Object.entries(stateOf(p.home)).filter(([path]) => !path.startsWith("agent"));
  const before = theirs();
  const folder = join(p.home, "agent/snapshots");
  const snapshot = await snapshotTree(p.root, folder);

  const worktree = await p.open();
  expect(filesOf(worktree.root)).toEqual(filesOf(p.root));
  const job = `git status --porcelain; git log > /dev/null; printf 'end \\r\\n' >> a.txt; chmod +x sub/b.txt; rm new.txt
    mkdir deep; echo n > deep/n; git add -A; git commit -qm work; ln -s a.txt link`;
  expect(p.sh(job, worktree.cwd)).toBe("");
  const wanted = filesOf(worktree.root);
  const changes = await worktree.close();
  const names = ["a.txt", "deep/n", "link", "new.txt", "sub/b.txt"];
  expect(changes.changedFiles).toEqual(names);
  const sinceHead = await diffTree(p.root, { base: { commit: "HEAD" }, mayRunPrograms: yes });
  expect(sinceHead.files.find(({ path }) => path === "new.txt").diff).toContain("+++ b/new.txt\n@@ -0,0 +1 @@");
  expect(sinceHead.files.filter(({ status }) => status === "deleted")).toEqual([]);
  expect(theirs()).toEqual(before);

  expect(await p.merge(changes)).toEqual({ ok: true, files: names });
  expect(filesOf(p.root)).toEqual(wanted);
  const since = await diffTree(p.root, { base: { snapshot, folder }, mayRunPrograms: yes });
  expect(since.files.map(({ path }) => path)).toEqual(names);
  expect([fs.existsSync(join(p.home, "ran")), fs.readdirSync(p.places.worktrees)]).toEqual([false, []]);
});

test("plain git apply accepts a patch, whatever the names", async () => {
  const p = project();
  const { patchPath, changedFiles } = await p.build(
    `echo x >> a.txt; printf '\\0\\1' > n.bin; rm -r sub; echo f > sub; for n in 'é b' ':(x)' '*' -f 'l\nb' '"'; do echo n > "./$n"; done`,
  );
  expect(changedFiles).toHaveLength(10);
  p.sh(`git apply ${patchPath}`);
  expect([p.read("n.bin"), p.read("sub"), p.read(":(x)"), p.read("l\nb")]).toEqual(["\0\x01", "f\n", "n\n", "n\n"]);
  expect(fs.statSync(patchPath).mode & 0o777).toBe(0o600);
});

test("a child's work is found without its repository, and git does not then find another", async () => {
  const p = project();
  p.sh("git init -q $HOME; git init -q scratch; echo s > scratch/s");
  const job = "ls; rm -rf .git; git status || echo none; git init -q pkg; git init -q pkg/in; echo p > pkg/in/p";
  expect(await p.build(job)).toMatchObject({ output: "a.txt\nsub\nnone\n", changedFiles: ["pkg/in/p"] });
});

test("submodules are there with their edits, and a child's edits in them merge", async () => {
  const p = project();
  p.addSubmodule();
  p.sh(
    "git submodule add -q ../library off; git submodule deinit -q -f off; echo '*.o' >> .git/modules/lib/info/exclude",
  );
  p.write({ "lib/a.txt": "edited\n", "lib/new.txt": "n\n" });
  expect(await listFiles(join(p.root, "sub"))).toEqual(
    ".gitmodules a.txt lib/a.txt lib/new.txt lib/sub/b.txt sub/b.txt".split(" ").map((path) => join(p.root, path)),
  );
  const before = stateOf(join(p.root, ".git"));
  const job = "git status -s; touch off/f; cd lib; cat new.txt; echo more >> a.txt; git commit -qam x; touch x.o";
  const changes = await p.build(job);
  expect(changes).toMatchObject({ output: "n\n", changedFiles: ["lib/a.txt"], kept: ["lib/x.o", "off/f"] });
  expect((await p.merge(changes)).ok).toBe(true);
  expect([p.read("lib/a.txt"), stateOf(join(p.root, ".git"))]).toEqual(["edited\nmore\n", before]);
});

test("what is ignored stays out of the patch, and is kept up to the limit", async () => {
  const p = project({ ".gitignore": "dist/\nnode_modules/\n", a: "" });
  write(p.home, { ".config/git/ignore": "*.log" });
  p.write({ ".git/info/exclude": "big", "cache/.gitignore": "*" });
  const changes = await p.build(`echo own > .gitignore; mkdir dist cache; echo d > dist/out; touch x.log own cache/c
    ln -s ${p.home} node_modules; git add -Af; git commit -qm all; truncate -s ${KEPT_LIMITS.bytes + 1} big`);
  expect(changes).toMatchObject({
    changedFiles: [".gitignore"],
    kept: ["cache/c", "dist/out", "node_modules", "own", "x.log"],
    notKept: ["big"],
  });
  expect(fs.readFileSync(join(changes.keptPath, "dist/out"), "utf8")).toBe("d\n");
});

test("filters run only if allowed, and that is asked only if there are any", async () => {
  const p = project();
  const mayRunPrograms = vi.fn(no);
  await p.build("true", { mayRunPrograms });
  expect(mayRunPrograms).not.toHaveBeenCalled();
  p.sh(`for step in clean smudge; do git config filter.x=y.$step "touch $HOME/ran; tr a-z n-za-m"; done`);
  p.write({ ".git/info/attributes": "*.sec filter=x=y" });
  const planted = `printf '[filter "z"]\\nclean = touch %s/ran\\n' $HOME | tee -a .git/config >> ../start.git/config
    echo '* filter=z' | tee .git/info/attributes > ../start.git/info/attributes`;
  const narrow = await p.build(`echo plain > one.sec; ${planted}`, { mayRunPrograms });
  expect((await p.merge(narrow, { mayRunPrograms })).ok).toBe(true);
  await expect(p.open({ mayRunPrograms })).rejects.toThrow("one.sec needs a git filter");
  expect(fs.existsSync(join(p.home, "ran"))).toBe(false);
  p.sh(`git apply ${(await p.build("cat one.sec > two.sec; echo more >> one.sec")).patchPath}`);
  expect([p.read("one.sec"), p.read("two.sec")]).toEqual(["plain\nmore\n", "plain\n"]);
});

test("a child goes on from an earlier patch, whether or not that was merged", async () => {
  const p = project();
  const first = await p.build("sed -i s/1/one/ a.txt");
  p.sh("sed -i s/9/nine/ a.txt");
  const next = () => p.build("sed -n '1p;9p' a.txt; touch 2", { startFrom: first.patchPath });
  expect(await next()).toMatchObject({ output: "one\nnine\n", changedFiles: ["2", "a.txt"] });
  await p.merge(first);
  expect(await next()).toMatchObject({ output: "one\nnine\n", changedFiles: ["2"] });
  p.sh("sed -i s/one/uno/ a.txt");
  await expect(next()).rejects.toThrow("a.txt has changed in the same lines");
  expect(fs.readdirSync(p.places.worktrees)).toEqual([]);
});

describe("dependencies", () => {
  const dependencies = { folders: ["node_modules"] };
  async function monorepo() {
    const p = project({ ".gitignore": "node_modules/\n", "packages/a/i": "a\n" });
    for (const name of ["same", "edited", "deleted", "updated", "removed"])
      p.write({ [`node_modules/d/${name}`]: "1" });
    p.write({ "packages/a/node_modules/e/i": "e\n" });
    p.sh("ln -s ../packages/a node_modules/near; ln -s $PWD/packages/a node_modules/far; ln -s $PWD/packages abs");
    // A file that has only just changed is never trusted.
    await sleep(30);
    return p;
  }

  test("they are the child's own, and links lead into its tree", async () => {
    const p = await monorepo();
    const before = stateOf(p.root);
    const job = `cat packages/a/node_modules/e/i; for l in node_modules/near node_modules/far abs/a; do echo x >> $l/i; done
      cat packages/a/i; echo 2 > node_modules/d/edited; mkdir node_modules/.cache; touch node_modules/.cache/c`;
    expect(await p.build(job, { dependencies })).toMatchObject({
      output: "e\na\nx\nx\nx\n",
      changedFiles: ["packages/a/i"],
      kept: ["node_modules/d/edited"],
    });
    expect(stateOf(p.root)).toEqual(before);
    expect((await p.build("ls")).output).not.toContain("node_modules");
  });

  test("a copy is reused, without an earlier child's changes or stale files, until it is idle", async () => {
    const p = await monorepo();
    const identify = "stat -c '%i %z' node_modules/d/same";
    const damage = `cd node_modules; printf 2 > d/edited; touch -r d/same d/edited; rm d/deleted; touch d/extra; chmod 700 d/updated
      cd ../packages/a/node_modules; rm -r e; ln -s ${p.root}/node_modules/d e`;
    const first = await p.build(`${identify}; ${damage}`, { dependencies });
    p.sh("cd node_modules/d; printf 3 > updated; rm removed; touch added");
    const second = await p.open({ dependencies });
    expect(p.sh(identify, second.root)).toBe(first.output);
    for (const folder of ["node_modules/d", "packages/a/node_modules"])
      expect(stateOf(join(second.root, folder))).toEqual(stateOf(join(p.root, folder)));
    expect(await second.close()).toEqual({ changedFiles: [], kept: [], notKept: [] });
    const shelves = () => fs.readdirSync(join(p.home, "agent/codemode/dependencies"));
    await removeIdleCopies(p.places, Date.now() - 60_000);
    expect(shelves()).toHaveLength(2);
    await removeIdleCopies(p.places, Date.now() + 60_000);
    expect(shelves()).toEqual([]);
  });

  test("a linked folder is copied, and one outside the project is refused", async () => {
    const p = project();
    p.sh("mkdir ../shared; echo 1 > ../shared/f; ln -s ../shared node_modules");
    const changes = await p.build("cat node_modules/f; git status -s; echo 2 > node_modules/f", { dependencies });
    expect([changes.output, changes.changedFiles, p.read("node_modules/f")]).toEqual(["1\n", [], "1\n"]);
    await expect(p.open({ dependencies: { folders: ["../shared"] } })).rejects.toThrow("inside the project");
  });

  test("what the set-up makes is not the child's work, and its failure or a cancel leaves nothing", async () => {
    const p = project();
    const withSetup = (setup, signal) => ({ dependencies: { folders: [], setup }, signal });
    const changes = await p.build("cat made; touch own", withSetup("echo m > made; echo s >> a.txt"));
    expect(changes).toMatchObject({ output: "m\n", changedFiles: ["own"], kept: [] });
    await expect(p.open(withSetup("echo broken; exit 3"))).rejects.toThrow(/worktreeSetup.*code 3.*\nbroken/);
    const controller = new AbortController();
    const opening = p.open(withSetup("touch $HOME/began; sleep 600", controller.signal));
    await vi.waitUntil(() => fs.existsSync(join(p.home, "began")), { timeout: 60_000 });
    controller.abort(new Error("cancelled"));
    await expect(opening).rejects.toThrow("cancelled");
    expect(fs.readdirSync(p.places.worktrees)).toEqual([]);
  });
});

describe("recovery", () => {
  async function recover(p) {
    const seen = [];
    const save = ({ childId }, changes) => seen.push({ childId, ...changes });
    await Promise.all([1, 2].map(() => recoverWorktrees(p.places, save, (error) => seen.push(error))));
    return seen;
  }

  test("a killed process's work is saved once, and a living one's is left alone", async () => {
    const p = project();
    const living = await p.open();
    p.runAndDie(`const w = await openWorktree(places, { childId: "dead", cwd: root, mayRunPrograms: yes });
      fs.writeFileSync(w.root + "/half", "h"); fs.writeFileSync(w.root + "/.git/index.lock", ""); die();`);
    expect(await recover(p)).toMatchObject([{ childId: "dead", changedFiles: ["half"] }]);
    await living.close();
    expect(fs.readdirSync(p.places.worktrees)).toEqual([]);
  });

  test("so is that in a git worktree of version 1", async () => {
    const p = project();
    const path = join(p.places.worktrees, "old");
    const base = p.sh(`echo dist > .git/info/exclude; git worktree add -q --detach ${path}; git rev-parse HEAD`).trim();
    p.sh("git checkout -qb own; echo x >> a.txt; git commit -qam x; git init -q pkg; touch pkg/p dist", path);
    const marker = { version: 1, hostPid: 0, childId: "old", repository: p.root, base, ready: true };
    write(p.places.worktrees, { "old.json": JSON.stringify({ ...marker, branches: ["refs/heads/main"] }) });
    const [changes] = await recover(p);
    expect(changes).toMatchObject({ changedFiles: ["a.txt", "pkg/p"], kept: ["dist"] });
    expect(p.sh("git branch; git worktree list | wc -l")).toBe("* main\n1\n");
    expect([(await p.merge(changes)).ok, p.read("a.txt")]).toEqual([true, `${LINES}x\n`]);
  });

  test("a copy whose patch cannot be saved stays", async () => {
    const p = project();
    const worktree = await p.open();
    write(worktree.root, { work: "w" });
    fs.writeFileSync(p.places.patches, "in the way");
    await expect(worktree.close()).rejects.toThrow("They are still in");
    expect(fs.existsSync(join(worktree.root, "work"))).toBe(true);
  });
});

test("outside a repository, or with too old a git, the error says so", async () => {
  const p = project();
  await expect(p.open({ cwd: p.home })).rejects.toThrow("needs a git repository");
  expect(await listFiles(p.home)).toBeUndefined();
  fs.writeFileSync(join(p.home, "git"), "#!/bin/sh\necho git version 2.9.5\n", { mode: 0o755 });
  vi.stubEnv("PATH", p.home);
  await expect(p.open()).rejects.toThrow("needs git 2.33 or later, and the one on PATH is 2.9");
  vi.stubEnv("PATH", p.root);
  await expect(p.open()).rejects.toThrow("There is no git on PATH");
});

test.each([
  ["git checkout -qb topic/é", "topic/é\n"],
  ["git checkout -q --detach", "\n"],
  ["git checkout -q --orphan new", "new\n"],
])("after %s, a child is on the same branch and sees the others", async (command, branch) => {
  const p = project();
  p.sh(command);
  const { output } = await p.build('echo "$(git branch --show-current)"; git rev-parse main');
  expect(output).toBe(branch + p.sh("git rev-parse main"));
});

test.each(["sha1", "sha256"])("a patch that only adds or only deletes applies with %s", async (format) => {
  const p = project(undefined, `--object-format=${format}`);
  for (const command of ["echo new > after", "rm a.txt"]) p.sh(`git apply ${(await p.build(command)).patchPath}`);
  expect(p.sh("git status --porcelain")).toBe(" D a.txt\n?? after\n");
});
