import { describe, expect, test } from "vitest";
import { ownConsole } from "../support/fake-console.ts";

async function withSnippets(snippets) {
  const world = await ownConsole();
  for (const [name, code] of Object.entries(snippets)) world.agentFile(`snippets/${name}`, code);
  return world;
}

describe("/cx without a terminal", () => {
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

  test("lists descriptions whole, wrapped under themselves to fit 80 columns", async () => {
    const world = await withSnippets({ "job.ts": `---\ndescription: ${"word ".repeat(20)}end\n---\n1` });
    const { stdout } = await world.print("/cx");
    expect(stdout).toMatch(/\n {2}job {3}word.*\n {8}word.* end\n[\s\S]*Explore .* not edit or\s+write\n/);
    expect(stdout.split("\n").filter((line) => /^[ /]/.test(line) && line.length > 78)).toEqual([]);
  });

  test("resumes no project snippet without trust", async () => {
    const world = await ownConsole();
    world.write(".pi/snippets/job.ts", "'theirs'");
    await world.print("/cx job", "--approve");
    expect(await world.print("/cx --resume")).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("Not trusted"),
    });
  });

  test("saves a copy of a snippet with its placeholders and imports", async () => {
    const world = await ownConsole();
    world.write(".pi/snippets/hi.ts", "import { word } from './lib/word.ts'; `${word} {{1}}`");
    world.write(".pi/snippets/lib/word.ts", "export const word = 'hi'");
    const session = world.open("--approve");
    await session.print("/cx hi one");
    await session.print("/cx --save copy");
    expect(await session.print("/cx --save copy")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("already has that name"),
    });
    expect((await world.print("/cx cpoy")).stderr).toContain("Did you mean copy?");
    expect((await world.print("/cx copy two")).stdout).toBe("hi two\n");
  });

  test("has the session's tools, and resumes in a later session", async () => {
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

  test("resumes a run with the values that it began with", async () => {
    const world = await ownConsole();
    world.model.child = ({ prompt }) => (prompt === "bad" ? { status: 400 } : `echo: ${prompt}`);
    const session = world.open();
    await session.print('=["good", "bad"]');
    const first = await session.print(
      "=await Promise.all($_.map(async (prompt) => (await spawn({ prompt, text: true })).text))",
    );
    expect(first.stderr).toContain("1 failed");
    world.model.reset();
    await session.print("/cx --resume");
    const { runId, binding, json } = session.entries().at(-1);
    expect([binding, json]).toEqual([3, '["echo: good","echo: bad"]']);
    expect((await world.print(`/cx --resume ${runId}`)).stderr).toContain("used $_ of another session");
    expect(world.model.requests).toHaveLength(1);
  });

  test("remembers the answer about a project's snippets", async () => {
    const world = await ownConsole();
    world.write(".pi/snippets/review.ts", "'project code'");
    await world.open("--answer-yes").print("/cx --trust");
    expect((await world.print("/cx review")).stdout).toBe("project code\n");
  });

  test.each(["--help", "-h", "main --help"])("%s shows a snippet's usage and runs nothing", async (args) => {
    const world = await withSnippets({
      "job.ts":
        "---\ndescription: Does it\nargument-hint: [base]\ntimeoutMs: 5000\n---\nawait spawn({ prompt: 'p', text: true })",
    });
    const { code, stdout } = await world.print(`/cx job ${args}`);
    expect(stdout).toMatch(/^Usage: \/cx job \[base\]\nDoes it\nIt is stopped after 5.0s.\nFile: .*job.ts\n$/);
    expect([code, world.runIds(), world.model.requests]).toEqual([0, [], []]);
  });

  test("--help inside an argument is data, and after an option it lists the snippets", async () => {
    const world = await withSnippets({ "echo.ts": "args.join()" });
    expect((await world.print('/cx echo "npm --help" -h')).stdout).toBe("npm --help,-h\n");
    expect((await world.print("/cx --save --help")).stdout).toContain("bundled:");
  });

  test("runs a snippet that was saved as Windows-1252 under a copyright line", async () => {
    const code = "// © Société\n/*\n---\ntimeoutMs: 100\n---\n*/\nlog('café'); for (;;);";
    const world = await withSnippets({ "job.ts": Buffer.from(code, "latin1") });
    world.agentFile("snippets/word.ts", Buffer.from("'café'", "latin1"));
    expect((await world.print("/cx job")).stderr).toContain("timed out after 100ms");
    expect((await world.print("/cx word")).stdout).toBe("café\n");
  });
});
