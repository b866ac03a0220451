import { expect, test } from "vitest";
import { ownFake } from "../support/fake-host.ts";

test("glob leaves files out of a sibling folder too", async () => {
  const { world, pi } = await ownFake();
  world.write("../lib/a.ts", "");
  world.write("../lib/a.test.ts", "");
  expect(await pi.value(`await glob(["../lib/**/*.ts", "!**/*.test.ts"])`)).toEqual(["../lib/a.ts"]);
});

test("glob without find gives nothing for a folder that is not there", async () => {
  const { world, pi } = await ownFake();
  world.repository({ "src/a.ts": "" });
  const host = pi.host;
  pi.host = () => {
    const h = host();
    const tools = h.toolbox.tools().filter(({ name }) => name !== "find");
    return { ...h, toolbox: { ...h.toolbox, tools: () => tools } };
  };
  expect(await pi.value(`await glob("src/*.ts")`, { entry: "snippet" })).toEqual(["src/a.ts"]);
  expect(await pi.value(`await glob(["src/*.ts", "test/*.ts"])`, { entry: "snippet" })).toEqual(["src/a.ts"]);
});
