import { expect, test } from "vitest";
import { ownConsole } from "../support/fake-console.ts";

const MARKUP = `</pre></title><img src=x onerror='document.title="taken"'>\x1b[2J\u202E`;

test("a later session's report has the result, the costs, each transcript and each patch, all as text", async () => {
  const world = await ownConsole();
  world.repository({ "a.txt": "old\n" });
  world.model.child = ({ turn }) =>
    turn > 0 ? `said ${MARKUP}` : { calls: [{ name: "write", args: { path: "a.txt", content: `\t${MARKUP}\n` } }] };
  const session = world.open();
  await session.print(`=const s = ${JSON.stringify(MARKUP)}; log(s);
    await runWorkflow({ name: "w", stages: [{ id: "build", agent: s, prompt: s, worktree: true, tools: ["write"] }] });
    ({ ok: false, rows: [{ [s]: s }, { [s]: 2 }] })`);
  const [{ runId }] = session.entries();

  expect(await world.print("/fleet report")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`${runId}.report.html`),
  });
  const page = world.read(`codemode-${runId}.report.html`);
  expect(page).not.toMatch(/<img|<script|[\u202E]|(?![\t\n])\p{Cc}|(src|href)="[^#]/u);
  const text = page.replace(/<[^>]*>/g, " ").replace(/ +/g, " ");
  expect(text).toMatch(/not ok[\s\S]*Result ok false rows[\s\S]*Timeline[\s\S]*w › build done .* 220 \$0.0040/);
  expect(text).toMatch(/Patch[\s\S]*-old\n \+\t&#60;\/pre[\s\S]*Prompt[\s\S]*Calls write[\s\S]*The child says said/);
  expect((await world.print("/fleet all")).stdout).toMatch(
    / not ok .* project +\d{4}-\d\d-\d\d [\s\S]*1 run, \$0.0040 in total/,
  );
});

test("a report of no run says how to name one", async () => {
  const world = await ownConsole();
  expect(await world.print("/fleet report")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("/fleet report <id>"),
  });
});
