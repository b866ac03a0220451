// Random runs of readers and writers, stopped at random turns, with files changed or not, and resumed.
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { sha256 } from "../../src/base/files.ts";
import { ownFake } from "../support/fake-host.ts";
import { NEVER } from "../support/model.ts";
import { list } from "../support/world.ts";

const INPUTS = ["in/0", "in/1", "in/2"];

/**
 * Child `n` reads inputs and what earlier waves wrote, and writes only out/n. So a fresh run has one right result,
 * whatever the outputs held before. What it writes and answers is a digest of all that it has seen.
 */
function program(waves) {
  let count = 0;
  return waves.map((wave) => {
    const before = count;
    return wave.map((steps) => {
      const own = `out/${count++}`;
      const calls = steps.map(([kind, pick]) => {
        const path = pick % 2 === 0 && before > 0 ? `out/${pick % before}` : INPUTS[pick % INPUTS.length];
        if (kind === "grep") return { name: "grep", args: { path: "in", pattern: `v${pick % 2}` } };
        if (kind === "cat") return { name: "bash", args: { command: `cat ${path}` } };
        return { name: kind, args: { path: kind === "write" ? own : path } };
      });
      return JSON.stringify([...calls, { name: "write", args: { path: own } }]);
    });
  });
}

function script({ prompt, results }) {
  const seen = sha256(results.join("|")).slice(0, 8);
  const call = JSON.parse(prompt)[results.length];
  return call
    ? { calls: [{ ...call, args: { ...call.args, ...(call.name === "write" && { content: seen }) } }] }
    : seen;
}

const step = fc.tuple(fc.constantFrom("read", "read", "grep", "write", "cat"), fc.nat(11));
const waves = fc.array(fc.array(fc.array(step, { maxLength: 3 }), { minLength: 1, maxLength: 3 }), {
  minLength: 1,
  maxLength: 3,
});
const change = fc.option(
  fc.tuple(fc.constantFrom(...INPUTS, "out/0", "out/1", "unrelated"), fc.constantFrom("v0", "v1", undefined)),
  { freq: 2 },
);
const attempts = fc.array(fc.record({ stopAt: fc.nat(20), change, fromFirst: fc.boolean() }), {
  minLength: 1,
  maxLength: 3,
});

test("a resumed run gives what a fresh run gives on that tree, and asks for no turn again that still holds", async () => {
  const [it, fresh] = [await ownFake(), await ownFake()];
  const clear = ({ cwd }) => list(cwd).map((name) => rmSync(join(cwd, name), { recursive: true }));
  const files = (world) => list(join(world.cwd, "out")).map((name) => [name, world.read(`out/${name}`)]);
  const tally = { repeats: 0, changed: 0 };

  const check = async (shape, stops) => {
    const prompts = program(shape);
    const code = `const all = []; for (const wave of ${JSON.stringify(prompts)})
      all.push(...await Promise.all(wave.map((prompt) => spawn({ prompt, text: true, tools: ["read", "grep", "write", "bash"] }))));
      all.map((r) => r.error ?? r.text)`;
    clear(it.world);
    for (const { pi } of [it, fresh]) pi.session.budgets.renew();
    for (const path of INPUTS) it.world.write(path, "v0");
    const answered = new Map();
    const repeated = [];
    const changes = [];
    const ids = [];
    // A child that ended before its sibling was asked for would count as its predecessor, which no real model is quick enough for.
    const waveEnds = prompts.map((_, index) => prompts.slice(0, index + 1).flat().length);
    async function wholeWave() {
      const [run] = it.pi.session.runs;
      const asked = () => Object.values(run.state.run.counts).reduce((sum, count) => sum + count);
      while (it.pi.session.runs.has(run) && !waveEnds.includes(asked())) await sleep(1);
    }
    const attempt = (stopAt, fromFirst) => {
      let asked = 0;
      it.model.child = async (request) => {
        await wholeWave();
        if (asked++ >= stopAt) {
          // Answers that were given in this same tick have to arrive first.
          if (asked === stopAt + 1) setImmediate(stopWhenCalm);
          return NEVER;
        }
        const key = JSON.stringify(request.messages);
        if (answered.has(key)) repeated.push({ request, since: changes.slice(answered.get(key)) });
        answered.set(key, changes.length);
        return script(request);
      };
      // The stop waits until every child is at its model, since a command that it cut off would have no known outcome.
      const stopWhenCalm = () => {
        const { running = 0, queued = 0 } = [...it.pi.session.runs][0]?.state.run.counts ?? {};
        if (it.model.open === running + queued) void it.pi.abort();
        else setTimeout(stopWhenCalm, 5);
      };
      return it.pi.run(ids.length > 0 ? undefined : code, { resume: fromFirst ? ids[0] : ids.at(-1) });
    };

    for (const { stopAt, change: edit, fromFirst } of stops) {
      ids.push((await attempt(stopAt, fromFirst)).details.runId);
      if (!edit) continue;
      changes.push(edit[0]);
      if (edit[1]) it.world.write(edit[0], edit[1]);
      else rmSync(join(it.world.cwd, edit[0]), { force: true });
    }
    clear(fresh.world);
    cpSync(it.world.cwd, fresh.world.cwd, { recursive: true });
    const resumed = await attempt(Number.POSITIVE_INFINITY, stops[0].fromFirst);
    // An error of `read` names the project's folder.
    fresh.model.child = (request) =>
      script({ ...request, results: request.results.map((text) => text.replaceAll(fresh.world.cwd, it.world.cwd)) });
    expect(resumed.report.json).toBe((await fresh.pi.run(code)).report.json);
    expect(files(it.world)).toEqual(files(fresh.world));

    // A turn is asked for again only after a change that one of the calls before it could have seen or lost.
    for (const { request, since } of repeated) {
      const made = JSON.parse(request.prompt).slice(0, request.turn);
      const couldSee = ({ name, args }, path) =>
        name === "bash" || path.startsWith(args.path) || (args.path.startsWith("out/") && path !== "unrelated");
      const wasOutdated = since.some((path) => made.some((call) => couldSee(call, path)));
      const followsCommand =
        since.length > 0 && made.length > 0 && prompts.flat().some((prompt) => prompt.includes("bash"));
      expect(wasOutdated || followsCommand, JSON.stringify({ made, since })).toBe(true);
    }
    tally.repeats += repeated.length;
    tally.changed += changes.length;
  };
  await fc.assert(fc.asyncProperty(waves, attempts, check), {
    seed: Number(process.env.SEED ?? 14),
    numRuns: Number(process.env.RUNS ?? 40),
    endOnFailure: true,
  });
  expect(Math.min(tally.repeats, tally.changed)).toBeGreaterThan(0);
});
