// Runs random snippets and workflows in a real Pi under faults, and checks the promises after each.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { ANSWER_COST, NEVER } from "../support/model.ts";
import { startPi } from "../support/rpc.ts";
import { checkSpans } from "../support/spans.ts";
import { createWorld, list, until, write } from "../support/world.ts";
import { anyCase, anyCompanions, scriptOf, snippetOf } from "./cases.ts";
import { Companions, startCompanionModel } from "./companions.ts";

/** Pi's own threads come and go a little; a leak of ours would add one for each run. */
const SPARE_THREADS = 12;

/** The ids of the processes that the run's snippet started. */
function strays(runId) {
  return readdirSync("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/environ`, "latin1").includes(`PI_CODEMODE_RUN=${runId}`);
    } catch {
      // It has ended, or is another user's.
      return false;
    }
  });
}

function journalled(world, runId) {
  const path = world.runFile(runId, "journal.jsonl");
  const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n") : [];
  return lines.filter((line) => /"type":"done".*}$/.test(line)).map((line) => /case\d+-\d+/.exec(line)[0]);
}

class Campaign {
  counts = {};

  constructor(world, companionModel) {
    this.companionModel = companionModel;
    this.world = world;
  }

  async start() {
    this.pi = await startPi(this.world, ["-e", join(import.meta.dirname, "faults.ts")], {
      COMPANION_SERVER: this.companionModel.url,
    });
    await this.pi.run("process.pid");
    this.threads = list(`/proc/${this.pi.pid}/task`).length;
  }

  count(what, times = 1) {
    this.counts[what] = (this.counts[what] ?? 0) + times;
  }

  /** With `calm`, waits until Pi has read every answer that the server has completed. */
  async moment(calm) {
    const shown = () => this.pi.events.findLast(({ partialResult }) => partialResult?.details)?.partialResult.details;
    await sleep(0);
    if (calm) await until(() => Math.round(shown()?.usage.cost / ANSWER_COST) === this.world.model.completed);
  }

  /** Resolves once Pi has taken the event in. */
  async strike(event) {
    const { pi, world } = this;
    this.count(event);
    if (event === "kill") return pi.kill();
    // Pi 1.x refuses to reload during a turn.
    if (event === "cancel" || world.host !== "0.73") await pi.send("abort");
    if (event === "reload") await pi.command("/again");
  }

  checkAnswers(text, name) {
    const answers = JSON.parse(text.split("\n")[0]);
    for (const [n, answer] of answers.entries()) {
      if (answer !== null) assert.equal(answer, `${name}-${n}`, "a failure was reported as success");
      this.count(answer === null ? "failed children" : "good children");
    }
    // On a failing disk, a stage can fail before it has a child.
    const told = /succeeded.*, [1-9]\d* failed;|^Stage "s\d+" crashed: ENOSPC/m;
    if (answers.includes(null)) assert.match(text, told, "the summary hides a failure");
    return answers;
  }

  async play(drawn, name, beside) {
    const { world, pi } = this;
    const { model } = world;
    const { event, at } = drawn;
    const cost = async () => (await pi.send("get_session_stats")).cost;
    const costBefore = await cost();
    const companions = new Companions(world, this.companionModel, beside);
    await companions.start(pi, name);
    const known = new Set([...world.runIds(), ...companions.ids]);
    const script = scriptOf(drawn);
    let struck;
    let held = false;
    model.reset();
    model.child = async (request) => {
      if (model.requests.length === at + 1 && !/none|disk/.test(event)) {
        held = true;
        if (event !== "timeout") struck = this.moment(at % 2 === 1).then(() => this.strike(event));
      }
      if (held) return NEVER;
      // For a calm moment, an answer that is still in its delay is held back too. Otherwise it races the cancel.
      const { delayMs, ...reply } = script(request);
      if (delayMs) await sleep(delayMs);
      return held && at % 2 === 1 ? NEVER : reply;
    };
    if (event === "disk") write(join(world.home, "disk-fails"), "");
    const [ran] = await Promise.allSettled([
      pi.run(snippetOf(drawn, name), { timeoutMs: event === "timeout" ? 1500 : 60_000 }),
    ]);
    await struck;
    rmSync(join(world.home, "disk-fails"), { force: true });
    if (event === "disk" || (held && event === "timeout")) this.count(event);
    const killed = held && event === "kill";
    const runId = world.runIds().find((id) => !known.has(id));

    // The server never ends a request that is held back, so one sent after the end would keep this from passing.
    if (held) await sleep(40);
    await until(() => model.open === 0);
    assert.ok(!existsSync(join(world.home, "late-request")), "a request started after the cancel");
    if (killed) {
      await this.start();
      await this.pi.command(`/fleet ${runId}`);
    } else {
      assert.equal(ran.status, "fulfilled", `Pi did not survive: ${ran.reason}`);
      const { text, isError, details } = ran.value;
      if (!held && !(event === "timeout" && isError)) assert.equal(isError, false, text);
      if (!isError) this.checkAnswers(text, name);
      checkSpans((await pi.entries("codemode-runscope")).filter((span) => span.runId.includes(runId)));
      // An answer that crossed the cancel on the wire was completed by the server and never read.
      const lost = model.completed - Math.round(details.usage.cost / ANSWER_COST);
      assert.ok(lost === 0 || (lost > 0 && held && at % 2 === 0), `the run's cost is off by ${lost} answers`);
      if (lost > 0) this.count("answers that crossed a cancel");
      const aside = await companions.finish(pi, name, held && event === "reload");
      this.count("background results", beside.length);
      if (world.host !== "0.73")
        assert.ok(Math.abs((await cost()) - costBefore - aside - details.usage.cost) < 1e-9, "session cost");
    }
    const ownStages = drawn.children.map(({ extra }) => drawn.form === "workflow" && extra === "sharesTree");
    this.count("children of sharesTree stages", companions.checkTreeLock(runId, ownStages));
    await until(() => strays(runId).length === 0);
    assert.deepEqual(list(join(world.agentDir, "codemode/worktrees")), []);
    assert.equal(world.git("worktree", "list").trim().split("\n").length, 1);
    await until(() => list(`/proc/${this.pi.pid}/task`).length <= this.threads + SPARE_THREADS);
    if (held || event === "disk" || at === 0) await this.resume(drawn, name, runId, ran.value?.text);
    this.pi.events.length = 0;
  }

  async resume(drawn, name, runId, earlier = "") {
    const { world } = this;
    const kept = journalled(world, runId);
    world.model.reset();
    world.model.child = scriptOf({ children: drawn.children.map((child) => ({ ...child, steps: [] })) });
    const { text, isError } = await this.pi.run(undefined, { resume: runId });
    // On a failing disk the run's own record may be missing, and its result has then said so.
    if (isError && earlier.includes("cannot be resumed") && text.includes("There is no run"))
      return this.count("runs without a record");
    assert.equal(isError, false, text);
    assert.ok(!this.checkAnswers(text, name).includes(null), text);
    const repeated = world.model.requests.map(({ prompt }) => prompt).filter((prompt) => kept.includes(prompt));
    assert.deepEqual(repeated, [], "a journalled child was paid for again");
    this.count("resumes");
  }
}

/** Resolves to how often each thing happened. Throws with the case at the first broken promise. */
export async function soak(host, seed, cases) {
  const world = await createWorld(host);
  const campaign = new Campaign(world, await startCompanionModel(world));
  try {
    world.repository({ "a.txt": "a" });
    await campaign.start();
    const companions = await fc.sample(anyCompanions, { seed, numRuns: cases });
    for (const [index, drawn] of (await fc.sample(anyCase, { seed, numRuns: cases })).entries()) {
      await campaign.play(drawn, `case${index}`, companions[index]).catch((cause) => {
        throw new Error(
          `Pi ${host}, seed ${seed}, case ${index}: ${cause.message}\n${JSON.stringify([drawn, companions[index]])}`,
          {
            cause,
          },
        );
      });
      campaign.count("cases");
    }
    return campaign.counts;
  } finally {
    await world.close();
  }
}
