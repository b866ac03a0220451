import { cpSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startPi } from "../support/rpc.ts";
import { ENGINES, ownWorld } from "../support/suite.ts";
import { HOSTS, ROOT } from "../support/world.ts";

test("each Pi says how to build a missing dist/, and one that is open outlives it", async () => {
  const worlds = await Promise.all(HOSTS.map((host) => ownWorld(host)));
  const [world] = worlds;
  const root = join(world.home, "checkout");
  for (const name of ["package.json", "bin", "extensions", "src", "scripts", "snippets", "dist"])
    cpSync(join(ROOT, name), join(root, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(root, "node_modules"));
  for (const each of worlds) each.extension = ["-e", root];
  const remedy = `has not been built. Run "npm ci --omit=dev" in ${root}`;
  async function expectToWork(pi) {
    const code = 'const { text } = await spawn({ prompt: new URL("a:b").href, text: true }); [z.string().parse(text)]';
    for (const { on } of ENGINES) expect(await pi.value(on(code))).toEqual(["echo: a:b"]);
  }

  const start = () => Promise.all(worlds.map((each) => startPi(each)));
  const [used, unused] = [await start(), await start()];
  for (const pi of used) await pi.run("1");
  rmSync(join(root, "dist"), { recursive: true });
  for (const pi of used) await expectToWork(pi);
  for (const pi of unused)
    expect(await pi.run("1")).toMatchObject({ isError: true, text: expect.stringContaining(remedy) });
  for (const each of worlds) expect((await each.print("hello")).stderr).toContain(remedy);
  expect((await world.exec([process.execPath, join(root, "bin/codemode-calibrate.mjs")])).stderr).toContain(remedy);

  expect(await world.exec([process.execPath, join(root, "scripts/build.mjs")])).toMatchObject({ code: 0 });
  for (const pi of [...used, ...unused]) await expectToWork(pi);
});
