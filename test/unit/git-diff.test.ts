import { join, relative } from "node:path";
import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { screenFiles } from "../../src/git/secrets.ts";
import { diffTree, renderDiff, snapshotTree } from "../../src/git/tree-diff.ts";
import { LINES, no, project, stateOf, write, yes } from "../support/git.ts";

const KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nhush\n";
const diff = (p, options = {}) => diffTree(p.root, { base: { commit: "HEAD" }, mayRunPrograms: yes, ...options });
const paths = (list) => list.map(({ path }) => path);

test("an uncut diff is what git prints", async () => {
  const p = project({ "a.txt": LINES, gone: "g\n", typed: "t\n", mode: "", edited: "diff --git a/x b/x\n" });
  expect(renderDiff(await diff(p), 1000)).toBe("");
  p.sh("mv a.txt moved; rm gone typed; ln -s moved typed; chmod +x mode; printf '\\0' > bin; printf é >> edited");
  p.write({ 'é "q"\n': "n\n", empty: "", long: "line é\n".repeat(30_000) });
  const before = stateOf(p.root);
  const result = await diff(p);
  expect(stateOf(p.root)).toEqual(before);
  expect(renderDiff(result, 1e6)).toBe(p.sh("git add -A; git -c core.quotePath=false diff HEAD"));
  expect(result.files.filter(({ path }) => /^(bin|gone|moved|typed)$/.test(path))).toMatchObject([
    { status: "added", binary: true },
    { status: "deleted", binary: false },
    { status: "renamed", from: "a.txt" },
    { status: "modified" },
  ]);
  expect(paths((await diff(p, { only: (path) => path === join(p.root, "gone") })).files)).toEqual(["gone"]);
});

test("a commit's name is data", async () => {
  const p = project();
  p.sh("echo x >> a.txt; git commit -qam second");
  for (const commit of ["HEAD~", ":/first"])
    expect(paths((await diff(p, { base: { commit } })).files)).toEqual(["a.txt"]);
  for (const commit of ["--output=x", "-h", "", "a.txt", "HEAD~..HEAD", "^HEAD", "a\0"])
    await expect(diff(p, { base: { commit } })).rejects.toThrow("is not a commit, branch or tag");
  expect([await diff({ root: p.home }), await snapshotTree(p.home, p.home)]).toEqual([undefined, undefined]);
});

test("a snapshot gives only what changed since, in submodules too, and no secret", async () => {
  const p = project();
  p.addSubmodule();
  p.write({ "a.txt": "the user's\n", ".env": "A=hush\n", deploy: KEY });
  const folder = join(p.home, "snapshots");
  const base = { snapshot: await snapshotTree(p.root, folder), folder };
  expect(renderDiff(await diff(p, { base }), 1000)).toBe("");
  p.sh("echo x >> lib/a.txt; mv .env notes; rm deploy");
  const result = await diff(p, { base });
  expect([paths(result.files), paths(result.leftOut)]).toEqual([["lib/a.txt"], ["deploy", "notes"]]);
  expect(renderDiff(result, 1000)).not.toContain("hush");
});

test("git looks into a submodule only if it may run programs", async () => {
  const p = project();
  p.addSubmodule();
  p.sh(
    `cd lib; git config filter.f.clean "touch $HOME/ran; cat"; echo '* filter=f' > .gitattributes; sed -i s/1/x/ a.txt`,
  );
  expect((await diff(p, { mayRunPrograms: no })).files).toEqual([]);
  expect(p.sh("ls $HOME")).not.toContain("ran");
  const before = stateOf(p.root);
  expect(renderDiff(await diff(p), 1000)).toContain("-dirty");
  expect(stateOf(p.root)).toEqual(before);
});

test("the view sees whole files, and can redact or withhold them", async () => {
  const p = project({ mixed: "hush1\na\n", only: "hush1\n", denied: "d\n", private: LINES, plain: "p\n" });
  p.sh("mv private public");
  p.write({ mixed: "hush1\nb\n", only: "hush2\n", denied: "e\n", plain: "q\n", bin: "\0", ".env": "hush" });
  p.write({ huge: "hush\n".repeat(3_400_000) });
  const view = vi.fn(async (path, versions) =>
    /denied|private/.test(relative(p.root, path))
      ? { withheld: "a guard said no" }
      : { versions: versions.map((text) => text.replace(/hush\d/g, "***")) },
  );
  const result = await diff(p, { view });
  expect(view.mock.calls.map(([path, versions]) => [relative(p.root, path), ...versions])).toEqual([
    ["bin"],
    ["denied", "d\n", "e\n"],
    ["huge"],
    ["mixed", "hush1\na\n", "hush1\nb\n"],
    ["only", "hush1\n", "hush2\n"],
    ["plain", "p\n", "q\n"],
    ["private", LINES, LINES],
  ]);
  const text = renderDiff(result, 10_000);
  expect(text).not.toContain("hush");
  for (const part of [
    "diff --git a/mixed b/mixed\n--- a/mixed\n+++ b/mixed\n@@ -1,2 +1,2 @@\n ***\n-a\n+b\n",
    "+++ b/only\n[only redacted text changed]\n",
    "[too large to show]\n",
    p.sh("git diff plain"),
    "[denied changed; a guard said no]\n[public changed; a guard said no]\n",
    "[.env changed; it is untracked and looks like a secret]\n",
  ])
    expect(text).toContain(part);
});

test("a cut diff names every file, keeps to its size and shares it fairly", async () => {
  const sizes = fc.array(fc.record({ lines: fc.nat(300), width: fc.nat(400) }), { minLength: 1, maxLength: 12 });
  const property = fc.property(sizes, fc.integer({ min: 500, max: 30_000 }), (shapes, maxBytes) => {
    const files = shapes.map(({ lines, width }, n) => {
      const text = `diff --git a/<${n}> b/<${n}>\n${`+${"😀".repeat(width)}\n`.repeat(lines)}`;
      return { path: `<${n}>`, status: "added", binary: false, diff: text };
    });
    const text = renderDiff({ files, leftOut: [] }, maxBytes);
    expect([Buffer.byteLength(text) <= maxBytes, text.isWellFormed()]).toEqual([true, true]);
    for (const file of files) {
      expect(text).toContain(file.path);
      const share = Math.floor(maxBytes / files.length) - 500;
      expect(text.includes(file.diff.slice(0, Math.max(0, Math.floor(share / 2))))).toBe(true);
    }
  });
  await fc.assert(property, { seed: 12, numRuns: 100 });
});

test("secrets and links to what is hidden are screened out", async () => {
  const p = project({ ".gitignore": "hidden\n", ".env.example": "", "a.txt": "", "sub/b.txt": "" });
  const secrets = [".env", "sub/.env.local", "id_rsa", "tls.pem", ".npmrc", ".aws/config", "credentials.json"];
  const harmless = ["id_rsa.pub", "secrets.ts", "environment.ts"];
  p.write({ ...Object.fromEntries([...secrets, ...harmless].map((name) => [name, ""])), deploy: KEY, "hidden/h": "" });
  write(p.home, { "outside/o": "", "outside/.env": "" });
  p.sh(`ln -s hidden/h 1; ln -s ../outside/o 2; ln -s .env 3; ln -s ../outside 4; ln -s hidden 5; ln -s deploy 6
    ln -s ../none 7; ln -s a.txt ok; ln -s sub fine; ln -s loop loop; git add 2; ln -s project ../alias`);
  const kept = [...harmless, ".env.example", "a.txt", "ok", "fine/b.txt", "loop", "missing", join(p.root, "a.txt")];
  const leftOut = [...secrets, "deploy", "1", "2", "3", "4/o", "5/h", "6", "7"];
  for (const cwd of [p.root, join(p.home, "alias")]) {
    const result = await screenFiles(cwd, [...kept, ...leftOut]);
    expect([result.kept, paths(result.leftOut)]).toEqual([kept, leftOut]);
  }
  expect((await screenFiles(join(p.home, "outside"), ["o", ".env"])).kept).toEqual(["o"]);
});

test("a filter that is added while the guards are asked does not run", async () => {
  const p = project();
  p.sh("git config remote.origin.promisor true; echo more >> a.txt");
  const mayRunPrograms = vi.fn(async () => {
    p.sh(`git config filter.late.clean "touch $HOME/ran; cat"; echo '* filter=late' > .git/info/attributes`);
    return false;
  });
  expect(paths((await diff(p, { mayRunPrograms })).files)).toEqual(["a.txt"]);
  expect([mayRunPrograms.mock.calls.length, p.sh("ls $HOME")]).toEqual([1, "project\n"]);
});
