import { expect, test } from "vitest";
import { latch, ownWorld } from "../support/suite.ts";
import { fixture, ROOT, until } from "../support/world.ts";

test.each([
  ["1.12", "@earendil-works/pi-coding-agent"],
  ["0.73", "@mariozechner/pi-coding-agent"],
])("two sessions in one process of Pi %s share eight places for children", async (host, name) => {
  const world = await ownWorld(host);
  const held = latch();
  world.model.child = () => held.promise;
  const code = 'await Promise.all(Array.from({ length: 20 }, () => spawn({ prompt: "p", text: true }))); "over"';
  const message = `CALL ${JSON.stringify([{ name: "codemode", args: { code } }])}`;
  const ended = world.exec([process.execPath, fixture("two-sessions.mjs"), name, ROOT, message]);
  await until(() => world.model.open >= 8);
  held.resolve({ text: "fine", delayMs: 50 });
  const { stdout, stderr } = await ended;
  expect(stdout.match(/Children: 20 succeeded, 0 failed/g), stdout + stderr).toHaveLength(2);
  expect(world.model.peak).toBe(8);
});
