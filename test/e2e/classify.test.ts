import { rmSync } from "node:fs";
import { join } from "node:path";
import Papa from "papaparse";
import { beforeEach, describe, expect, test } from "vitest";
import { ownWorld, sharedPi } from "../support/suite.ts";
import { fixture, HOSTS, ROOT, readJson } from "../support/world.ts";

const TAXONOMY = {
  instructions: "Sort it.",
  choices: ["spam", "legal"].map((value) => ({ value, description: value })),
  alwaysHuman: ["legal"],
};
const rows = (count, rest) => Array.from({ length: count }, (_, n) => `${n},${rest}\n`).join("");
const HEADER = "id,predicted,confidence,true_label\n";
const GOOD = HEADER + rows(380, "spam,0.99,spam") + rows(20, "spam,0.1,legal");
/** Pi 0.73 has no decision models. */
const MODELS = { "1.12": ["scripted/main", "media/judge"], "0.73": ["scripted/main"] };

const stored = (world) => readJson(join(world.agentDir, "taxonomies/mail.calibration.json"));
const cli = (world, ...args) =>
  world.exec([process.execPath, join(ROOT, "bin/codemode-calibrate.mjs"), ...args, "--taxonomy", "mail"]);

describe.each(HOSTS)("classify on Pi %s", (host) => {
  const it = sharedPi(host, () => ["-e", fixture("provider.ts")]);
  describe.each(MODELS[host])("with %s", (model) => classifyWith(it, model));
});

function classifyWith(it, model) {
  beforeEach(() => {
    rmSync(join(it.world.agentDir, "taxonomies"), { recursive: true, force: true });
    it.world.agentFile("taxonomies/mail.json", { ...TAXONOMY, model });
  });
  const classify = (...texts) => {
    it.model.child = ({ prompt }) => {
      const [label, confidence] = prompt.split(" ");
      return prompt === "fail"
        ? { status: 400, error: "the service is down" }
        : { answer: { label, confidence: Number(confidence) } };
    };
    return it.pi.value(
      `await Promise.all(${JSON.stringify(texts)}.map((text) => tools.classify({ taxonomy: "mail", text }).catch((e) => e.message)))`,
    );
  };
  const routes = async (...texts) => (await classify(...texts)).map(({ route }) => route);

  test("exists once a taxonomy does, undeclared, and sends everything to a person until calibrated", async () => {
    rmSync(join(it.world.agentDir, "taxonomies/mail.json"));
    expect(await it.pi.value('"classify" in tools')).toBe(false);
    it.world.agentFile("taxonomies/mail.json", { ...TAXONOMY, model });
    it.world.config({ readOnly: true });
    expect(await classify("spam 1", "fail", "", "x".repeat(8001))).toEqual([
      { taxonomy: "mail", label: "spam", confidence: 1, route: "human" },
      expect.stringContaining("is down"),
      expect.stringContaining("1 to 8,000"),
      expect.stringContaining("1 to 8,000"),
    ]);
    expect(it.model.parentRequests.at(-1).tools).not.toContain("classify");
  });

  test("routes by the calibration, and not after the taxonomy changes", async () => {
    it.world.write("labels.csv", GOOD);
    expect(await it.pi.command("/calibrate labels.csv --taxonomy mail")).toMatch(
      /ECE 0.0145[\s\S]*380 of 380[\s\S]*Threshold 0.99/,
    );
    expect(stored(it.world)).toMatchObject({
      taxonomy: "mail",
      autoRouteAt: 0.99,
      ece: 0.0145,
      n: 400,
      target: 0.98,
      bins: [{ lower: 0.1, upper: 0.2, n: 20, mean_confidence: 0.1, accuracy: 0 }, { n: 380 }],
    });
    expect(await routes("spam 0.99", "spam 0.989", "legal 1")).toEqual(["auto", "human", "human"]);
    expect(await classify("invented 1")).toMatchObject([{ label: null, route: "human" }]);
    it.world.agentFile("taxonomies/mail.json", { ...TAXONOMY, model, instructions: "Sort it differently." });
    expect(await routes("spam 1")).toEqual(["human"]);
  });

  test("reports failed calls that the snippet has swallowed", async () => {
    it.model.child = () => ({ status: 400, error: "contact trust & safety" });
    const { text } = await it.pi.run(
      'await Promise.allSettled([1, 2].map(() => tools.classify({ taxonomy: "mail", text: "fail" }))); 0',
    );
    expect(text).toMatch(/^0\n\nNote: 2 classify calls failed/);
  });

  test("counts toward the run's budget", async () => {
    it.world.config({ maxCostUsd: 0.001, maxToolConcurrency: 1 });
    expect(await classify("spam 1", "spam 1")).toMatchObject([
      { label: "spam" },
      expect.stringContaining("maxCostUsd"),
    ]);
  });

  test("draws a sample in which no cell is a formula", async () => {
    it.model.child = () => ({ answer: { label: "spam", confidence: 1 } });
    const text = model === "media/judge" ? "spam 1 ;=evil()" : "=evil()";
    await it.pi.run(`await tools.classify({ taxonomy: "mail", text: ${JSON.stringify(text)} })`);
    rmSync(join(it.world.cwd, "mail.sample.csv"), { force: true });
    expect((await cli(it.world, "--sample", "50")).code).toBe(0);
    const { data } = Papa.parse(it.world.read("mail.sample.csv"), { header: true, skipEmptyLines: true });
    expect(data).toContainEqual(
      expect.objectContaining({ predicted: "spam", true_label: "", text: text.replace("=", "'=") }),
    );
    expect(await it.pi.command("/calibrate --sample 50 --taxonomy mail")).toContain("may hold labels");
  });
}

describe("codemode-calibrate", () => {
  let world;
  beforeEach(async () => {
    world = await ownWorld();
    world.agentFile("taxonomies/mail.json", { ...TAXONOMY, model: "scripted/main" });
    world.write("labels.csv", GOOD);
  });

  test("exits with 2 for bad input and leaves the calibration alone, and with 1 without a threshold", async () => {
    await cli(world, "labels.csv");
    const before = stored(world);
    for (const [csv, message] of [
      [HEADER + rows(399, "spam,1,spam"), "399 labelled"],
      [`${GOOD}x,spam,1.2,spam`, "Row 402"],
    ]) {
      world.write("bad.csv", csv);
      expect(await cli(world, "bad.csv")).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
    }
    expect(stored(world)).toEqual(before);
    expect([(await cli(world, "labels.csv", "--max-ece", "0.01")).code, stored(world).autoRouteAt]).toEqual([1, null]);
  });

  test("takes no labels of another taxonomy for hits, and writes over no labels", async () => {
    world.write("other.csv", HEADER + rows(400, "cat,1,cat"));
    expect(await cli(world, "other.csv", "--out", "~/other.json")).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("Accuracy 0.0%"),
    });
    expect(readJson(join(world.home, "other.json")).autoRouteAt).toBeNull();
    world.write("odd.json", GOOD);
    expect([(await cli(world, "odd.json", "--out", "odd.json")).code, world.read("odd.json")]).toEqual([2, GOOD]);
    expect([(await cli(world, "other.csv", "--out", "labels.csv")).code, world.read("labels.csv")]).toEqual([2, GOOD]);
  });
});

test("the inbox example walks the whole loop", async () => {
  const { code, stdout } = await (await ownWorld()).exec([
    process.execPath,
    join(ROOT, "examples/inbox-triage/run.ts"),
    "500",
  ]);
  const [before, after] = stdout.split("5. Route.");
  const total = [...after.matchAll(/^(?:auto|human): \w+ (\d+)$/gm)].reduce((sum, [, count]) => sum + Number(count), 0);
  expect([code, total, before.includes("auto: ")]).toEqual([0, 500, false]);
  expect(after).toMatch(/auto: invoice[\s\S]*human: complaint[\s\S]*engine: sandbox/);
  expect(after).not.toContain("auto: complaint");
});
