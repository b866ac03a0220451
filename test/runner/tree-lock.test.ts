import { setTimeout as nap } from "node:timers/promises";
import { expect, test } from "vitest";
import { ownFake } from "../support/fake-host.ts";
import { until } from "../support/world.ts";

const EARLY = `const early = Promise.all([...Array(12).keys()].map((i) => spawn({ prompt: "r" + i, text: true })));`;
const GATED = `const w = await runWorkflow({ name: "w", stages: [{ id: "s", prompt: "build", sharesTree: true,
  gate: async () => (await early).every((r) => r.ok) || { revise: "no" } }] });`;

test.each([false, true])("a gate can await earlier spawns (progress timer: %s)", async (timer) => {
  const { world, model, pi } = await ownFake();
  world.repository({ "a.txt": "a" });
  model.child = () => ({ text: "ok", delayMs: 50 });
  const { text } = await pi.run(
    `${timer ? 'const t = setInterval(() => log("working"), 1000);' : "const t = 0;"} ${EARLY} ${GATED} clearInterval(t); w.ok`,
  );
  expect(text).toMatch(/^true/);
});

test("a queued child's files are those of the tree that it works on", async () => {
  const { world, model, pi } = await ownFake();
  world.repository({ "a.txt": "old\n" });
  const write = (content) => ({ calls: [{ name: "write", args: { path: "a.txt", content } }] });
  model.child = ({ prompt, turn }) => {
    if (turn > 0) return "done";
    if (prompt.includes("BUILD")) return write("built\n");
    if (prompt.includes("APPEND")) return write(`${/old|built/.exec(prompt)[0]}\nfooter\n`);
    return { text: "ok", delayMs: 300 };
  };
  const { text } = await pi.run(`const busy = [1,2,3,4,5,6].map((i) => spawn({ prompt: "r" + i, text: true }));
    const late = spawn({ prompt: "APPEND", files: ["a.txt"], tools: ["write"], text: true });
    await new Promise((r) => setTimeout(r, 200));
    const w = await runWorkflow({ name: "w", stages: [{ id: "s", prompt: "BUILD", tools: ["write"], sharesTree: true }] });
    await Promise.all([...busy, late]); w.ok`);
  expect(world.read("a.txt"), text).toContain("built");
});

test("children that a gate left queued do not work beside the next sharesTree stage", async () => {
  const { world, model, pi } = await ownFake();
  world.repository({ "a.txt": "a" });
  let open = 0;
  let beside = 0;
  model.child = async ({ prompt }) => {
    if (prompt === "two") beside = open;
    if (!prompt.startsWith("j")) return "ok";
    open++;
    await nap(prompt === "j0" ? 30 : 300);
    open--;
    return "ok";
  };
  await pi.value(`let all; await runWorkflow({ name: "w", stages: [
    { id: "one", prompt: "one", sharesTree: true, gate: async () => {
      all = [...Array(12).keys()].map((i) => spawn({ prompt: "j" + i, text: true }));
      return (await Promise.race(all)).ok || { revise: "x" } } },
    { id: "two", prompt: "two", sharesTree: true }] }); await Promise.all(all); 0`);
  expect(beside).toBe(0);
});

test("a child gets its turn between the stages of two editing workflows", async () => {
  const { world, model, pi } = await ownFake();
  world.repository({ "a.txt": "a" });
  model.child = () => ({ text: "ok", delayMs: 100 });
  const flow = (n) =>
    `await runWorkflow({ name: "w", stages: [0,1,2,3,4,5].map((i) => ({ id: "s" + i, prompt: "${n}" + i, sharesTree: true })) }); 0`;
  const runs = ["a", "b"].map((n) => pi.start(flow(n), { background: true }).done);
  await until(() => model.requests.length >= 2);
  await pi.value(`await spawn({ prompt: "mine", text: true }); 0`);
  await Promise.all(runs);
  const order = model.requests.map((r) => r.prompt);
  expect(order.indexOf("mine"), order.join(" ")).toBeLessThan(7);
});
