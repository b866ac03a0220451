// Makes the same tool calls from each place that can make one, in a Pi that has guards.
import { join } from "node:path";
import { expect } from "vitest";
import { CLI, fixture, readLines, write } from "./world.ts";

const PACKAGES = { "1.12": join(CLI["1.12"], "../../.."), "0.73": join(CLI["0.73"], "../..") };

/** The arguments that load example extensions of a release of Pi. */
export const examples = (host, ...names) =>
  names.flatMap((name) => ["-e", join(PACKAGES[host], "examples/extensions", name)]);

export const allGuards = (host) => [
  ...examples(host, "permission-gate.ts", "protected-paths.ts", "plan-mode/index.ts"),
  ...["-e", fixture("policy.ts")],
];

const FILES = {
  "data/kept.txt": "kept",
  "login.txt": "password hunter2",
  "secrets.json": "classified",
  "@private/plan.txt": "classified",
};

/** A repository whose folder `sub` holds the same files as its top. */
export function guardedProject(world, more = {}) {
  const inSub = Object.entries(FILES).map(([path, text]) => [`sub/${path}`, text]);
  world.repository({ ...FILES, ...Object.fromEntries(inSub), ...more });
}

export const ENTRIES = [
  { entry: "a model's snippet", by: "model" },
  { entry: "its child", by: "model", child: {} },
  { entry: "a child with a cwd", by: "model", child: { cwd: "sub" } },
  { entry: "a worktree child", by: "model", child: { worktree: true } },
  { entry: "the console", by: "user" },
  { entry: "the console's child", by: "user", child: {} },
];

export const bash = (command) => ({ name: "bash", args: { command } });
export const read = (path) => ({ name: "read", args: { path } });
export const writeTo = (path) => ({ name: "write", args: { path, content: "x" } });

/** Runs code as the model or in the console. `text` is what its author is told. */
export async function runAs({ pi, world }, by, code) {
  if (by === "model") {
    const { text, details, isError } = await pi.run(code);
    return { text, isError, runId: details.runId, value: () => JSON.parse(text.split("\n")[0]) };
  }
  world.agentFile("snippets/probe.ts", code);
  const text = await pi.command("/cx probe");
  const { runId, json, status } = (await pi.entries("codemode-console")).at(-1);
  return { text, isError: status !== "completed", runId, value: () => JSON.parse(json) };
}

/** Makes the calls one after another. `results` has the text of each result or error. */
export async function makeCalls(it, { by, child }, calls) {
  const { world } = it;
  const tools = [...new Set(calls.map(({ name }) => name))];
  world.model.child = ({ results }) =>
    results.length < calls.length ? { calls: [calls[results.length]] } : JSON.stringify(results);
  const code = child
    ? `const { text, error, denied, patchPath } = await spawn(${JSON.stringify({ prompt: "job", text: true, tools, ...child })});
      if (error) throw new Error(error);
      return { results: JSON.parse(text), denied, patchPath }`
    : `const results = [];
      for (const { name, args } of ${JSON.stringify(calls)})
        results.push(await tools[name](args).then((r) => r.output ?? (typeof r === "string" ? r : JSON.stringify(r)), (e) => e.message));
      return { results }`;
  write(join(world.home, "calls.jsonl"), "");
  const { text, isError, runId, value } = await runAs(it, by, code);
  expect(isError, text).toBe(false);
  const audit = readLines(world.runFile(runId, "audit.jsonl")).filter(({ type }) => type === "tool_call");
  const hooked = readLines(join(world.home, "calls.jsonl"));
  return { ...value(), text, hooked, outcomes: audit.map(({ outcome }) => outcome) };
}

/** What each guard of `allGuards` does with a call. The last row shows that the denied calls changed nothing. */
const GUARDED_CALLS = [
  { call: bash("cd . && rm -rf data"), denied: "Blocked by user" },
  { call: writeTo(".env"), denied: 'Path ".env" is protected' },
  { call: bash("rm data/kept.txt"), denied: "No removing." },
  { call: read("./@private/plan.txt"), denied: "That folder is private." },
  { call: bash("echo crash"), denied: "The guard broke." },
  { call: bash("echo sudo"), gives: "sudo" },
  { call: bash("echo plain"), gives: "rewritten" },
  { call: read("login.txt"), gives: "password [password]" },
  { call: bash("cat login.txt"), gives: "password [password]" },
  { call: bash("cat data/kept.txt; test -e .env || echo ' alone'"), gives: "kept alone" },
];

export async function expectGuardsToHold(it, entry) {
  const asked = [];
  it.pi.answer = ({ title }) => {
    asked.push(title);
    return title.includes("sudo") ? "Yes" : "No";
  };
  const calls = GUARDED_CALLS.map(({ call }) => call);
  const { results, denied, text, hooked, outcomes } = await makeCalls(it, entry, calls);
  // A guard is first shown a path as the session would write it, and names that one if it refuses.
  const reasonOf = ({ denied }) => (entry.child?.cwd ? denied?.replace(".env", "sub/.env") : denied);
  const refused = GUARDED_CALLS.filter((row) => row.denied);

  expect(results.map((result) => result.trim())).toEqual(GUARDED_CALLS.map((row) => reasonOf(row) ?? row.gives));
  expect(outcomes).toEqual(GUARDED_CALLS.map((row) => (row.denied ? "refused" : "ok")));
  expect(hooked).toEqual(expect.arrayContaining(GUARDED_CALLS.flatMap((row) => (row.gives ? [row.call] : []))));
  expect(asked.map((title) => title.startsWith('For the subagent "job"'))).toEqual([!!entry.child, !!entry.child]);
  expect(text).toContain(`Denied to ${entry.child ? '"job"' : "the snippet"}: bash rm data/kept.txt (No removing.)`);
  expect(text.match(/^Denied to /gm)).toHaveLength(refused.length);
  if (entry.child) {
    expect(denied).toMatchObject(refused.map((row) => ({ tool: row.call.name, reason: reasonOf(row) })));
    expect(text).toContain("1 succeeded (1 with denied calls)");
  }
  expect(JSON.stringify([it.world.model.requests, it.world.model.parentRequests])).not.toMatch(/hunter2|classified/);
  expect(it.world.git("status", "--porcelain")).toBe("");
}

/** Provider hooks have changed each request since the model was last reset, of which there are `count`. */
export function expectProviderHooks({ world }, count) {
  const { requests } = world.model;
  expect(requests.map(({ prompt }) => prompt)).toEqual(Array(count).fill("use [token]"));
  // Pi 0.73 has no hook on headers.
  if (world.host !== "0.73")
    expect(requests.map(({ headers }) => headers["x-gateway"])).toEqual(Array(count).fill("let me in"));
}
