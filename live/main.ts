// Runs the conformance job against a real server, and prints a table for a bug report. See docs/providers.md.
import assert from "node:assert/strict";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { unlessAborted } from "../src/base/abort.ts";
import { messageOf } from "../src/base/errors.ts";
import { formatCost } from "../src/base/text.ts";
import type { SpawnResult, Usage } from "../src/snippet-api/types.ts";
import { addUsage, noUsage } from "../src/snippet-api/usage.ts";
import { costText } from "../src/snippet-api/usage-text.ts";
import { startPi } from "../test/support/rpc.ts";
import { CLI, ROOT, readJson, write } from "../test/support/world.ts";
import { CHECKS, type Check } from "./checks.ts";
import { startLlama } from "./llama.ts";

/** It only turns a hang into a failure. */
const PATIENCE_MS = 5 * 60_000;
const USAGE = "Usage: npm run live -- [--model provider/id] [--max-usd 0.05] [--extension <a provider's extension>]";

function readOptions(): { model?: string; maxUsd: number; extensions: string[] } {
  try {
    const { values } = parseArgs({
      options: {
        model: { type: "string" },
        "max-usd": { type: "string" },
        extension: { type: "string", multiple: true },
      },
    });
    const maxUsd = Number(values["max-usd"] ?? 0.05);
    if (!(maxUsd > 0 && Number.isFinite(maxUsd))) throw new Error("--max-usd takes an amount above 0.");
    if (values.model !== undefined && !/.\/./.test(values.model)) throw new Error("--model takes provider/id.");
    const extensions = (values.extension ?? []).map((path) => resolve(process.env.INIT_CWD ?? ".", path));
    return { model: values.model, maxUsd, extensions };
  } catch (error) {
    console.error(`${messageOf(error)}\n${USAGE}`);
    process.exit(2);
  }
}

const { model, maxUsd, extensions } = readOptions();
const home = realpathSync(mkdtempSync(join(tmpdir(), "codemode-live-")));
process.once("exit", () => rmSync(home, { recursive: true, force: true, maxRetries: 5 }));
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));

const llama = model ? undefined : await startLlama(home);
const name = model ?? "llama/toy";
// The user's account is reached through their own Pi folder, since a copy of a login would go stale when it is refreshed.
const env = llama ? { PATH: process.env.PATH, HOME: home, PI_OFFLINE: "1", PI_CODING_AGENT_DIR: home } : process.env;
if (llama) write(join(home, "models.json"), { providers: { llama: llama.provider } });

const PRELUDE = `const ask = (prompt, more) => spawn({ prompt, text: true, ...(!more?.from && { model: ${JSON.stringify(name)}, tools: [], thinkingLevel: "off" }), maxTurns: 4, timeoutMs: 120000, ...more });
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, n) => make(n)));`;

/** Runs a check in a Pi of its own, which may spend what is left. Adds what it used to `usage`. */
async function runCheck(check: Check, leftUsd: number, usage: Usage): Promise<string> {
  const cwd = mkdtempSync(join(home, "project-"));
  const loaded = [ROOT, ...extensions].flatMap((path) => ["-e", path]);
  const flags = ["--approve", "--no-extensions", ...loaded, "--session-dir", join(home, "sessions"), "--model", name];
  const cleanups: (() => Promise<void>)[] = [];
  const command = (args: string[]): string[] => [process.execPath, CLI["1.12"], ...flags, ...args];
  const type = async (message: string): Promise<SpawnResult[]> => {
    const isRefusal = ({ notifyType }: { notifyType?: string }): boolean => notifyType === "error";
    const ended = pi.next((event) => event.entry?.customType === "codemode-console" || isRefusal(event));
    const [{ entry, message: refusal }] = await unlessAborted(
      Promise.all([ended, pi.send("prompt", { message })]),
      AbortSignal.timeout(PATIENCE_MS),
    );
    if (!entry) throw new Error(refusal);
    addUsage(usage, entry.data.usage);
    if (entry.data.error) throw new Error(entry.data.error);
    return JSON.parse(entry.data.json);
  };
  const pi = await startPi({ cwd, env, command, cleanups }, [], { CODEMODE_MAX_COST_USD: leftUsd.toFixed(6) });
  try {
    // Without the extension, a command would go to the model as a message.
    const { commands } = await pi.send("get_commands");
    assert.ok(
      commands.some(({ name }: { name: string }) => name === "cx"),
      `the extension did not load: ${pi.stderr}`,
    );
    const before = await llama?.counts();
    const seen = await check.run({
      llama,
      run(code) {
        write(join(cwd, ".pi/snippets/live.ts"), `${PRELUDE}\n${code}`);
        return type("/cx live");
      },
      resume: () => type("/cx --resume"),
      write: (file, text) => write(join(cwd, file), text),
    });
    const after = await llama?.counts();
    if (!before || !after || check.breaksRequests) return seen;
    const ours = { read: usage.inputTokens - usage.cacheReadTokens, written: usage.outputTokens };
    const theirs = { read: after.read - before.read, written: after.written - before.written };
    assert.deepEqual(ours, theirs, `we counted ${JSON.stringify(ours)} and the server ${JSON.stringify(theirs)}`);
    return `${seen}; the server's counts agree`;
  } finally {
    await pi.quit();
  }
}

const row = (...cells: unknown[]): void =>
  console.log(
    `| ${cells
      .map((cell) =>
        String(cell)
          .replace(/[\s|\p{Cc}]+/gu, " ")
          .slice(0, 300),
      )
      .join(" | ")} |`,
  );
const versionOf = (folder: string): string => readJson(join(folder, "package.json")).version;

const pi = versionOf(join(ROOT, "node_modules/@earendil-works/pi-coding-agent"));
const target = llama ? "llama-server with a toy model" : `${name}, up to ${formatCost(maxUsd)}`;
console.log(
  `pi-subagent-codemode ${versionOf(ROOT)}, Pi ${pi}, Node ${process.version}, ${process.platform}: ${target}\n`,
);
row("Check", "Result", "Input", "Cached", "Output", "Cost", "Seen");
row(...Array(7).fill("---"));
let spentUsd = 0;
for (const check of CHECKS.filter(({ only }) => only !== (llama ? "account" : "toy"))) {
  const usage = noUsage();
  const isCapped = (): boolean => spentUsd + usage.cost >= maxUsd;
  const capped = ["not finished", "the cap is reached; raise it with --max-usd"];
  const [result, seen] = isCapped()
    ? capped
    : await runCheck(check, maxUsd - spentUsd, usage).then(
        (text) => ["ok", text],
        (error) => (isCapped() ? capped : ["FAILED", messageOf(error)]),
      );
  if (result !== "ok") process.exitCode = 1;
  spentUsd += usage.cost;
  row(check.name, result, usage.inputTokens, usage.cacheReadTokens, usage.outputTokens, costText(usage), seen);
}
await llama?.stop();
