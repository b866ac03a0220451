import { chmodSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { allGuards, examples } from "../support/guarded.ts";
import { startPi } from "../support/rpc.ts";
import { ownWorld, sharedPi } from "../support/suite.ts";
import { HOSTS } from "../support/world.ts";

const FILES = {
  "src/a.ts": "export const a = 1;\n",
  "src/b c.ts": "export const b = 2;\n",
  "app/[id]/page.ts": 'import { helper } from "../../helper";\n',
  "helper.ts": "export const helper = 1;\n",
  "login.txt": "password hunter2\nold line\n",
  "AGENTS.md": "HOUSE RULES",
  ".gitignore": "ignored*\n",
};
const writes = (path, content) => ({ calls: [{ name: "write", args: { path, content } }] });
const asked = ({ messages }) => messages.findLast(({ role }) => role === "user").text;

/** A command's value, or its error. */
async function cx(pi, line) {
  const said = await pi.command(`/cx ${line}`);
  const { json, error } = (await pi.entries("codemode-console")).at(-1);
  return json === undefined ? { error: error ?? said } : JSON.parse(json);
}

function inCleanProject(host, args = []) {
  const it = sharedPi(host, (world) => {
    world.repository(FILES);
    return args;
  });
  beforeEach(() => {
    for (const words of ["checkout -qf main", "clean -fdq"]) it.world.git(...words.split(" "));
    it.world.write("src/ignored.ts", "");
  });
  return it;
}

describe("the bundled snippets", () => {
  const it = inCleanProject("1.12");
  const run = (line) => cx(it.pi, line);

  test("summarize", async () => {
    it.model.child = ({ prompt }) => (prompt.includes("overview") ? "Both." : /const (\w)/.exec(prompt)[1]);
    expect(await run("summarize @src")).toBe("## src/a.ts\na\n\n## src/b c.ts\nb\n\n## Overview\nBoth.");
    expect((await run("summarize absent")).error).toContain("No file matches absent");
  });

  test("map pays again only for what changed", async () => {
    it.model.child = ({ prompt }) => /(..)\n<\/file>/.exec(prompt)[1];
    await run('map src/*.ts "Last two?"');
    it.world.write("src/a.ts", "changed");
    expect((await run('map src/*.ts "Last two?"')).answers).toEqual([
      { file: "src/a.ts", answer: "ed" },
      { file: "src/b c.ts", answer: "2;" },
    ]);
    expect(it.model.requests).toHaveLength(3);
  });

  test("map takes a path for a path, and does not pass over an ignored folder in silence", async () => {
    for (const typed of ["app/[id]", "app/[id]/*.ts", "./app/", join(it.world.cwd, "app")])
      expect((await run(`map ${typed} "Why?"`)).answers).toMatchObject([
        { file: expect.stringMatching(/app\/\[id\]\/page.ts$/) },
      ]);
    it.world.write("ignored/x.ts", "x");
    expect((await run('map ignored "Why?"')).error).toContain("No file matches");
  });

  test("secrets and links to outside are left out and listed, unless the user names them", async () => {
    it.world.write("src/.env", "hunter3");
    it.world.write("../outside.txt", "hunter3");
    symlinkSync(join(it.world.home, "outside.txt"), join(it.world.cwd, "src/link.txt"));
    it.model.child = ({ tools }) => (tools.includes("submit_answer") ? { answer: { findings: [] } } : "fine");
    expect((await run('map src "Secrets?"')).leftOut).toContainEqual(expect.stringContaining(".env"));
    expect((await run("review")).notReviewed).toEqual([
      expect.stringContaining(".env"),
      expect.stringContaining("link.txt"),
    ]);
    expect(JSON.stringify(it.model.requests)).not.toContain("hunter3");
    await run('map src/.env "Secrets?"');
    expect(it.model.requests.at(-1).prompt).toContain("hunter3");
  });

  test("review keeps the findings that a second child confirms, the gravest first", async () => {
    const findings = [
      { line: 1, severity: "low", problem: "odd" },
      { line: 2, severity: "high", problem: "wrong" },
    ];
    it.model.child = ({ prompt }) => ({
      answer: prompt.includes("A reviewer") ? { real: prompt.includes("+new"), reason: "r" } : { findings },
    });
    expect((await run("review")).error).toContain("nothing was reviewed");
    it.world.write("src/a.ts", "changed\n");
    it.world.write("new.ts", "new\n");
    expect(await run("review")).toMatchObject({
      ok: false,
      files: 2,
      findings: ["new.ts:2: high: wrong", "new.ts:1: low: odd"],
    });
    expect(it.model.requests[0].system).toContain("HOUSE RULES");
    const { stdout, code } = await it.world.exec(it.world.command(["-p", "/cx review"]), {
      cwd: `${it.world.cwd}/src`,
    });
    expect([code, JSON.parse(stdout).findings[0]]).toEqual([1, "../new.ts:2: high: wrong"]);
    expect((await run("review mian")).error).toMatch(/^Error: git: .*mian/);
    for (const words of ["checkout -qb work", "add -A", "commit -qm more"]) it.world.git(...words.split(" "));
    expect([(await run("review HEAD~1")).files, await run("review")]).toMatchObject([2, { base: "main", files: 2 }]);
  });

  test("review pays for no rename, lockfile or image, and finds what still uses a deleted file", async () => {
    const finding = { file: "app/[id]/page.ts", line: 1, severity: "high", problem: "imports a deleted file" };
    it.model.child = ({ prompt }) => ({
      answer: prompt.includes("A reviewer") ? { real: true, reason: "r" } : { findings: [finding] },
    });
    it.world.git("mv", "src/b c.ts", "src/d.ts");
    it.world.write("package-lock.json", "{}");
    it.world.write("logo.png", new Uint8Array([137, 80, 0, 0]));
    expect([await run("review"), it.model.requests]).toMatchObject([{ ok: true, notReviewed: { length: 3 } }, []]);
    it.world.git("rm", "-q", "helper.ts");
    expect(await run("review")).toMatchObject({
      ok: false,
      findings: ["app/[id]/page.ts:1: high: imports a deleted file"],
    });
  });

  test("ask", async () => {
    it.model.child = ({ prompt }) =>
      prompt.startsWith("Merge") ? "Merged." : { answer: { answer: "yes", sources: [`${prompt.at(-2)}.ts:1`] } };
    expect(await run('ask "Why a?" "Why b?"')).toBe("Merged.\n\nSources: a.ts:1, b.ts:1");
  });

  test("fix stops when the command passes, or after three attempts", async () => {
    it.model.child = ({ prompt, turn }) =>
      turn > 0 ? "tried" : writes(prompt.includes("Already") ? "right" : "wrong", "x");
    it.world.write("src/a.ts", "the user's own change");
    expect(await run('fix "test -f right"')).toEqual({
      ok: true,
      repairs: ["tried", "tried"],
      changedFiles: ["right", "wrong"],
    });
    expect(await run('fix "echo never; false"')).toMatchObject({ ok: false, repairs: { length: 3 }, output: "never" });
    expect((await run('fix "seq 9000; echo FAIL early; seq 9000; false"')).output).toMatch(
      /^1\n[\s\S]*lines are cut.*\nFAIL early\n[\s\S]*9000$/,
    );
  });

  test.each([
    'fix grep -q "a b" c',
    "fix no-such-program",
    'map src/a.ts .gitignore "Why?"',
    'migrate src "do" no-such-program',
  ])("%s spends nothing", async (line) =>
    expect([await run(line), it.model.requests]).toEqual([{ error: expect.any(String) }, []]),
  );

  test("a file beside the project is refused by migrate, and is not lost with a builder's copy", async () => {
    const { world, pi } = it;
    world.write("../beside/b.txt", "old");
    expect(await pi.command('/cx migrate ../beside "x"')).toContain("outside this repository");
    expect(await pi.command("/cx review --bg")).toContain("--bg goes first");
    expect(world.model.requests).toEqual([]);
    world.model.child = ({ turn }) => (turn ? "done" : writes("../beside/b.txt", "new"));
    await pi.value('await spawn({ prompt: "p", tools: ["write"], worktree: true, text: true })');
    expect(world.read("../beside/b.txt")).toBe("new");
  });

  test("gauntlet holds the builder to its own change and the check, and lets it revise after the critic's no", async () => {
    it.world.write("a-lock.json", `"${"x".repeat(90)}"\n`.repeat(1000));
    it.model.child = () => "All done!";
    expect(await run('gauntlet "make it"')).toMatchObject({
      ok: false,
      error: expect.stringContaining("No file has changed"),
    });
    it.model.child = (request) => {
      const text = asked(request);
      if (text.startsWith("Approve"))
        return {
          answer: { approved: text.includes("+good better") && !text.includes("lock"), reasons: ["be better"] },
        };
      if (request.last.role !== "user") return "Done.";
      return writes("made.txt", text.includes("be better") ? "good better" : text.includes("fails") ? "good" : "bad");
    };
    expect(await run('gauntlet "make it" "grep -q good made.txt"')).toMatchObject({ ok: true });
    expect(it.world.read("made.txt")).toBe("good better");
  });
});

describe.each(HOSTS)("what we put into prompts obeys the guards of Pi %s", (host) => {
  const it = inCleanProject(host, [...allGuards(host), ...examples(host, "tool-override.ts")]);

  test("in diffs, files and a check's output", async () => {
    it.world.write("login.txt", "password hunter2\nnew line\n");
    it.world.write("secrets.json", "classified");
    it.world.write("@private/plan.txt", "classified");
    it.world.git("add", "-A");
    it.model.child = ({ tools }) => (tools.includes("submit_answer") ? { answer: { findings: [] } } : "fine");
    const review = await cx(it.pi, "review");
    expect(review.notReviewed).toEqual([
      expect.stringContaining("That folder is private"),
      expect.stringContaining("Access denied"),
    ]);
    expect(await cx(it.pi, 'map . "What?"')).toMatchObject({
      ok: false,
      answers: expect.arrayContaining([{ file: "secrets.json", error: expect.stringContaining("Access denied") }]),
    });
    await cx(it.pi, 'fix "cat login.txt; false"');
    const stages = '{ id: "a", prompt: "p", sharesTree: true }, { id: "b", prompt: (ctx) => ctx.treeDiffs.a }';
    await it.pi.value(`await runWorkflow({ name: "w", stages: [${stages}] })`);
    expect(it.model.requests.at(-1).prompt).toMatch(/ password \[password\]\n-old line\n\+new line/);
    expect(JSON.stringify(it.model.requests)).not.toMatch(/hunter2|classified/);
  });

  test("and so does a merge", async () => {
    it.model.child = ({ turn }) =>
      turn > 0 ? "done" : { calls: [{ name: "bash", args: { command: "echo x > .env; echo x > other" } }] };
    const { text } = await it.pi.run(
      '(await merge([await spawn({ prompt: "p", text: true, tools: ["bash"], worktree: true })])).ok',
    );
    expect(text).toMatch(/^false[\s\S]*Denied to the snippet: write .env[\s\S]*1 patch is not merged yet/);
    expect([it.world.has(".env"), it.world.has("other")]).toEqual([false, false]);
  });
});

test("/cx migrate takes twenty builders, a shared file, dependencies and a dirty tree to a passing test", async () => {
  const world = await ownWorld();
  const names = Array.from({ length: 20 }, (_, n) => `m${String(n).padStart(2, "0")}`);
  const check = `const fs = require("fs"); const listed = fs.readFileSync("list.txt", "utf8");
    for (const name of fs.readdirSync("src")) if (require("./src/" + name) !== "ok") throw new Error(name + " is broken");
    if (listed.includes("<<<<")) throw new Error("markers")`;
  world.repository({
    ...Object.fromEntries(names.map((name) => [`src/${name}.js`, 'module.exports = require("old-lib")\n'])),
    "check.js": check,
    "list.txt": "migrated:\n",
    "notes.txt": "one\n",
    ".gitignore": "node_modules\n",
  });
  for (const lib of ["old-lib", "new-lib"]) world.write(`node_modules/${lib}/index.js`, 'module.exports = "ok"');
  world.write("notes.txt", "one\nuncommitted\n");
  world.write("private.txt", "mine");
  chmodSync(join(world.cwd, "private.txt"), 0o600);
  const index = world.git("ls-files", "--stage");
  world.model.child = ({ prompt, results }) => {
    const [, file, n] = /Your file: (src\/m(\d+).js)/.exec(prompt);
    if (results.length > 0) return results[0];
    // Every fifth builder also edits the shared list, and one breaks the test at its first attempt.
    const lib = n === "07" && !prompt.includes("earlier attempt") ? "no-lib" : "new-lib";
    const command = `sed -i s/old-lib/${lib}/ ${file}; ${n % 5 === 0 ? `echo ${file} >> list.txt;` : ""} node check.js && echo tested`;
    return { calls: [{ name: "bash", args: { command } }] };
  };
  const pi = await startPi(world);
  const result = await cx(pi, 'migrate src/*.js "Use new-lib" "node check.js"');
  expect(result).toMatchObject({ ok: true, check: "passes", left: [], migrated: { length: 20 } });
  expect(names.map((name) => world.read(`src/${name}.js`))).toEqual(
    names.map(() => 'module.exports = require("new-lib")\n'),
  );
  expect(world.read("list.txt")).toBe("migrated:\nsrc/m00.js\nsrc/m05.js\nsrc/m10.js\nsrc/m15.js\n");
  expect([world.read("notes.txt"), world.git("ls-files", "--stage")]).toEqual(["one\nuncommitted\n", index]);
  const finals = world.model.requests.filter(({ results }) => results.length > 0);
  const untested = finals.flatMap(({ results }) => (results[0].includes("tested") ? [] : results));
  expect([finals.length, untested]).toEqual([24, [expect.stringContaining("no-lib")]]);
  expect((await pi.entries("codemode-console")).at(-1).summary.join()).not.toMatch(/not merged|did not succeed/);

  world.model.reset();
  expect([(await cx(pi, "--resume")).ok, world.model.requests]).toEqual([true, []]);
});
