import fs from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { checkPatch, isApplied, patchFiles, recoverMerges } from "../../src/git/merge.ts";
import { failWrite, filesOf, LINES, project, stateOf, write, yes } from "../support/git.ts";

const EVERY_KIND = `sed -i s/1/one/ a.txt; chmod +x a.txt; rm -r sub; echo f > sub; rm file; mkdir -p file/in; echo i > file/in/i
  printf '\\0\\2' > bin; rm link; echo l > link; ln -s a.txt new-link`;

async function everyKind() {
  const p = project({ "a.txt": LINES, "sub/b.txt": "b\n", file: "f\n", bin: "\0\x01" });
  p.sh("ln -s bin link; chmod 600 a.txt bin; chmod 750 sub");
  return { p, patch: await p.build(EVERY_KIND) };
}

test("a patch of every kind goes in three-way, and nothing in .git changes", async () => {
  const { p, patch } = await everyKind();
  p.sh("sed -i s/3/staged/ a.txt; git add a.txt; sed -i s/9/unstaged/ a.txt");
  const before = stateOf(p.root);
  expect(await checkPatch(patch, { mayRunPrograms: yes })).toEqual({ ok: true, files: patch.changedFiles });
  expect([stateOf(p.root), isApplied(patch.patchPath)]).toEqual([before, false]);
  const git = stateOf(join(p.root, ".git"));
  const approve = vi.fn(async () => {});
  expect(await p.merge(patch, { approve })).toEqual({ ok: true, files: patch.changedFiles });
  const merged = "one\n2\nstaged\n4\n5\n6\n7\n8\nunstaged\n";
  expect(["a.txt", "sub", "file/in/i", "bin", "link", "new-link"].map(p.read)).toEqual([
    ...[merged, "f\n", "i\n", "\0\x02", "l\n", merged],
  ]);
  expect(p.sh("stat -c %a a.txt bin")).toBe("700\n600\n");
  expect(approve.mock.calls[0][0]).toEqual(
    expect.arrayContaining([
      { path: join(p.root, "a.txt"), content: Buffer.from(merged) },
      { path: join(p.root, "sub/b.txt"), content: undefined },
    ]),
  );
  expect([stateOf(join(p.root, ".git")), isApplied(patch.patchPath)]).toEqual([git, true]);
  for (const path of patchFiles(patch.patchPath)) fs.rmSync(path, { recursive: true, force: true });
  expect(fs.readdirSync(p.places.patches)).toEqual([]);
});

test("a conflict names its files and changes nothing", async () => {
  const { p, patch } = await everyKind();
  p.sh("sed -i s/1/uno/ a.txt; touch sub/mine; printf '\\0\\3' > bin; echo more >> file; touch new-link; rm link");
  const before = stateOf(p.root);
  expect(await p.merge(patch)).toEqual({
    ok: false,
    files: ["a.txt", "bin", "file", "link", "new-link", "sub"],
    cause: expect.stringContaining("a.txt has changed in the same lines"),
  });
  expect([stateOf(p.root), isApplied(patch.patchPath)]).toEqual([before, false]);
});

test("whichever write fails, and if the disk stays full, the tree is as it was", async () => {
  const { p, patch } = await everyKind();
  const before = filesOf(p.root);
  for (let nth = 0; ; nth++) {
    const undo = failWrite(nth, nth % 2 === 0);
    const result = await p.merge(patch);
    undo();
    if (result.ok) return expect(nth).toBeGreaterThan(30);
    expect([nth, result.cause, filesOf(p.root)]).toEqual([nth, "ENOSPC: no space left on device", before]);
  }
});

test("a refusal, a failed check and a cancel each leave the tree as it was", async () => {
  const { p, patch } = await everyKind();
  const before = stateOf(p.root);
  const refuse = () => Promise.reject(new Error("no"));
  for (const [options, cause] of [
    [{ approve: refuse }, "no"],
    [{ check: async () => p.read("sub") }, "The check failed with this patch.\nf"],
    [{ check: async () => "" }, "The check failed with this patch."],
    [{ check: refuse }, "no"],
    [{ signal: AbortSignal.abort(new Error("cancelled")) }, "cancelled"],
  ]) {
    expect(await p.merge(patch, options)).toMatchObject({ ok: false, cause });
    expect([stateOf(p.root), isApplied(patch.patchPath)]).toEqual([before, false]);
  }
  expect((await p.merge({ patchPath: join(p.home, "none") })).cause).toContain("is gone");
});

test("an edit that the user makes meanwhile is never overwritten", async () => {
  const p = project();
  const patch = await p.build("touch 0; sed -i s/1/one/ a.txt");
  const edit = (change) => async () => p.sh(`sed -i s/${change}/ a.txt`);
  expect((await p.merge(patch, { approve: edit("9/nine") })).cause).toContain("a.txt changed during the merge");
  expect((await p.merge(patch, { check: edit("5/five") })).ok).toBe(false);
  const edited = LINES.replace("9", "nine").replace("5", "five");
  expect(p.read("a.txt")).toBe(edited);
  expect((await p.merge(patch, { check: edit("one/uno") })).cause).toContain("The patch is still in a.txt");
  expect([p.read("a.txt"), fs.existsSync(join(p.root, "0"))]).toEqual([edited.replace("1", "uno"), false]);
  expect(fs.readFileSync(`${patch.patchPath}.originals/a.txt`, "utf8")).toBe(edited);
  p.write({ "a.txt": LINES });
  expect((await p.merge(patch, { check: async () => p.sh("rm a.txt") })).ok).toBe(false);
  expect(p.sh("ls")).toBe("sub\n");
});

test("nothing is written through a link, outside the project or into .git", async () => {
  const p = project();
  const patch = await p.build("mkdir out; echo x > out/x");
  const link = async () => void p.sh("mkdir -p ../outside; ln -s ../outside out");
  expect((await p.merge(patch, { approve: link })).cause).toContain("out is not a folder");
  expect((await p.merge(patch)).cause).toContain("behind out, which is a link");
  const before = stateOf(p.root);
  for (const path of ["../outside/x", ".git/hooks/x", "sub/.GIT/x", "out/x"]) {
    write(p.home, {
      bad: `diff --git a/${path} b/${path}\nnew file mode 100644\n--- /dev/null\n+++ b/${path}\n@@ -0,0 +1 @@\n+x\n`,
    });
    expect((await p.merge({ patchPath: join(p.home, "bad") })).ok).toBe(false);
    const list = `${patch.patchPath}.versions/files.json`;
    fs.writeFileSync(list, JSON.stringify({ ...JSON.parse(fs.readFileSync(list, "utf8")), files: [path] }));
    write(`${patch.patchPath}.versions/after`, { [path]: "x" });
    expect((await p.merge(patch)).ok).toBe(false);
  }
  expect([stateOf(p.root), fs.readdirSync(join(p.home, "outside"))]).toEqual([before, []]);
});

test("merging again changes nothing, even under later patches, unless the user reverted", async () => {
  const p = project();
  const patches = [];
  for (const job of [
    "sed -i s/1/one/ a.txt; touch brief",
    "sed -i s/one/uno/ a.txt; rm brief",
    "sed -i s/2/dos/ a.txt",
  ]) {
    patches.push(await p.build(job));
    await p.merge(patches.at(-1));
  }
  p.sh("sed -i s/9/mine/ a.txt");
  const before = stateOf(p.root);
  for (const patch of patches) expect(await p.merge(patch)).toMatchObject({ ok: true, alreadyApplied: true });
  expect(stateOf(p.root)).toEqual(before);
  p.sh("git checkout a.txt");
  for (const patch of patches) expect(await p.merge(patch)).toEqual({ ok: true, files: patch.changedFiles });
  expect(p.read("a.txt")).toBe(LINES.replace("1\n2", "uno\ndos"));
});

test("a new file does not take the place of one that a sparse checkout leaves out", async () => {
  const p = project();
  p.sh("git sparse-checkout init --cone");
  const patch = await p.build("mkdir sub; echo mine > sub/b.txt; touch sub/new");
  expect(await p.merge(patch)).toMatchObject({ ok: false, files: ["sub/b.txt"] });
});

test("a file whose line endings a checkout has changed keeps them", async () => {
  const p = project();
  const patch = await p.build("sed -i s/1/one/ a.txt");
  p.sh("rm a.txt; git -c core.autocrlf=true checkout a.txt");
  await p.merge(patch);
  expect(p.read("a.txt")).toBe(LINES.replace("1", "one").replaceAll("\n", "\r\n"));
});

test("a patch of version 1, or one edited by hand, is merged by its text", async () => {
  const { p, patch } = await everyKind();
  p.sh("git add -A; git commit -qm base; sed -i s/3/mine/ a.txt");
  fs.writeFileSync(patch.patchPath, fs.readFileSync(patch.patchPath, "utf8").replace("+one", "+uno"));
  const git = stateOf(join(p.root, ".git"));
  expect(await p.merge(patch)).toEqual({ ok: true, files: patch.changedFiles });
  expect([p.read("a.txt"), p.read("bin")]).toEqual([LINES.replace("1", "uno").replace("3", "mine"), "\0\x02"]);
  expect(stateOf(join(p.root, ".git"))).toEqual(git);

  // Git no longer has the file that this one was made from.
  const old = { patchPath: join(p.home, "old.patch") };
  const text = "diff --git a/sub b/sub\nindex 1234567..89abcde 100644\n--- a/sub\n+++ b/sub\n@@ -1 +1 @@\n-f\n+g\n";
  fs.writeFileSync(old.patchPath, text);
  expect([await p.merge(old), p.read("sub")]).toEqual([{ ok: true, files: ["sub"] }, "g\n"]);
  expect((await p.merge(old)).alreadyApplied).toBe(true);
});

test("a merge that was killed is taken out by recovery, or by the next merge", async () => {
  const { p, patch } = await everyKind();
  const before = stateOf(p.root);
  const merge = `await applyPatch(${JSON.stringify(patch)}, { approve: yes, mayRunPrograms: yes, check: die })`;
  p.runAndDie(
    `const rename = fs.renameSync; let n = 0; fs.renameSync = (...a) => ++n > 3 ? die() : rename(...a); ${merge}`,
  );
  expect(stateOf(p.root)).not.toEqual(before);
  await recoverMerges(p.places, expect.unreachable);
  expect(stateOf(p.root)).toEqual(before);
  p.runAndDie(merge);
  expect((await p.merge(patch, { check: async () => "still broken" })).cause).toContain("still broken");
  expect(stateOf(p.root)).toEqual(before);
});

test("an undo that fails says so, and is finished later", async () => {
  const { p, patch } = await everyKind();
  const before = stateOf(p.root);
  const check = async () => {
    failWrite(0);
    return "broken";
  };
  expect((await p.merge(patch, { check })).cause).toMatch(/could not be taken out again.*\n.*\nbroken/);
  await recoverMerges(p.places, expect.unreachable);
  expect(stateOf(p.root)).toEqual(before);
});
