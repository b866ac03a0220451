// The package as users get it: outside the checkout, without dev dependencies.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import {
  allGuards,
  ENTRIES,
  expectGuardsToHold,
  expectProviderHooks,
  guardedProject,
  runAs,
} from "../support/guarded.ts";
import { NEVER } from "../support/model.ts";
import { startPi } from "../support/rpc.ts";
import { ENGINES, ownWorld } from "../support/suite.ts";
import { startTerminal } from "../support/terminal.ts";
import { CLI, HOSTS, ROOT, readJson, until, write } from "../support/world.ts";

const run = (cwd, program, ...args) => execFileSync(program, args, { cwd, encoding: "utf8", stdio: "pipe" });

async function expectMainJob(world) {
  world.write("a.txt", "7");
  world.model.child = ({ results: [read] }) =>
    read ? { answer: { n: read } } : { calls: [{ name: "read", args: { path: "a.txt" } }] };
  const pi = await startPi(world);
  const code = `const all: any[] = await Promise.all([1, 2, 3].map((n) => spawn({ prompt: "p" + n, outputSchema: z.object({ n: z.int() }) })));
    export default all.map((r) => r.data?.n ?? r.error)`;
  for (const { on } of ENGINES) expect(await pi.value(on(code))).toEqual([7, 7, 7]);
  expect(await pi.value('import { z } from "zod"; import { sep } from "node:path"; [z.string().parse(sep)]')).toEqual([
    "/",
  ]);
  expect((await pi.run('await api("codemode")')).text).toContain("function spawn");
  expect(await pi.command("/cx")).toContain("gauntlet");
  expect([pi.stderr, pi.garbage]).toEqual(["", []]);
  return pi;
}

describe("installed", () => {
  const home = mkdtempSync(join(tmpdir(), "codemode-install-"));
  const installed = join(home, "app/node_modules/pi-subagent-codemode");
  // Git's "dumb" HTTP protocol is a plain file server.
  const server = createServer(({ url }, response) => {
    const path = join(home, "source/.git", url.replace(/^\/owner\/repo(\.git)?|\?.*/g, ""));
    if (existsSync(path)) response.end(readFileSync(path));
    else response.writeHead(404).end();
  });
  let packed;

  beforeAll(async () => {
    [packed] = JSON.parse(run(ROOT, "npm", "pack", "--json", "--pack-destination", home));
    write(join(home, "app/package.json"), { private: true });
    run(join(home, "app"), "npm", "install", "--prefer-offline", "--no-audit", join(home, packed.filename));

    const source = join(home, "source");
    const files = run(ROOT, "git", "ls-files", "-zco", "--exclude-standard").split("\0");
    for (const file of files.filter((each) => each && existsSync(join(ROOT, each))))
      cpSync(join(ROOT, file), join(source, file));
    for (const words of [
      "init -q",
      "add -A",
      "-c user.name=t -c user.email=t@localhost commit -qm all",
      "update-server-info",
    ])
      run(source, "git", ...words.split(" "));
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  }, 300_000);
  afterAll(() => {
    server.close();
    rmSync(home, { recursive: true });
  });

  test("the tarball holds only what is needed", () => {
    const tops = new Set(packed.files.map(({ path }) => path.split("/")[0]));
    expect([...tops].sort().join(" ")).toBe(
      "CHANGELOG.md LICENSE README.md bin codemode.schema.json dist docs extensions package.json snippets src",
    );
  });

  test.each(HOSTS)("from the tarball, the main job runs on Pi %s, which starts with no warning", async (host) => {
    const world = await ownWorld(host);
    world.extension = [];
    world.settings({ packages: [installed] });
    await expectMainJob(world);
    expect(await (await startTerminal(world)).ask("=1+1", "$1 2")).not.toMatch(/warning|conflict|issue/i);
  });

  test("from the tarball, codemode-calibrate runs", async () => {
    const world = await ownWorld();
    world.write("labels.csv", `id,predicted,confidence,true_label\n${"1,a,1,a\n".repeat(400)}`);
    const command = join(home, "app/node_modules/.bin/codemode-calibrate");
    expect((await world.exec([command, "labels.csv", "--taxonomy", "t", "--out", "out.json"])).code).toBe(0);
    expect(JSON.parse(world.read("out.json")).autoRouteAt).toBe(1);
  });

  test("from the tarball, one line gives a user's snippet its types", () => {
    const reference = `/// <reference path="${installed}/src/snippet-api/globals.d.ts" />`;
    write(
      join(home, "mine.ts"),
      `${reference}\nconst r = await spawn({ prompt: "p", outputSchema: z.object({ n: z.int() }) });\nexport default r.ok && r.data.m`,
    );
    expect(() =>
      run(home, process.execPath, join(ROOT, "node_modules/typescript/bin/tsc"), "--noEmit", "mine.ts"),
    ).toThrow(
      expect.objectContaining({
        stdout: expect.stringMatching(/^mine.ts.*'m' does not exist on type '{ n: number; }'.\n$/),
      }),
    );
  });

  test.each(HOSTS)("by pi install of a git URL, the main job runs on Pi %s", { timeout: 300_000 }, async (host) => {
    const world = await ownWorld(host);
    world.extension = [];
    // npm needs the machine's own settings to find its registry.
    const env = {
      ...process.env,
      ...world.env,
      HOME: process.env.HOME,
      npm_config_prefer_offline: "true",
      npm_config_audit: "false",
    };
    const { port } = server.address();
    const { code, stderr } = await world.exec(world.command(["install", `http://127.0.0.1:${port}/owner/repo.git`]), {
      env,
    });
    expect(code, stderr).toBe(0);
    const modules = join(world.agentDir, "git/127.0.0.1/owner/repo/node_modules");
    // Pi brings its own packages, and they would bring every provider's library.
    const present = ["esbuild", "vitest", "@earendil-works/pi-ai"].filter((name) => existsSync(join(modules, name)));
    expect(present).toEqual(["esbuild"]);
    await expectMainJob(world);
  });
});

const BUN = "bun@1.5.0";

/** Built as Pi's own release is, and kept for later runs of the suite. */
function bunExecutable() {
  const from = join(CLI["1.12"], "../../..");
  const folder = join(ROOT, "node_modules/.cache", `pi@${readJson(join(from, "package.json")).version}-${BUN}`);
  const program = join(folder, "pi");
  if (existsSync(program)) return program;
  // From Bun's own npm package: conda-forge's build crashes whenever any worker thread exits.
  const scratch = join(folder, "scratch");
  write(join(scratch, "package.json"), { private: true });
  run(scratch, "npm", "install", "--prefer-offline", "--no-audit", BUN);
  const flags = [
    "--compile",
    "--no-compile-autoload-bunfig",
    "--no-compile-autoload-dotenv",
    "--compile-autoload-package-json",
  ];
  run(
    from,
    join(scratch, "node_modules/.bin/bun"),
    "build",
    ...flags,
    "dist/bun/cli.js",
    "--outfile",
    join(scratch, "pi"),
  );
  cpSync(join(from, "package.json"), join(folder, "package.json"));
  cpSync(join(from, "dist/modes/interactive/theme"), join(folder, "theme"), { recursive: true });
  renameSync(join(scratch, "pi"), program);
  rmSync(scratch, { recursive: true });
  return program;
}

test("in Pi's Bun executable, the guards hold", async () => {
  const world = await ownWorld();
  world.program = [bunExecutable()];
  guardedProject(world);
  const it = { world, pi: await startPi(world, allGuards(world.host)) };
  for (const entry of ENTRIES) await expectGuardsToHold(it, entry);
  world.model.reset();
  for (const by of ["model", "user"]) await runAs(it, by, 'await spawn({ prompt: "use sk-live", text: true })');
  expectProviderHooks(it, 2);
  it.pi.answer = () => "No";
  expect((await it.pi.run("process.pid")).text).toContain("the user said no");
});

test("in Pi's Bun executable, the main job, timeouts and the console work", async () => {
  const world = await ownWorld();
  world.program = [bunExecutable()];
  const pi = await expectMainJob(world);
  world.model.child = () => NEVER;
  for (const { on } of ENGINES) {
    for (const code of ["for (;;);", 'await spawn({ prompt: "p", text: true })'])
      expect((await pi.run(on(code), { timeoutMs: 200 })).text).toContain("timed out");
    expect((await pi.run(on("console.log('seen');\nthrow new Error('boom')"))).text).toMatch(
      /seen[\s\S]*boom\nat line 2/,
    );
  }
  await until(() => world.model.open === 0);
  const terminal = await startTerminal(world);
  await terminal.ask("=({ f: () => 21 })", "$1 {}");
  await terminal.ask("=$1.f() * 2", "$2 42");
  await terminal.ask("=for (;;);", "● running");
  await terminal.press(["Escape"], "✗ cancelled");
  await terminal.ask("=$2 + 1", "$3 43");
});
