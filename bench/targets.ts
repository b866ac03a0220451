// Ours beside Pi's built-in codemode, the peers and the floor, on Pi 1.12.
import { setTimeout as sleep } from "node:timers/promises";
import { startPi } from "../test/support/rpc.ts";
import { ROOT, until } from "../test/support/world.ts";
import {
  alternate,
  benchWorld,
  fanOut,
  figure,
  median,
  PROBE,
  printHeader,
  printRow,
  reads,
  timeCall,
} from "./measure.ts";
import { folderOf, installPeers, PEERS } from "./peers.ts";

const LOADS = {
  ours: ["-e", ROOT],
  "built-in": [],
  bare: [],
  floor: PROBE,
  both: ["-e", ROOT, ...PROBE],
  ...Object.fromEntries(Object.keys(PEERS).map((name) => [name, ["-e", folderOf(name)]])),
};

let world;

/** A fresh Pi with one contender loaded. */
async function withPi(name, work) {
  world.extension = LOADS[name];
  world.settings(name === "built-in" ? { defaultTools: ["+codemode"] } : {});
  Object.assign(world, { jobs: 0, firstJob: undefined, parentText: undefined });
  const started = performance.now();
  const pi = await startPi(world);
  try {
    return await work(pi, performance.now() - started);
  } finally {
    await pi.kill("SIGTERM");
  }
}

const contest = (rounds, names, work) =>
  alternate(
    rounds,
    Object.fromEntries(names.map((name) => [name, () => withPi(name, (pi, startMs) => work(pi, name, startMs))])),
  );
const snippet = (pi, code) => timeCall(pi, "codemode", { code });

/** `limit` is a share of the figure named `against`, or else absolute. */
function report(measure, unit, { ours, ...others }, limit, against) {
  const value = against ? ours / others[against] : ours;
  const beside = Object.entries(others).map(([name, theirs]) => `${name} ${figure(theirs)}`);
  const target = against ? `≤ ${limit} × ${against}` : `≤ ${figure(limit)}`;
  const verdict = `${value <= limit ? "met" : "MISSED"}${against ? `: ${value.toFixed(2)} ×` : ""}`;
  printRow(`${measure} (${unit})`, figure(ours), beside.join("; "), target, verdict);
}

async function peerFanOut(pi, name, count) {
  const { text, ...call } = PEERS[name].fanOut(`Array.from({ length: ${count} }, (_, n) => "JOB " + n)`);
  world.parentText = text;
  const started = performance.now();
  // One of them works in the background, so both are timed to their last request.
  void Promise.allSettled([pi.calls([call])]);
  await until(() => world.jobs >= count);
  return performance.now() - started;
}

const MEASURES = {
  async trivial() {
    const times = await contest(3, ["ours", "built-in"], async (pi) => {
      const samples = [];
      for (let run = 0; run < 12; run++, await sleep(200)) samples.push(await snippet(pi, "return 1 + 1"));
      return median(samples.slice(1));
    });
    report("A trivial snippet, from the second run on", "ms", times, 0.33, "built-in");
  },

  async reads() {
    const times = await contest(3, ["ours", "built-in", "floor"], (pi, name) =>
      name === "floor" ? timeCall(pi, "bare_reads", { count: 2000 }) : snippet(pi, reads(2000)),
    );
    report("2,000 sequential `tools.read` calls", "ms", times, 0.33, "built-in");
  },

  async children() {
    let body;
    const times = await contest(3, ["ours", "floor", ...Object.keys(PEERS)], async (pi, name) => {
      const count = PEERS[name]?.children ?? 1000;
      if (name in PEERS) return (await peerFanOut(pi, name, count)) / count;
      const ms = await (name === "ours" ? snippet(pi, fanOut(count)) : timeCall(pi, "bare_requests", { count, body }));
      body = world.firstJob.body;
      return ms / count;
    });
    report("Time per child, 1,000 children, instant model", "ms", times, 3, "floor");
  },

  async waves() {
    world.delayMs = 300;
    for (const [count, maxConcurrency] of [
      [24, 6],
      [256, 32],
    ]) {
      world.config({ maxConcurrency });
      const times = await withPi("both", async (pi) => {
        await snippet(pi, fanOut(count));
        return alternate(5, {
          ours: () => snippet(pi, fanOut(count)),
          floor: () => timeCall(pi, "bare_requests", { count, atOnce: maxConcurrency, body: world.firstJob.body }),
        });
      });
      report(
        `${count} children of 300 ms, ${maxConcurrency} at once`,
        "ms",
        { ...times, ideal: (count / maxConcurrency) * 300 },
        1.1,
        "ideal",
      );
    }
    world.delayMs = undefined;
    world.config({});
  },

  async bytes() {
    const { bare, ...sizes } = await contest(1, ["ours", ...Object.keys(PEERS), "bare"], async (pi) => {
      await pi.turn("hello");
      return world.parentBytes;
    });
    const added = Object.fromEntries(Object.entries(sizes).map(([name, size]) => [name, size - bare]));
    report("Added to each parent request", "bytes", added, 3300);
  },

  async startup() {
    const startUp = (_pi, _name, startMs) => startMs;
    const times = {
      ...(await contest(21, ["ours", "bare"], startUp)),
      ...(await contest(3, Object.keys(PEERS), startUp)),
    };
    report("Pi's start-up", "ms", times, 1.08, "bare");
  },

  async cache() {
    const files = Array.from({ length: 200 }, (_, n) => `audit/${n}.txt`);
    for (const file of files) world.write(file, file);
    const { child } = world.model;
    world.model.child = (request) =>
      request.turn > 0 ? child(request) : { calls: [{ name: "read", args: { path: request.prompt } }] };
    const code = `(await Promise.all(${JSON.stringify(files)}.map((prompt) => spawn({ prompt, text: true, cache: true })))).length`;
    await withPi("ours", (pi) => snippet(pi, code));
    for (const n of [0, 99, 199]) world.write(files[n], "edited");
    await withPi("ours", (pi) => snippet(pi, code));
    world.model.child = child;
    report("A 200-file audit again after 3 edits", "children", { ours: world.jobs }, 3);
  },
};

export async function targets(names) {
  installPeers();
  printHeader("Measure", "Ours", "Beside it", "Target", "Result");
  for (const [name, measure] of Object.entries(MEASURES)) {
    if (names.length > 0 && !names.includes(name)) continue;
    world = await benchWorld();
    try {
      // Pi caches each extension's compiled form, which an installed one has.
      await withPi("ours", (pi) => snippet(pi, "1"));
      await measure();
    } finally {
      await world.close();
    }
  }
}
