// The console's commands as `pi -p` runs them, without Pi: the runner is that of fake-host.ts.
import { vi } from "vitest";
import { messageOf } from "../../src/base/errors.ts";
import { cxCommand } from "../../src/pi/console/cx.ts";
import { runInConsole } from "../../src/pi/console/run.ts";
import { fleetCommand } from "../../src/pi/fleet/command.ts";
import { say } from "../../src/pi/say.ts";
import { startFake } from "./fake-host.ts";
import { ownWorld } from "./suite.ts";

const printed = vi.hoisted(() => ({ stdout: "" }));

vi.mock("node:fs", async (original) => {
  const fs = await original();
  function writeSync(fd, bytes, ...rest) {
    if (fd !== 1) return fs.writeSync(fd, bytes, ...rest);
    printed.stdout += bytes;
    return bytes.length;
  }
  return { ...fs, writeSync };
});
vi.mock("../../src/pi/host.ts", () => ({ createHost: (_session, ctx) => ctx.fake.host() }));
vi.mock("../../src/pi/branch.ts", () => ({ branchEntries: (ctx, type) => ctx.fake.entries(type).reverse() }));
vi.mock("../../src/pi/release/chosen.ts", () => ({
  release: {
    projectFolder: ".pi",
    modeOf: () => "print",
    keepSessionOnDisk() {},
    trustDecision: (pi) => pi.flags.includes("--approve") || undefined,
  },
}));

let sessions = 0;

function open(world, flags) {
  const fake = startFake(world);
  const id = `console-${++sessions}`;
  const plainHost = fake.host;
  fake.host = () => ({ ...plainHost(), sessionId: id });
  const entries = () => fake.entries("codemode-console");
  const ctx = {
    fake,
    cwd: world.cwd,
    hasUI: flags.includes("--answer-yes"),
    ui: { setStatus() {}, select: async (_question, choices) => choices.at(-1) },
    sessionManager: {
      getSessionId: () => id,
      getEntries: () => entries().map((data) => ({ type: "custom", customType: "codemode-console", data })),
    },
  };
  const pi = { flags, appendEntry: fake.host().append };
  const session = { pi, core: fake.session, closed: new AbortController().signal, consoleRuns: new Map() };
  function run(typed) {
    if (typed.startsWith("="))
      return runInConsole(session, ctx, { entry: "console", typed, source: { code: typed.slice(1) } });
    const [, name, line] = /^\/(\w+) ?(.*)$/s.exec(typed);
    return { cx: cxCommand, fleet: fleetCommand }[name](session, ctx, line);
  }
  async function print(typed) {
    const stderr = vi.spyOn(process.stderr, "write").mockReturnValue(true);
    printed.stdout = "";
    try {
      await run(typed).catch((error) => say(pi, ctx, messageOf(error), "error"));
      return {
        code: process.exitCode ?? 0,
        stdout: printed.stdout,
        stderr: stderr.mock.calls.map(([text]) => text).join(""),
      };
    } finally {
      stderr.mockRestore();
      process.exitCode = undefined;
    }
  }
  return { print, entries };
}

/** A world whose `print` needs no process. `open` gives a session that lasts for several commands. */
export async function ownConsole() {
  const world = await ownWorld();
  world.open = (...flags) => open(world, flags);
  world.print = (typed, ...flags) => open(world, flags).print(typed);
  return world;
}
