import { cpSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startPi } from "../support/rpc.ts";
import { ENGINES, ownWorld } from "../support/suite.ts";
import { HOSTS, ROOT } from "../support/world.ts";

test.each(HOSTS)("Pi %s says how to build a missing dist/, and one that is open outlives it", async (host) => {
  const world = await ownWorld(host);
  const root = join(world.home, "checkout");
  for (const name of ["package.json", "extensions", "src", "scripts", "snippets", "dist"])
    cpSync(join(ROOT, name), join(root, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(root, "node_modules"));
  world.extension = ["-e", root];
  const remedy = `has not been built. Run "npm ci --omit=dev" in ${root}`;
  async function expectToWork(pi) {
    const code = 'const { text } = await spawn({ prompt: new URL("a:b").href, text: true }); [z.string().parse(text)]';
    for (const { on } of ENGINES) expect(await pi.value(on(code))).toEqual(["echo: a:b"]);
  }

  const [used, unused] = await Promise.all([startPi(world), startPi(world)]);
  await used.run("1");
  rmSync(join(root, "dist"), { recursive: true });
  await expectToWork(used);
  expect(await unused.run("1")).toMatchObject({ isError: true, text: expect.stringContaining(remedy) });
  expect((await world.print("hello")).stderr).toContain(remedy);
  const calibrate = join(root, "bin/codemode-calibrate.mjs");
  cpSync(join(ROOT, "bin/codemode-calibrate.mjs"), calibrate);
  expect((await world.exec([process.execPath, calibrate])).stderr).toContain(remedy);

  expect(await world.exec([process.execPath, join(root, "scripts/build.mjs")])).toMatchObject({ code: 0 });
  for (const pi of [used, unused]) await expectToWork(pi);
});
