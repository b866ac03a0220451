import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { markdownHtml } from "../../src/pi/fleet/markdown.ts";
import { ownConsole } from "../support/fake-console.ts";

// The parser is that of the current Pi.
vi.mock("@mariozechner/pi-tui", () => import("@earendil-works/pi-tui"));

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

test("a report renders Markdown, and takes no title from code", async () => {
  const world = await ownConsole();
  world.model.child = () => "## Found\n\n- **one** in [a](b.md) <i>";
  world.agentFile("snippets/named.ts", "1");
  const session = world.open();
  const report = async (typed) => {
    await session.print(typed);
    const { runId } = session.entries().at(-1);
    await session.print(`/fleet report ${runId}`);
    return world.read(`codemode-${runId}.report.html`);
  };
  const page = await report(`=(await spawn({ prompt: "${"long ".repeat(20)}", text: true })).text`);
  expect(page.match(/<h2>Found<\/h2>\s*<ul>\s*<li><strong>one<\/strong> in \[a\]\(b.md\) &lt;i&gt;/g)).toHaveLength(2);
  expect(page).toMatch(/<h1>Run \w{10}<\/h1>/);
  expect(await report("/cx named")).toContain("<h1>/cx named</h1>");
});

test("Markdown gives no element or attribute that loads, links or runs anything", () => {
  const pieces = [
    MARKUP,
    "<pre>",
    "<code>",
    "<script>",
    "[a](b)",
    "![a](b)",
    "[a]",
    "<x:y>",
    "www.a.invalid",
    "a@b.invalid",
  ];
  const marks = ["\n", "\n\n", "```", '"', "`", "**", "- ", "- [x] ", "> ", "|a|\n|:-:|\n", " ", "\\"];
  const OURS =
    /<\/?(h\d|p|br|hr|ul|li|em|strong|pre|code|blockquote|table|t(head|body|[rhd]))( (class|align)="[^"<>]*")?>|<input checked="" disabled="" type="checkbox">/g;
  const isInert = (parts) => {
    const { markup } = markdownHtml(`## Title\n\n${parts.join("")}`);
    expect(markup.replace(OURS, "")).not.toMatch(/[<\u202E]|(?!\n)\p{Cc}/u);
  };
  fc.assert(fc.property(fc.array(fc.constantFrom(...pieces, ...marks)), isInert), { seed: 3, numRuns: 300 });
});

test("a report of no run says how to name one", async () => {
  const world = await ownConsole();
  expect(await world.print("/fleet report")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("/fleet report <id>"),
  });
});
