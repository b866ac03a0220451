// The runner without Pi: real threads and real files, with a scripted model and plain tools in this process.
// It answers to the same calls as a Pi from rpc.ts, so a test can move between the two.
import { exec } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { afterAll, beforeAll, beforeEach, onTestFinished } from "vitest";
import { sleep, unlessAborted } from "../../src/base/abort.ts";
import { GUEST_FILES } from "../../src/engine/guest-files.ts";
import { failedCall, textOf } from "../../src/ports.ts";
import { resultForModel } from "../../src/session/report/for-model.ts";
import { Session } from "../../src/session/session.ts";
import { noUsage } from "../../src/snippet-api/usage.ts";
import { PRICE, USAGE } from "./model.ts";
import { createWorld, write } from "./world.ts";

/** While this is held, V8 compiles QuickJS once for all the tests' threads. */
export const COMPILED_SANDBOX = new WebAssembly.Module(GUEST_FILES["quickjs.wasm"]);

const filesUnder = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && !entry.parentPath.includes(".git"))
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
    .sort();

const TOOLS = {
  read: ["read", (path) => readFileSync(path, "utf8")],
  ls: ["search", (path) => readdirSync(path).sort().join("\n")],
  find: [
    "search",
    (path, { pattern }) =>
      filesUnder(path)
        .filter((file) => file.endsWith(pattern.replace(/.*\*/, "")))
        .join("\n"),
  ],
  grep: [
    "search",
    (path, { pattern }) =>
      filesUnder(path)
        .flatMap((file) =>
          readFileSync(join(path, file), "utf8")
            .split("\n")
            .flatMap((line, index) => (line.includes(pattern) ? [`${file}:${index + 1}: ${line}`] : [])),
        )
        .join("\n"),
  ],
  write: ["write", (path, { content }) => write(path, content) ?? "written"],
  bash: [
    "shell",
    (_path, { command }, { cwd, signal }) =>
      new Promise((done) =>
        exec(command, { cwd, signal }, (error, stdout, stderr) => {
          const structured = { output: stdout + stderr, exit_code: error?.code ?? 0 };
          done({ content: [{ type: "text", text: structured.output }], structured, isError: error !== null });
        }),
      ),
  ],
};

/** `pi.guard(name, args)` may return a reason to deny a call. */
function fakeToolbox(pi) {
  const tools = Object.entries(TOOLS).map(([name, [kind, run]]) => {
    const target = (args, cwd) => (kind === "shell" ? undefined : resolve(cwd, args?.path ?? "."));
    return {
      name,
      kind,
      description: name,
      parameters: { type: "object" },
      builtin: true,
      readOnly: kind === "read" || kind === "search",
      target,
      whyDenied: async (args) => pi.guard?.(name, args),
      async call(args, caller) {
        const reason = await pi.guard?.(name, args, caller);
        if (reason) return { ...failedCall(reason), denied: true };
        try {
          const result = await run(target(args, caller.cwd), args, caller);
          return typeof result === "string" ? { content: [{ type: "text", text: result }], isError: false } : result;
        } catch (error) {
          return failedCall(error.message);
        }
      },
    };
  });
  return {
    tools: () => tools,
    whyAbsent: () => undefined,
    pending: () => [],
    hasGuards: () => false,
    showAsRead: async (_path, versions) => ({ versions }),
    whyNoWrite: async (path, content) => pi.guard?.("write", { path, content }),
    whyNoShell: async () => undefined,
    askForNode: async () => "nobody",
  };
}

let callCount = 0;
const ROLES = { user: "user", assistant: "assistant", toolResult: "tool" };

/** Answers from the script in `model.child`, as the server in model.ts does. */
async function send(model, name, { systemPrompt, tools, messages: given, signal }) {
  const messages = given.map(({ role, content }) => ({ role: ROLES[role], text: textOf(content) }));
  const request = {
    system: systemPrompt,
    model: name.split("/")[1],
    messages,
    given: structuredClone(given),
    tools: tools.map((tool) => tool.name),
    prompt: messages[0].text,
    last: messages.at(-1),
    results: messages.filter(({ role }) => role === "tool").map(({ text }) => text),
    turn: messages.filter(({ role }) => role === "assistant").length,
    at: Date.now(),
  };
  model.requests.push(request);
  model.peak = Math.max(model.peak, ++model.open);
  const failed = (failure) => ({ message: { role: "assistant", content: [] }, usage: noUsage(), model: name, failure });
  try {
    const scripted = await unlessAborted((async () => model.child(request))(), signal);
    const reply = {
      text: "",
      calls: [],
      usage: USAGE,
      ...(typeof scripted === "string" ? { text: scripted } : scripted),
    };
    if (reply.delayMs) await sleep(reply.delayMs, signal);
    signal.throwIfAborted();
    if (reply.status)
      return failed({ message: reply.error ?? "scripted failure", status: reply.status, ...reply.failure });
    const calls = [...reply.calls, ...("answer" in reply ? [{ name: "submit_answer", args: reply.answer }] : [])];
    const content = [
      ...(reply.text ? [{ type: "text", text: reply.text }] : []),
      ...calls.map(({ name, args }) => ({ type: "toolCall", id: `call_${++callCount}`, name, arguments: args })),
    ];
    const { input, output } = reply.usage;
    const cost = (input * PRICE.input + output * PRICE.output) / 1e6;
    const usage = { ...noUsage(), inputTokens: input, outputTokens: output, totalTokens: input + output, cost };
    request.completed = true;
    model.completed++;
    return { message: { role: "assistant", content, usage }, usage, model: name, preamble: reply.preamble };
  } catch (error) {
    return failed({ message: error.message });
  } finally {
    model.open--;
  }
}

export function startFake(world) {
  const session = new Session(world.agentDir, "session");
  const appended = [];
  const pi = {
    session,
    /** The session's own model, and the window of every model. */
    modelName: "scripted/main",
    level: "off",
    contextWindow: 1_000_000,
    /** What the parent has said so far. */
    conversation: [],
    host: () => ({
      agentDir: world.agentDir,
      cwd: world.cwd,
      sessionId: "session",
      toolbox: fakeToolbox(pi),
      models: {
        chat(named = pi.modelName, level, fallback) {
          const [name, suffix] = named.split(":");
          return {
            name,
            provider: name.split("/")[0],
            contextWindow: pi.contextWindow,
            level: level ?? suffix ?? fallback ?? pi.level,
            askedLevel: level ?? suffix,
            enabled: true,
            send: (request) => send(world.model, name, request),
          };
        },
        close() {},
      },
      contextFiles: () => [],
      conversation: () => pi.conversation,
      askToSpend: async (question) => pi.askToSpend?.(question),
      append: (type, data) => void appended.push({ type, data: JSON.parse(JSON.stringify(data)) }),
      entries: (type) => pi.entries(type).reverse(),
    }),
    entries: (type) => appended.flatMap((entry) => (entry.type === type ? [entry.data] : [])),
    start: (code, more) =>
      session.start({ entry: "tool", source: code === undefined ? undefined : { code }, ...more }, pi.host()),
    async run(code, more) {
      const report = await pi.start(code, more).done;
      const { content } = resultForModel(report);
      const details = { ...report.run, runId: report.run.id };
      return { text: textOf(content), content, details, isError: report.error !== undefined, report };
    },
    async value(code, more) {
      const { text, isError, report } = await pi.run(code, more);
      if (isError) throw new Error(text);
      pi.lastRunId = report.run.id;
      return JSON.parse(report.json);
    },
    async abort() {
      for (const run of session.runs) run.cancel();
    },
  };
  world.cleanups.push(() => session.close("The test has ended."));
  return pi;
}

/** A world and a runner that end with the test. */
export async function ownFake() {
  const world = await createWorld();
  onTestFinished(() => world.close());
  return { world, model: world.model, pi: startFake(world) };
}

/** The counterpart of `sharedPi`. */
export function sharedFake(prepare = () => {}) {
  const shared = {};
  beforeAll(async () => {
    shared.world = await createWorld();
    shared.model = shared.world.model;
    prepare(shared.world);
    shared.pi = startFake(shared.world);
  });
  beforeEach(() => {
    shared.model.reset();
    shared.world.config({});
    shared.pi.session.budgets.renew();
  });
  afterAll(() => shared.world.close());
  return shared;
}
