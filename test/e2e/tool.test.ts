// The tool as Pi calls it. What a snippet can do is tested without Pi, in test/runner.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { ENGINES, sharedPi } from "../support/suite.ts";
import { HOSTS } from "../support/world.ts";

describe.each(HOSTS)("the tool on Pi %s", (host) => {
  const it = sharedPi(host);

  describe.each(ENGINES)("in the $engine engine", ({ engine, on }) => {
    test("gives Pi a result with its details, or an error", async () => {
      const { isError, text, details } = await it.pi.run(on('log("a clue"); return "x".repeat(20000)'));
      expect([isError, details]).toMatchObject([false, { engine, logs: ["a clue"] }]);
      expect(text).toContain(details.fullOutputPath);
      expect(readFileSync(details.fullOutputPath, "utf8")).toHaveLength(20000);
      expect(await it.pi.run(on("\n\nawait tools.read({ path: 'missing' })"))).toMatchObject({
        isError: true,
        text: expect.stringMatching(/ENOENT.*\nat line 3/),
      });
    });

    test("takes timeoutMs", async () => {
      expect(await it.pi.run(on("for (;;);"), { timeoutMs: 100 })).toMatchObject({
        isError: true,
        text: expect.stringContaining("timed out after 100ms"),
      });
    });

    test.each(["for (;;) {}", "for (;;) await null", "for (;;) log('x')"])(
      "leaves Pi answering while %s runs",
      async (loop) => {
        const looping = it.pi.next(({ partialResult }) => partialResult?.details?.logs?.length > 0);
        const running = it.pi.run(on(`log("x"); await tools.ls({}); ${loop}`));
        await looping;
        expect((await it.pi.send("get_state")).isStreaming).toBe(true);
        await it.pi.send("abort");
        expect(await running).toMatchObject({ isError: true, text: expect.stringContaining("Cancelled") });
      },
    );
  });

  test("runs calls in order, and shows the later one as queued", async () => {
    const queued = it.pi.next(({ partialResult }) => partialResult?.details?.status === "queued");
    it.model.child = () => queued.then(() => "fine");
    const codes = ['await spawn({ prompt: "p", text: true }); return Date.now()', "return Date.now()"];
    const results = await it.pi.calls(codes.map((code) => ({ name: "codemode", args: { code } })));
    const [first, second] = results.map(({ text }) => Number.parseInt(text, 10));
    expect(second).toBeGreaterThanOrEqual(first);
  });

  test("survives process.exit, and keeps its environment", async () => {
    expect(await it.pi.run("process.env.LEFT = '1'; process.exit(0)")).toMatchObject({
      isError: true,
      text: expect.stringContaining("process.exit(0)"),
    });
    expect((await it.pi.run("return String(process.env.LEFT)")).text).toBe("undefined");
  });

  test("a command that a signal kills has failed", async () => {
    expect(
      await it.pi.value('(await tools.bash({ command: "echo testing; kill -KILL $$" })).exit_code'),
    ).toBeGreaterThan(0);
  });

  test("drops one Markdown fence and empty parameters", async () => {
    expect((await it.pi.run("```ts\nreturn `a`\n```", { label: null, timeoutMs: "", resume: "" })).text).toBe("a");
    expect(await it.pi.run(" ")).toMatchObject({ isError: true, text: expect.stringContaining("Give code") });
  });

  test("keeps what Node prints off Pi's streams", async () => {
    const { text } =
      await it.pi.run(`import { writeSync } from "node:fs"; import { execSync, spawn } from "node:child_process";
      process.stdout.write("one\\n"); process.stderr.write("two"); writeSync(1, "three"); console.table([1]);
      execSync("echo four", { stdio: "inherit" });
      await new Promise((done) => spawn("echo", ["five"], { stdio: "inherit" }).on("close", done))`);
    expect(text).toMatch(/one\ntwo\nthree\n[\s\S]*four\nfive/);
    expect([it.pi.garbage, it.pi.stderr]).toEqual([[], ""]);
  });
});
