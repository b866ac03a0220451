import { describe, expect, test } from "vitest";
import { ownWorld } from "../support/suite.ts";
import { HOSTS } from "../support/world.ts";

describe.each(HOSTS)("the bundled snippets on Pi %s", (host) => {
  async function begin(child) {
    const world = await ownWorld(host);
    world.repository({
      "src/a.ts": "export const a = 1;\n",
      "src/b c.ts": "export const b = 2;\n",
      ".gitignore": "ignored.ts\n",
    });
    world.write("src/ignored.ts", "");
    world.model.child = child;
    const json = async (line) => {
      const { code, stdout } = await world.print(line);
      return { code, ...JSON.parse(stdout) };
    };
    return { world, json };
  }
  const writes = (path, content) => ({ calls: [{ name: "write", args: { path, content } }] });

  test("summarize", async () => {
    const { world } = await begin(({ prompt }) =>
      prompt.includes("overview") ? "Both." : /const (\w)/.exec(prompt)[1],
    );
    expect((await world.print("/cx summarize @src")).stdout).toBe(
      "## src/a.ts\na\n\n## src/b c.ts\nb\n\n## Overview\nBoth.\n",
    );
    expect((await world.print("/cx summarize absent")).code).toBe(1);
  });

  test("map pays again only for what changed", async () => {
    const { world, json } = await begin(({ prompt }) => prompt.trim().slice(-2));
    await json('/cx map src/*.ts "Last two?"');
    world.write("src/a.ts", "changed");
    expect((await json('/cx map src/*.ts "Last two?"')).answers).toEqual([
      { file: "src/a.ts", answer: "ed" },
      { file: "src/b c.ts", answer: "2;" },
    ]);
    expect(world.model.requests).toHaveLength(3);
  });

  test("review keeps the findings that a second child confirms", async () => {
    const { world, json } = await begin(({ prompt }) => ({
      answer: prompt.startsWith("A reviewer")
        ? { real: prompt.includes("new.ts"), reason: "r" }
        : { findings: [{ line: 1, problem: "wrong" }] },
    }));
    expect(await json("/cx review")).toMatchObject({ code: 0, files: 0 });
    world.write("src/a.ts", "changed\n");
    world.write("new.ts", "new\n");
    expect(await json("/cx review")).toMatchObject({ code: 1, files: 2, findings: ["new.ts:1: wrong"] });
    world.git("rm", "-q", "src/b c.ts");
    const { stdout } = await world.exec(world.command(["-p", "/cx review"]), { cwd: `${world.cwd}/src` });
    expect(JSON.parse(stdout)).toMatchObject({
      findings: ["../new.ts:1: wrong"],
      notReviewed: [expect.stringContaining("b c.ts")],
    });
    expect((await world.print("/cx review mian")).stderr).toMatch(/^Error: git: .*mian\n$/);
    world.git("add", "-A");
    world.git("commit", "-qm", "more");
    expect((await json("/cx review HEAD~1")).files).toBe(2);
  });

  test("ask", async () => {
    const { world } = await begin(({ prompt }) =>
      prompt.startsWith("Merge") ? "Merged." : { answer: { answer: "yes", sources: [`${prompt.at(-2)}.ts:1`] } },
    );
    expect((await world.print('/cx ask "Why a?" "Why b?"')).stdout).toBe("Merged.\n\nSources: a.ts:1, b.ts:1\n");
  });

  test("fix stops when the command passes, or after three attempts", async () => {
    const { json } = await begin(({ prompt, turn }) =>
      turn > 0 ? "tried" : writes(prompt.includes("Already") ? "right" : "wrong", ""),
    );
    expect(await json('/cx fix "test -f right"')).toEqual({ code: 0, ok: true, repairs: ["tried", "tried"] });
    expect(await json('/cx fix "echo never; false"')).toMatchObject({
      code: 1,
      repairs: { length: 3 },
      output: "never",
    });
  });

  test.each(['/cx fix grep -q "a b" c', "/cx fix no-such-program", '/cx map src/a.ts .gitignore "Why?"'])(
    "%s spends nothing",
    async (line) => {
      const { world } = await begin(() => "asked");
      expect([(await world.print(line)).code, world.model.requests]).toEqual([1, []]);
    },
  );

  test("gauntlet holds the builder to the diff and the check, and lets the critic decide", async () => {
    let approved = true;
    const { json } = await begin(({ prompt, turn }) => {
      if (prompt.startsWith("Approve"))
        return { answer: { approved: approved && prompt.includes("+good"), reasons: [] } };
      if (turn > 0 || !prompt.includes("Revise")) return "All done!";
      return writes("made.txt", prompt.includes("fails") ? "good" : "bad");
    });
    expect(await json('/cx gauntlet "make it" "grep -q good made.txt"')).toMatchObject({ code: 0, ok: true });
    approved = false;
    expect(await json('/cx gauntlet "make it"')).toMatchObject({ code: 1, ok: false });
  });
});
