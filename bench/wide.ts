// Each feature through each interface, on both hosts, small and ten times as large.
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startPi } from "../test/support/rpc.ts";
import { startTerminal } from "../test/support/terminal.ts";
import { HOSTS, list, readJson, readLines, until } from "../test/support/world.ts";
import { benchWorld, fanOut, figure, gauge, PROBE, printHeader, printRow, reads } from "./measure.ts";

const chain = (count) =>
  `(await runWorkflow({ name: "w", stages: Array.from({ length: ${count} }, (_, n) => ({ id: "s" + n, prompt: "JOB " + n })) })).ok`;

const abandon = (count) =>
  `for (let n = 0; n < ${count}; n++) spawn({ prompt: "JOB " + n, text: true }); await tools.ls({})`;

/** Starts Pi, and gives ways to send it a slash command, run code and resume. Runs resolve when they have ended. */
async function connect(world, way, args) {
  if (way === "=") {
    const terminal = await startTerminal(world, [...PROBE, ...args], { ready: "main" });
    await sleep(500);
    const run = async (text) => {
      const known = new Set(world.runIds());
      terminal.enter(text);
      const id = await until(() =>
        world.runIds().find((each) => !known.has(each) && list(world.runFile(each, ".")).includes("run.json")),
      );
      await until(
        () =>
          readFileSync(world.runFile(id, "run.json"), "latin1").slice(-300).includes('"endedAt"') &&
          readJson(world.runFile(id, "run.json")).endedAt,
      );
    };
    return { send: terminal.enter, run: (code) => run(`=${code}`), resume: (id) => run(`/cx --resume ${id}`) };
  }
  const pi = await startPi(world, [...PROBE, ...args]);
  if (way === "/cx") {
    const run = (code) => {
      world.agentFile("snippets/job.ts", code);
      return pi.command("/cx job");
    };
    return { send: pi.command, run, resume: (id) => pi.command(`/cx --resume ${id}`) };
  }
  const run = (code) => pi.run(way === "tool, Node" ? `process.pid; ${code}` : code);
  return { send: pi.command, run, resume: (id) => pi.run(undefined, { resume: id }) };
}

/** A session file with `count` entries after one real turn. */
async function longSession(world, count) {
  const pi = await startPi(world);
  await pi.turn("hello");
  const file = await pi.sessionFile();
  await pi.quit();
  const { id: leaf, timestamp } = readLines(file).at(-1);
  const entry = (n) => ({
    type: "custom",
    customType: "filler",
    data: { n },
    id: `e${n}`,
    parentId: n ? `e${n - 1}` : leaf,
    timestamp,
  });
  appendFileSync(file, Array.from({ length: count }, (_, n) => `${JSON.stringify(entry(n))}\n`).join(""));
  return ["--session", file];
}

const FEATURES = {
  children: { size: 10_000, work: (pi, n) => pi.run(fanOut(n)) },
  replayed: { size: 10_000, before: fanOut, work: (pi, _n, earlier) => pi.resume(earlier) },
  cancelled: { size: 10_000, work: (pi, n) => pi.run(abandon(n)), fails: true },
  stages: { size: 1000, work: (pi, n) => pi.run(chain(n)) },
  reads: { size: 2000, work: (pi, n) => pi.run(reads(n)) },
  runs: {
    size: 200,
    async work(pi, n) {
      for (let run = 0; run < n; run++) await pi.run(`return ${run}`);
    },
  },
  entries: { size: 50_000, session: longSession, work: (pi) => pi.run(`load("k"); ${fanOut(6)}`) },
};

async function measure(host, way, feature, size) {
  const world = await benchWorld(host);
  try {
    const pi = await connect(world, way, (await feature.session?.(world, size)) ?? []);
    await pi.run(feature.before?.(size) ?? fanOut(6));
    const [earlier] = world.runIds();
    await sleep(300);
    const before = await gauge(world, pi.send);
    const started = performance.now();
    await feature.work(pi, size, earlier);
    const ms = performance.now() - started;
    await sleep(300);
    const { stallMs } = await gauge(world, pi.send);
    // The HTTP client lets go of its last requests a second later.
    await sleep(1500);
    const after = await gauge(world, pi.send);
    const flawed = world
      .runIds()
      .map((id) => readJson(join(world.runFile(id, "run.json"))))
      .find(({ status, counts }) => status !== "completed" || counts.failed > 0);
    if (flawed && !feature.fails) throw new Error(`A run did not succeed: ${flawed.error}`);
    return { ms, stallMs, keptMb: (after.heapUsed - before.heapUsed) / 2 ** 20 };
  } finally {
    await world.close();
  }
}

/** `words` narrows it to the rows that have them all. */
export async function wide(words) {
  printHeader("Feature", "Pi", "Through", "A tenth (ms)", "Whole (ms)", "Longest stall (ms)", "Heap kept (MB)");
  for (const [name, feature] of Object.entries(FEATURES)) {
    for (const [host, way] of HOSTS.flatMap((each) =>
      ["tool, sandbox", "tool, Node", "/cx", "="].map((how) => [each, how]),
    )) {
      if (!words.every((word) => `${name} ${host} ${way}`.includes(word))) continue;
      const small = await measure(host, way, feature, feature.size / 10);
      const { ms, stallMs, keptMb } = await measure(host, way, feature, feature.size);
      printRow(
        `${figure(feature.size)} ${name}`,
        host,
        `\`${way}\``,
        figure(small.ms),
        figure(ms),
        Math.round(stallMs),
        keptMb.toFixed(1),
      );
    }
  }
}
