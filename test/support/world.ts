// A scratch agent directory, a scratch project and a scripted model: all that a real Pi needs, offline.
import { execFileSync, spawn } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { PRICE, startModel } from "./model.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url)).replace(/[\\/]$/, "");
export const CLI = {
  "1.12": join(ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js"),
  "0.73": join(ROOT, "node_modules/@mariozechner/pi-coding-agent/dist/cli.js"),
};
export const HOSTS = Object.keys(CLI);

export const fixture = (name) => join(ROOT, "test/fixtures", name);

/** Polls until `look` gives something truthy. The limit only turns a hang into a readable failure; PATIENCE_MS shortens it. */
export async function until(look, describe = () => look.toString()) {
  for (const started = Date.now(); Date.now() - started < Number(process.env.PATIENCE_MS ?? 60_000); await sleep(15)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${describe()}`);
}

export function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === "string" || content instanceof Uint8Array ? content : JSON.stringify(content));
}

export const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));
export const readLines = (path) =>
  readFileSync(path, "utf8")
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
export const list = (path) => (existsSync(path) ? readdirSync(path) : []);

export async function createWorld(host = "1.12") {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "codemode-test-")));
  const agentDir = join(home, "agent");
  const cwd = join(home, "project");
  mkdirSync(cwd);
  mkdirSync(join(home, "tmp"));
  const model = await startModel();
  const describe = (id, more) => ({
    id,
    cost: PRICE,
    contextWindow: 1_000_000,
    maxTokens: 4000,
    input: ["text", "image"],
    ...more,
  });
  write(join(agentDir, "models.json"), {
    providers: {
      scripted: {
        baseUrl: `${model.url}/v1`,
        api: "openai-completions",
        apiKey: "scripted-key",
        models: [
          describe("main"),
          describe("small", { contextWindow: 6000, maxTokens: 100 }),
          describe("local", { contextWindow: 16_000, maxTokens: 100 }),
          describe("thinker", { reasoning: true }),
        ],
      },
      claude: { baseUrl: model.url, api: "anthropic-messages", apiKey: "claude-key", models: [describe("sonnet")] },
    },
  });
  const cleanups = [];
  const identity = {
    GIT_AUTHOR_NAME: "t",
    GIT_AUTHOR_EMAIL: "t@localhost",
    GIT_COMMITTER_NAME: "t",
    GIT_COMMITTER_EMAIL: "t@localhost",
  };

  const world = {
    host,
    home,
    agentDir,
    cwd,
    model,
    cleanups,
    // No credentials of the machine get in, so no real provider can be reached.
    env: {
      PATH: process.env.PATH,
      HOME: home,
      LANG: "C.UTF-8",
      PI_OFFLINE: "1",
      // The test suite sets this, so that each Pi starts sooner.
      ...(process.env.PI_COMPILE_CACHE && { NODE_COMPILE_CACHE: process.env.PI_COMPILE_CACHE }),
      PI_CODING_AGENT_DIR: agentDir,
      ...identity,
    },
    /** The program that is Pi, and what it loads. */
    program: [process.execPath, ...(process.env.PI_NODE_OPTIONS?.split(" ") ?? []), CLI[host]],
    extension: ["-e", ROOT],
    command: (args) => [...world.program, ...world.extension, ...args],
    write: (path, content) => write(join(cwd, path), content),
    read: (path) => readFileSync(join(cwd, path), "utf8"),
    has: (path) => existsSync(join(cwd, path)),
    agentFile: (path, content) => write(join(agentDir, path), content),
    config: (config) => world.agentFile("configs/codemode.json", config),
    settings: (more) =>
      world.agentFile("settings.json", {
        defaultProvider: "scripted",
        defaultModel: "main",
        retry: { baseDelayMs: 50, provider: { maxRetries: 0 } },
        lastChangelogVersion: "99.0.0",
        ...more,
      }),
    runFile: (id, name) => join(agentDir, "codemode/runs", id, name),
    runIds: () => list(join(agentDir, "codemode/runs")),
    childRecord: (id) => readJson(join(agentDir, "subagent-runs/codemode", `${id}.json`)),
    git: (...args) => execFileSync("git", args, { cwd, env: world.env, encoding: "utf8", stdio: "pipe" }),
    /** Makes the project a repository with these files committed. */
    repository(files) {
      world.git("init", "-q", "-b", "main");
      for (const [path, content] of Object.entries(files)) world.write(path, content);
      world.git("add", "-A");
      world.git("commit", "-qm", "start");
    },
    emptyProject() {
      for (const name of list(cwd)) rmSync(join(cwd, name), { recursive: true });
    },
    /** Runs a program to its end. */
    exec([program, ...args], options = {}) {
      const child = spawn(program, args, { cwd, env: world.env, stdio: ["ignore", "pipe", "pipe"], ...options });
      cleanups.push(() => child.kill("SIGKILL"));
      const text = { stdout: "", stderr: "" };
      for (const name of ["stdout", "stderr"]) {
        child[name]?.setEncoding("utf8").on("data", (chunk) => {
          text[name] += chunk;
        });
      }
      return new Promise((resolve, reject) =>
        child.on("error", reject).on("close", (code) => resolve({ code, ...text })),
      );
    },
    print: (message, ...args) => world.exec(world.command([...args, "-p", message])),
    async close() {
      for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
      model.close();
      rmSync(home, { recursive: true, force: true, maxRetries: 5 });
    },
  };
  world.settings({});
  return world;
}
