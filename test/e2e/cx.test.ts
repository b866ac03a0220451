import { describe, expect, test } from "vitest";
import { ownWorld } from "../support/suite.ts";
import { HOSTS } from "../support/world.ts";

describe.each(HOSTS)("pi -p /cx on Pi %s", (host) => {
  async function withSnippets(snippets) {
    const world = await ownWorld(host);
    for (const [name, code] of Object.entries(snippets)) world.agentFile(`snippets/${name}`, code);
    return world;
  }

  test("puts the whole value on stdout and the rest on stderr", async () => {
    const world = await withSnippets({
      "big.ts": 'import { size } from "./lib/size.ts"; log("on it"); console.log("aside"); "x".repeat(size)',
      "lib/size.ts": "export const size: number = 500_000",
    });
    expect(await world.print("/cx big")).toEqual({
      code: 0,
      stdout: `${"x".repeat(500_000)}\n`,
      stderr: "on it\naside\n",
    });
    await world.print("hello");
    expect((await world.print("/cx big", "-c")).stdout).toHaveLength(500_001);
  });

  test("takes arguments as data", async () => {
    const world = await withSnippets({
      "echo.js": "[{{1}} + 1, '{{2}}', `{{3}}`, {{4}}, '{{5:-none}}', '{{other}}', args.length]",
    });
    const { stdout } = await world.print('/cx echo 41 don\'t "`${process.exit()}` {{1}}" C:\\new\\table.ts');
    expect(JSON.parse(stdout)).toEqual([
      42,
      "don't",
      "`${process.exit()}` {{1}}",
      "C:\\new\\table.ts",
      "none",
      "{{other}}",
      4,
    ]);
  });

  test.each([
    ["throws", "---\ndescription: a: b\n---\n\nthrow new Error('boom')", /boom\nat .*job.ts, line 5/],
    ["is not ok", "({ ok: false })", /^$/],
    ["runs out of time", "// ---\n// timeoutMs: 200\n// ---\nfor (;;);", /timed out after 200ms/],
    ["is missing", undefined, /no snippet "job"/],
  ])("exits with 1 when the snippet %s", async (_name, code, stderr) => {
    const world = await withSnippets(code ? { "job.ts": code } : {});
    expect(await world.print("/cx job")).toMatchObject({ code: 1, stderr: expect.stringMatching(stderr) });
  });

  test("runs a project's snippet only with --approve", async () => {
    const world = await withSnippets({ "job.ts": "'mine'" });
    world.write(".pi/snippets/job.ts", "'theirs'");
    expect(await world.print("/cx job")).toMatchObject({
      stdout: "mine\n",
      stderr: expect.stringContaining("--approve"),
    });
    expect((await world.print("/cx job", "--approve")).stdout).toBe("theirs\n");
    expect((await world.print("/cx")).stdout).toMatch(
      /user: .*agent.snippets\n {2}job[\s\S]*summarize <path…>[\s\S]*Not trusted/,
    );
  });

  test("resumes no project snippet without trust", async () => {
    const world = await ownWorld(host);
    world.write(".pi/snippets/job.ts", "'theirs'");
    await world.print("/cx job", "--approve");
    expect(await world.print("/cx --resume")).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("Not trusted"),
    });
  });

  test("saves a copy of a snippet with its placeholders and imports", async () => {
    const world = await ownWorld(host);
    world.write(".pi/snippets/hi.ts", "import { word } from './lib/word.ts'; `${word} {{1}}`");
    world.write(".pi/snippets/lib/word.ts", "export const word = 'hi'");
    await world.exec(world.command(["--approve", "-p", "/cx hi one", "/cx --save copy"]));
    expect((await world.print("/cx copy two")).stdout).toBe("hi two\n");
  });

  test("has the session's tools, and resumes in a later process", async () => {
    const world = await withSnippets({
      "two.ts":
        "const rs = await Promise.all(args.map((prompt) => spawn({ prompt, text: true }))); ({ ok: rs.every((r) => r.ok) })",
      "shell.ts": 'await tools.bash({ command: "echo hi" }).then((r) => r.output)',
    });
    expect((await world.print("/cx shell")).stdout).toBe("hi\n");
    world.model.child = ({ prompt }) => (prompt === "b" ? { status: 400 } : "fine");
    const { code, stderr } = await world.print("/cx two a b");
    world.model.reset();
    expect([code, (await world.print(/\/cx --resume \w+/.exec(stderr)[0])).code]).toEqual([1, 0]);
    expect(world.model.requests.map(({ prompt }) => prompt)).toEqual(["b"]);
  });
});
