// `node study/main.ts [job numbers]` scores the writers' snippets. With `--brief` it prints what a writer gets to see.
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { startPi } from "../test/support/rpc.ts";
import { createWorld, readJson } from "../test/support/world.ts";
import { childWith } from "./child.ts";
import { JOBS } from "./jobs.ts";
import { createProject, OVERVIEW, resetProject } from "./project.ts";

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { brief: { type: "boolean" }, snippets: { type: "string" }, pi: { type: "string" } },
});

/** Closing lines that tell the model not to trust the value. */
const WARNING =
  /^(Note: |Stage "|Denied to |Every tool call failed|Still running|Children: .*\b[1-9]\d* (failed|cancelled|never))/m;

async function brief(world, pi) {
  await pi.turn("hello");
  const [{ system, body }] = world.model.parentRequests;
  const tools = body.tools.map(
    ({ function: tool }) => `## ${tool.name}\n\n${tool.description}\n\nParameters: ${JSON.stringify(tool.parameters)}`,
  );
  return [
    "You are the model in the session below. For each job, write the `code` of the one `codemode` call that you would make. You get one try, and cannot look anything up. Jobs are independent, and paths in results are relative to the project. Put a line `=== <job number>` before each snippet, and write nothing else.",
    `# System prompt\n\n${system}`,
    `# Tools\n\n${tools.join("\n\n")}`,
    `# The project\n\n${OVERVIEW}`,
    `# Jobs\n\n${JOBS.map(({ ask }, index) => `${index + 1}. ${ask}`).join("\n")}`,
  ].join("\n\n");
}

function readSnippets() {
  const text = readFileSync(options.snippets ?? new URL("snippets.txt", import.meta.url), "utf8");
  const sections = text.split(/^=== /m).slice(1);
  return new Map(sections.map((section) => [Number.parseInt(section, 10), section.replace(/^.*\n/, "")]));
}

async function score(world, pi, job, code) {
  resetProject(world);
  world.model.child = childWith(job.skill);
  const { text, isError, details } = await pi.run(code);
  if (isError) return { verdict: "failed loudly", text };
  const { result = "null", counts } = readJson(world.runFile(details.runId, "run.json"));
  try {
    if (job.right(JSON.parse(result), { world, children: counts.done + counts.failed })) return { verdict: "right" };
  } catch (error) {
    return { verdict: "silently wrong", text: `${text}\nIt could not be checked: ${error.message}` };
  }
  return { verdict: !job.fails && WARNING.test(text) ? "failed loudly" : "silently wrong", text };
}

async function scoreAll(world, pi) {
  const snippets = readSnippets();
  const totals = { right: 0, "failed loudly": 0, "silently wrong": 0 };
  world.model.recording = false;
  for (const number of positionals.length > 0 ? positionals.map(Number) : JOBS.map((_, index) => index + 1)) {
    if (!snippets.has(number)) throw new Error(`There is no snippet for job ${number}.`);
    const { verdict, text } = await score(world, pi, JOBS[number - 1], snippets.get(number));
    totals[verdict]++;
    console.log(`${String(number).padStart(2)} ${verdict}`);
    if (text) console.log(text.slice(-1500).replace(/^/gm, "     "));
  }
  return Object.entries(totals)
    .map(([verdict, count]) => `${count} ${verdict}`)
    .join(", ");
}

const world = await createWorld(options.pi);
try {
  createProject(world);
  console.log(await (options.brief ? brief : scoreAll)(world, await startPi(world)));
} finally {
  await world.close();
}
