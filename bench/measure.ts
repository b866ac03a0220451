import { existsSync } from "node:fs";
import { join } from "node:path";
import { obedientParent } from "../test/support/model.ts";
import { createWorld, readJson, until } from "../test/support/world.ts";

export const PROBE = ["-e", join(import.meta.dirname, "probe.ts")];

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
export const figure = (value) =>
  value >= 100 ? Math.round(value).toLocaleString("en") : `${Number(value.toPrecision(3))}`;
export const printRow = (...cells) => console.log(`| ${cells.join(" | ")} |`);

export function printHeader(...cells) {
  console.log();
  printRow(...cells);
  printRow(...cells.map(() => "---"));
}

/** A world whose model answers every `JOB` at once or after `world.delayMs`, and counts them. */
export async function benchWorld(host) {
  const world = await createWorld(host);
  world.program.splice(1, 0, "--expose-gc");
  // Thousands of scripted children would otherwise bring the question about spending, or meet the limit on children.
  const { config } = world;
  world.config = (more) => config({ maxCostUsd: 1e6, maxSpawns: 100_000, ...more });
  world.config({});
  world.write("a.txt", "alpha\n");
  world.jobs = 0;
  world.model.recording = false;
  world.model.child = (request) => {
    world.firstJob ??= request;
    world.jobs++;
    return { text: "fine", delayMs: world.delayMs };
  };
  // The peers' children have Pi's own system prompt, and so look like parents.
  world.model.parent = (request) => {
    if (!request.prompt.startsWith("CALL") && request.prompt.includes("JOB")) return world.model.child(request);
    world.parentBytes = request.bytes;
    return { ...obedientParent(request), ...(world.parentText && request.turn === 0 && { text: world.parentText }) };
  };
  return world;
}

/** From the first piece of the model's answer to the tool's result, so that work begun early still counts. */
export async function timeCall(pi, name, args) {
  const [{ events, text, isError, details }] = await pi.calls([{ name, args }]);
  if (isError || details?.counts?.failed > 0) throw new Error(text);
  const from = events.find(({ type }) => type === "message_update");
  const to = events.find(({ type, parentToolCallId }) => type === "tool_execution_end" && !parentToolCallId);
  pi.events.length = 0;
  return to.receivedAt - from.receivedAt;
}

/** Takes each contender in turn, round after round. Resolves to their medians. */
export async function alternate(rounds, contenders) {
  const samples = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++)
    for (const [name, measure] of Object.entries(contenders)) samples[name].push(await measure());
  return Object.fromEntries(Object.entries(samples).map(([name, values]) => [name, median(values)]));
}

let gauges = 0;

/** Reads the probe and starts it afresh. `send` gives Pi a slash command. */
export async function gauge(world, send) {
  const name = `gauge-${++gauges}`;
  await send(`/gauge ${name}`);
  await until(() => existsSync(join(world.home, name)));
  return readJson(join(world.home, name));
}

export const fanOut = (count) =>
  `(await Promise.all(Array.from({ length: ${count} }, (_, n) => spawn({ prompt: "JOB " + n, text: true })))).length`;
export const reads = (count) => `for (let n = 0; n < ${count}; n++) await tools.read({ path: "a.txt" }); return 1`;
