// What jobs cost with us, with the peers and with our last release, on a server that bills by providers' cache rules.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startPi } from "../../test/support/rpc.ts";
import { createWorld, ROOT, until } from "../../test/support/world.ts";
import { printHeader, printRow } from "../measure.ts";
import { folderOf, installPeers, PEERS } from "../peers.ts";
import { builder, diligentChild, headlineJobs, shapes } from "./jobs.ts";
import { RULES } from "./rules.ts";
import { dollars, startBilling } from "./server.ts";

const LAST_RELEASE = "6f123b4";
const SIZES = { count: 24, textTokens: 20_000, fileTokens: 3000, studied: 6 };
/** Picked before any run, and never changed to suit a result. */
const OTHER_SIZES = [
  { count: 9, textTokens: 7000, fileTokens: 1300, studied: 4 },
  { count: 37, textTokens: 45_000, fileTokens: 7500, studied: 3 },
];

const money = (usd) => `$${usd.toFixed(usd < 0.1 ? 4 : 3)}`;
const times = (ratio) => `${ratio.toFixed(2)} ×`;
const verdict = (ratio, target) => `≤ ${target.toFixed(2)} ×: ${ratio <= target ? "met" : "MISSED"}`;

/** Runs `work` with a fresh Pi, project and cache, and gives the children's bill. */
async function billed(rules, extension, job, work) {
  const world = await createWorld();
  try {
    world.extension = ["-e", extension];
    world.config({ maxCostUsd: 1000 });
    for (const [path, text] of Object.entries(job.files ?? {})) world.write(path, text);
    const billing = await startBilling(world, rules, diligentChild);
    const pi = await startPi(world);
    const started = performance.now();
    await work(pi, billing, world);
    return { cost: billing.total(), requests: billing.requests.length, seconds: (performance.now() - started) / 1000 };
  } finally {
    await world.close();
  }
}

async function succeed(running) {
  const { isError, text, details } = await running;
  if (isError || details.counts.failed > 0) throw new Error(text);
}

const ours = (rules, job, extension = ROOT) => billed(rules, extension, job, (pi) => succeed(pi.run(job.code)));

/** `form` is "fanOut" or "sequence". */
const peer = (rules, name, job, form) =>
  billed(rules, folderOf(name), job, async (pi, billing) => {
    const { text, ...call } = PEERS[name][form](form === "sequence" ? job.sequence : job.prompts);
    billing.parentText = text;
    // One of them works in the background, so both are followed by their answers.
    void Promise.allSettled([pi.calls([call])]);
    const answered = () => billing.requests.filter(({ final }) => final).length;
    for (let count = 1; count <= job.answers; count++)
      await until(
        () => answered() >= count,
        () => `answer ${count} of ${name} to "${job.name}"`,
      );
  });

const killedAndResumed = (rules, job, turn, extension = ROOT) =>
  billed(rules, extension, job, async (pi, billing, world) => {
    // The request that the kill cuts off is billed too.
    billing.child = async (request) => {
      if (billing.requests.length === turn) await pi.kill();
      return diligentChild(request);
    };
    await Promise.allSettled([pi.run(job.code)]);
    const [resume] = world.runIds();
    await succeed((await startPi(world, ["--continue"])).run(undefined, { resume }));
  });

async function besidePeers(rules, sizes) {
  const names = Object.keys(PEERS);
  const floor = (job) => money(dollars(job.floor(RULES[rules].write)));
  const cell = ({ cost, requests }) => `${money(cost)} (${requests})`;
  // The targets were set for Anthropic's rules and the first sizes.
  const judge = (ratio, target) => (rules === "anthropic" && sizes === SIZES ? [verdict(ratio, target)] : []);
  printHeader(RULES[rules].title, "Ours", ...names, "Floor", "Ours ÷ cheapest", ...judge(0, 0).map(() => "Target"));
  const known = new Map();
  let product = 1;
  const jobs = headlineJobs(sizes);
  for (const job of jobs) {
    if (!known.has(job.prompts))
      known.set(job.prompts, await Promise.all(names.map((name) => peer(rules, name, job, "fanOut"))));
    const [own, theirs] = [await ours(rules, job), known.get(job.prompts)];
    const ratio = own.cost / Math.min(...theirs.map(({ cost }) => cost));
    product *= ratio;
    printRow(job.name, cell(own), ...theirs.map(cell), floor(job), times(ratio), ...judge(ratio, job.target));
  }
  const mean = product ** (1 / jobs.length);
  const blanks = names.map(() => "");
  printRow("Those four (geometric mean)", "", ...blanks, "", times(mean), ...judge(mean, 0.5));
  if (sizes !== SIZES) return;
  const job = builder(40, 1000);
  const [whole, resumed] = await Promise.all([ours(rules, job), killedAndResumed(rules, job, 38)]);
  const ratio = resumed.cost / whole.cost;
  const against = `${times(ratio)} its own ${money(whole.cost)}`;
  printRow(
    `${job.name}, killed at turn 38 and resumed`,
    cell(resumed),
    ...blanks,
    floor(job),
    against,
    ...judge(ratio, 1.1),
  );
}

async function cheaperForms() {
  const names = Object.keys(PEERS);
  const cell = ({ cost, seconds }) => `${money(cost)} in ${seconds.toFixed(1)} s`;
  printHeader("Anthropic", "Ours", ...names.map((name) => `${name}, one child`), "Ours ÷ cheapest");
  for (const job of headlineJobs(SIZES).filter(({ sequence }) => sequence)) {
    const own = await ours("anthropic", job);
    const theirs = [];
    for (const name of names) theirs.push(await peer("anthropic", name, job, "sequence"));
    printRow(job.name, cell(own), ...theirs.map(cell), times(own.cost / Math.min(...theirs.map(({ cost }) => cost))));
  }
}

async function besideLastRelease() {
  const folder = mkdtempSync(join(tmpdir(), "codemode-release-"));
  try {
    const archive = execFileSync("git", ["archive", LAST_RELEASE], { cwd: ROOT, maxBuffer: 2 ** 28 });
    execFileSync("tar", ["-x", "-C", folder], { input: archive });
    symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
    printHeader("Now ÷ the last release", ...Object.values(RULES).map(({ title }) => title));
    for (const job of shapes()) {
      const cells = [];
      for (const rules of Object.keys(RULES)) {
        const [now, before] = await Promise.all([ours(rules, job), ours(rules, job, folder)]);
        const ratio = now.cost / before.cost;
        cells.push(times(ratio) + (ratio > 1.05 ? ` MISSED, by ${money(now.cost - before.cost)}` : ""));
      }
      printRow(job.name, ...cells);
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const TABLES = {
  ...Object.fromEntries(Object.keys(RULES).map((rules) => [rules, () => besidePeers(rules, SIZES)])),
  async sizes() {
    for (const sizes of OTHER_SIZES) await besidePeers("anthropic", sizes);
  },
  forms: cheaperForms,
  release: besideLastRelease,
};

export async function bill(names) {
  const unknown = names.find((name) => !Object.hasOwn(TABLES, name));
  if (unknown) throw new Error(`There is no table "${unknown}". Choose from: ${Object.keys(TABLES).join(", ")}.`);
  installPeers();
  console.log("\nSIMULATED billing. In brackets: requests.");
  for (const name of names.length > 0 ? names : Object.keys(TABLES)) await TABLES[name]();
}
