import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseFrontmatter } from "../../node_modules/@earendil-works/pi-coding-agent/dist/utils/frontmatter.js";
import { parseAgentFile } from "../../src/agent-files/definition.ts";
import { modelCandidates } from "../../src/agent-files/model-names.ts";
import { pickTools, usesNamespace } from "../../src/agent-files/tool-names.ts";
import { readMeta, workflowArgs } from "../../src/compile/workflow-script.ts";
import { argumentsFromModel, textAfter, workflowArgument } from "../../src/snippets/arguments.ts";

const parseYaml = (text) => parseFrontmatter(`---\n${text}\n---`).frontmatter;
const parse = (text, dialect = "claude", path = "/agents/file.md") =>
  parseAgentFile(text, path, { origin: "user", folder: "/agents", dialect }, parseYaml);
const withFields = (fields, dialect) => parse(`---\n${fields}\n---\nBody\n`, dialect);

describe("an agent file", () => {
  test.each([
    ["claude", "maxTurns: 7\neffort: high\nisolation: worktree\nmodel: opus[1m]\nskills:\n  - a\n  - b"],
    ["pi", "max_turns: 7\nthinking: high\nisolation: worktree\nmodel: opus\nprompt_mode: append\nskills: a, b"],
    [
      "pi",
      "max-turns: '7'\nthinking: low\nisolation: Worktree\nmodel: opus:high\ninheritProjectContext: yes\nskill: [a, b]",
    ],
  ])("in a %s folder gives our options: %j", (dialect, fields) => {
    expect(withFields(fields, dialect)).toMatchObject({
      name: "file",
      prompt: "Body",
      model: "opus",
      skills: ["a", "b"],
      options: { maxTurns: 7, thinkingLevel: "high", worktree: true, includeContextFiles: true },
    });
  });

  test.each([
    "description: Use when: a thing breaks\ntools: Read, Grep",
    'description: Examples:\n<example>\nuser: "why: this"\n</example>\ntools:\n  - Read\n  - Grep',
    "description: [draft] it's *new*\ntools: [Read, Grep] # only these",
    "name: x\n tools: Read, Grep",
    "tools:Read,Grep",
    "tools:\n\t- Read\n\t- Grep",
    "Tools : “Read”, “Grep”,",
    "tools: Bash\ntools: Read Grep",
    "allowed-tools: Read; Grep",
    "tools:\n  Read: true\n  Grep: true\n  Bash: false",
  ])("keeps its list of tools in %j", (fields) => {
    expect(withFields(fields)).toMatchObject({ tools: ["Read", "Grep"], refusal: undefined });
  });

  test("keeps its tools and its prompt whatever its description holds", () => {
    const words = fc.array(fc.constantFrom(..."a b: : # ' \" [ ] { } * & | > - @ ` \\n %".split(" ")), {
      maxLength: 8,
    });
    fc.assert(
      fc.property(words, fc.constantFrom("\n", "\r\n", "\r"), (description, ending) => {
        const text = `---\nname: x\ndescription: ${description.join(" ")}\ntools: Read\n---\nOne\n---\nTwo`;
        expect(parse(text.replaceAll("\n", ending))).toMatchObject({ tools: ["Read"], prompt: "One\n---\nTwo" });
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  test.each([
    ["hooks:\n  PreToolUse:\n    - matcher: Bash", /sets hooks/],
    ["permissionMode: dontAsk", /permissionMode: dontAsk/],
    ["permission:\n  edit: ask", /permission rule for edit/],
    ["permission:\n  bash:\n    'git *': allow", /permission rule for bash/],
    ["tools: Read, Bash(git diff:*)", /Bash\(git diff:\*\)/],
    ["tools:\n  - Bash(npm test, npm run *)", /Bash\(npm test/],
    ["launcher: jail", /sets launcher/],
    ["runner:\n  type: external-cli", /sets runner/],
    ["isolation: remote", /isolation: remote/],
    ["enabled: false", /switched off/],
    ["maxTurns: few", /maxTurns is "few"/],
  ])("is refused for %j", (fields, why) => {
    expect(withFields(fields).refusal).toMatch(why);
  });

  test.each(["hooks: {}", "permissionMode: bypassPermissions", "max_turns: 0", "isolation: off", "tools: Agent(a, b)"])(
    "is not refused for %j",
    (fields) => expect(withFields(fields).refusal).toBeUndefined(),
  );

  test.each(["---\nname: x\ntools: read\nBody", "# Title\n---\ntools: read\n---\nBody", "tools: read\n---\nBody"])(
    "does not get every tool when its frontmatter is out of place: %j",
    (text) => expect(parse(text, "pi").refusal).toMatch(/frontmatter cannot be read/),
  );

  test("may have a comment above it, and a README is none", () => {
    expect(parse("\n<!-- © us -->\n---\ntools: Read\n---\nBody").tools).toEqual(["Read"]);
    expect(parse("# About\nname: is optional", "pi", "/agents/README.md")).toBeUndefined();
    expect([parse("Only a prompt."), parse("Only a prompt.", "pi").prompt]).toEqual([undefined, "Only a prompt."]);
  });
});

describe("a file's tools", () => {
  const tool = (builtin) => (name) => ({
    name,
    builtin,
    readOnly: /^(read|find)$/.test(name),
    kind: /sh/.test(name) ? "shell" : "other",
  });
  const offered = [
    ...["read", "find", "edit", "bash"].map(tool(true)),
    ...["web_search", "subagent", "mcp__my_docs__get", "mcp__my_docs__put", "mcp__my_docs2__get"].map(tool(false)),
  ];
  const pick = (fields, dialect) => pickTools(withFields(fields, dialect), offered, ["read", "web_search", "subagent"]);

  test.each([
    ["tools: Read, Glob, MultiEdit, WebSearch", "claude", "read find edit web_search"],
    ["name: x", "claude", "read find edit bash web_search"],
    ["name: x", "pi", "read find edit bash"],
    ["tools: *\nexcludeTools: bash", "pi", "read find edit"],
    ["tools: all, ext:web/web_search\ndisallowed_tools: edit, bash", "pi", "read find web_search"],
    ["tools: none", "pi", ""],
    ["tools: []", "claude", ""],
    ["permissionMode: plan", "claude", "read find"],
    ["permission:\n  edit: deny\n  read: allow", "pi", "read find bash"],
    ["tools: mcp__my-docs__*\ndisallowedTools: mcp__*__put", "claude", "mcp__my_docs__get"],
    ["tools: mcp:my-docs", "pi", "mcp__my_docs__get mcp__my_docs__put"],
    ["tools:\n  - mcp:my-docs/get", "pi", "mcp__my_docs__get"],
  ])("%j in a %s folder are %j", (fields, dialect, names) => {
    expect(pick(fields, dialect).names.join(" ")).toBe(names);
  });

  test("never include one that starts subagents, and say what is missing", () => {
    expect(pick("tools: subagent, WebFetch, Read")).toMatchObject({
      names: ["read"],
      missing: ["subagent", "WebFetch"],
    });
  });

  test("are waited for only where the file names their server", () => {
    const uses = (tools) => usesNamespace(withFields(`tools: ${tools}`), "mcp__docs");
    expect(["mcp:docs/get", "mcp__docs__*", "mcp__*", "mcp__other__get", "Read", "all"].map(uses)).toEqual([
      true,
      true,
      true,
      false,
      false,
      false,
    ]);
  });
});

test("a model is looked for under the session's provider first, and without its date", () => {
  expect(modelCandidates("x-4-5-20251001", ["a", "b"])).toEqual([
    "a/x-4-5-20251001",
    "b/x-4-5-20251001",
    "a/x-4-5",
    "b/x-4-5",
    "a/x-4.5",
    "b/x-4.5",
  ]);
});

describe("a workflow script", () => {
  test("is told by its meta, without running it", () => {
    expect(readMeta("// x\nexport const meta = { 'name': `a`, description: 'b' + 'c' }\nreturn 1")).toEqual({
      name: "a",
      description: "bc",
    });
    expect(readMeta("const page = `\nexport const meta = {}`")).toBeUndefined();
    expect(readMeta("export const meta = {\nreturn (").description).toMatch(/SyntaxError/);
  });

  test.each([
    ["", undefined],
    ['{"a": "b  c", "d": ["e"]}', { a: "b  c", d: ["e"] }],
    [`'{"a": 1}'`, { a: 1 }],
    ['"42"', "42"],
    ["42", 42],
    ["1.10", "1.10"],
    ['[WIP] don\'t  "merge"', '[WIP] don\'t  "merge"'],
  ])("typed with %j gets %j", (typed, value) => {
    expect(workflowArgs(workflowArgument(textAfter(` --bg "my job" ${typed}`, "my job")))).toEqual(value);
  });

  test("gets any JSON value as it was typed, or as a model gave it", () => {
    fc.assert(
      fc.property(fc.array(fc.jsonValue({ maxDepth: 2 })), (list) => {
        const json = JSON.stringify(list);
        const ways = [workflowArgument(json), argumentsFromModel(json, true), argumentsFromModel(list, true)];
        expect(ways.map((words) => JSON.stringify(workflowArgs(words)))).toEqual([json, json, json]);
      }),
      { seed: 1, numRuns: 100 },
    );
  });

  test("does not start on JSON with a mistake", () => {
    expect(() => workflowArgs(["{root: 'src'}"])).toThrow(/begins like JSON/);
  });
});
