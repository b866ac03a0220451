// Runs every example of the manual.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { sharedPi } from "../support/suite.ts";
import { ROOT } from "../support/world.ts";

const PAGES = [
  "README.md",
  ...readdirSync(join(ROOT, "docs")).flatMap((name) => (name.endsWith(".md") ? [`docs/${name}`] : [])),
];
const read = (page) => readFileSync(join(ROOT, page), "utf8");
const blocks = (page, language) =>
  [...read(page).matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))].map(([, code]) =>
    code.replace(/anthropic\/[\w-]+/, "scripted/main"),
  );

/** What each page's TypeScript examples give, in order. */
const RESULTS = {
  "README.md": [/^\[{"file":"a.ts","bugs":\["x","x"\]}\]/],
  "docs/api.md": [/^npm\n/, /^\["fine","fine"\]/, /^fine\n/, /^fine\n/, /^fine\n/],
  "docs/cost.md": [/^\["fine","fine","fine"\]/],
  "docs/resume.md": [/^\["fine"\]/],
  "docs/worktrees.md": [/^{"ok":false,"applied":\[{.*"made.txt".*"conflicts":\[{.*already exists/],
  "docs/workflows.md": [/^\["fine","fine"\]/, /^fine[\s\S]*4 succeeded/, /^{"ok":true,"verdict"[\s\S]*3 succeeded/],
  "docs/console.md": [/^fine\n$/],
  "docs/fleet.md": [/"failed":\[\]/],
  "docs/triage.md": [/^{"label":"newsletter","confidence":1,"route":"human"}/],
};

function example({ type, enum: choices, properties = {}, items }) {
  if (type === "object")
    return Object.fromEntries(Object.entries(properties).map(([key, inner]) => [key, example(inner)]));
  if (type === "array") return [example(items), example(items)];
  return choices?.[0] ?? { string: "x", boolean: true, number: 1 }[type];
}

/** Answers in any schema. As a builder, it at first only claims to have done a task that is to add something. */
function obliging({ body, prompt, tools, last }) {
  const contract = body.tools?.find((tool) => tool.function.name === "submit_answer");
  if (contract) return { answer: example(contract.function.parameters) };
  const builds =
    tools.includes("write") && last.role === "user" && (!prompt.startsWith("Add") || last.text.includes("Revise"));
  return builds ? { calls: [{ name: "write", args: { path: "made.txt", content: prompt } }] } : "fine";
}

const it = sharedPi("1.12", (world) => world.repository({ "a.ts": "", "README.md": "About" }));

test.each(PAGES.filter((page) => blocks(page, "ts").length > 0))("the examples of %s work", async (page) => {
  const { world, pi } = it;
  world.git("clean", "-fdq");
  world.config(blocks("docs/configuration.md", "jsonc")[0]);
  world.agentFile("taxonomies/client_email_v1.json", blocks("docs/triage.md", "json")[0]);
  world.model.child = obliging;
  const texts = [];
  for (const code of blocks(page, "ts")) {
    world.agentFile("snippets/example.ts", code);
    texts.push(code.includes("{{1}}") ? (await world.print("/cx example a.ts")).stdout : (await pi.run(code)).text);
  }
  expect(texts).toEqual(RESULTS[page].map((pattern) => expect.stringMatching(pattern)));
});

test("every link of the manual leads somewhere", () => {
  const links = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]+))?\)/g)].map(([, path, anchor]) => [
      path ? join(dirname(page), path) : page,
      anchor,
    ]),
  );
  const anchors = (page) =>
    read(page)
      .match(/^#+ .*/gm)
      .map((title) =>
        title
          .toLowerCase()
          .replace(/^#+ |[^\w -]/g, "")
          .replaceAll(" ", "-"),
      );
  expect(links.length).toBeGreaterThan(30);
  expect(
    links.filter(([path, anchor]) => !existsSync(join(ROOT, path)) || (anchor && !anchors(path).includes(anchor))),
  ).toEqual([]);
});
