import { expect, test, vi } from "vitest";
import { sharedFake } from "../support/fake-host.ts";

const it = sharedFake((world) => world.write("a.txt", "alpha"));
const READ = 'tools.read({ path: "a.txt" })';

test("calls past a count reject with the limit's name", async () => {
  it.world.config({ maxToolCalls: 3, toolCallLimits: { Read: 2 } });
  const code = `(await Promise.allSettled([${READ}, ${READ}, ${READ}, tools.ls({}), tools.ls({})])).map((r) => r.reason?.message ?? "ok")`;
  expect(await it.pi.value(code)).toEqual([
    "ok",
    "ok",
    expect.stringContaining("toolCallLimits.read limit (2)"),
    "ok",
    expect.stringContaining("maxToolCalls limit (3)"),
  ]);
});

test("a run does not start if its durable audit file cannot be written", async () => {
  vi.stubEnv("CODEMODE_AUDIT_FILE", "/dev/full");
  expect(await it.pi.run('await spawn({ prompt: "x", text: true })')).toMatchObject({
    isError: true,
    text: expect.stringContaining("/dev/full cannot be written"),
  });
  expect(it.model.requests).toEqual([]);
});
