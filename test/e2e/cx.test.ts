import { describe, expect, test } from "vitest";
import { ownWorld } from "../support/suite.ts";
import { HOSTS } from "../support/world.ts";

describe.each(HOSTS)("pi -p /cx on Pi %s", (host) => {
  async function withSnippets(snippets) {
    const world = await ownWorld(host);
    for (const [name, code] of Object.entries(snippets)) world.agentFile(`snippets/${name}`, code);
    return world;
  }

  test("puts the whole value on stdout and the rest on stderr", async () => {
    const world = await withSnippets({
      "big.ts": 'import { size } from "./lib/size.ts"; log("on it"); console.log("aside"); "x".repeat(size)',
      "lib/size.ts": "export const size: number = 500_000",
    });
    await world.print("hello");
    // With -c, Pi would go on to print the model's last answer.
    expect(await world.print("/cx big", "-c")).toEqual({
      code: 0,
      stdout: `${"x".repeat(500_000)}\n`,
      stderr: "on it\naside\n",
    });
  });

  test("takes --approve, has the session's tools, and exits with 1 for a value that is not ok", async () => {
    const world = await withSnippets({ "job.ts": "'mine'" });
    world.write(".pi/snippets/job.ts", '({ ok: false, said: (await tools.bash({ command: "echo hi" })).output })');
    const [plain, approved] = await Promise.all([world.print("/cx job"), world.print("/cx job", "--approve")]);
    expect(plain).toMatchObject({ code: 0, stdout: "mine\n", stderr: expect.stringContaining("--approve") });
    expect(approved).toEqual({ code: 1, stdout: '{"ok":false,"said":"hi\\n"}\n', stderr: "" });
  });
});
