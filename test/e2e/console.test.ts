import { describe, expect, test } from "vitest";
import { NEVER } from "../support/model.ts";
import { startPi } from "../support/rpc.ts";
import { sharedTerminal } from "../support/shared-terminal.ts";
import { checkSpans } from "../support/spans.ts";
import { latch } from "../support/suite.ts";
import { HOSTS, until } from "../support/world.ts";

const HANG = '=log("working"); await spawn({ prompt: "hang", text: true })';

describe.each(HOSTS)("the console in the terminal of Pi %s", (host) => {
  const shared = sharedTerminal(host, (world) => {
    world.settings({ compaction: { keepRecentTokens: 1 } });
    world.write(".pi/snippets/review.ts", "---\ndescription: Theirs\n---\n'project code'");
  });
  function begin() {
    shared.world.model.child = ({ prompt }) => ({ hang: NEVER, bad: { status: 400 } })[prompt] ?? `echo: ${prompt}`;
    return shared;
  }

  test("evaluates, binds live values, and keeps all of it from the model", async () => {
    const { world, terminal, entries } = begin();
    await terminal.ask("=1+1", "$1 2");
    await terminal.ask('=const m = new Map([["secret", (n) => n * 7]]);\nm', "$2 {}");
    await terminal.ask("=globalThis.left = 1; undefined", /undefined\s+✓/);
    await terminal.ask('=[$_.get("secret")($1), typeof left]', '$3 [14,"undefined"]');
    await terminal.ask('=(await spawn({ prompt: "hi", text: true })).text', /\$4 echo: hi\s+✓ 1 child done.*\$0.0020/);
    await terminal.ask('=(await spawn({ prompt: "bad", text: true })).kind', "! ended with failures");
    expect(entries("codemode-console").map(({ binding }) => binding)).toEqual([1, 2, undefined, 3, 4, 5]);
    expect(world.model.parentRequests).toEqual([]);

    await terminal.ask('CALL [{"name":"codemode","args":{"code":"`sees ` + typeof $1"}}]', /sees undefined[\s\S]*done/);
    await terminal.ask("=== 3 passed ===", /3 passed ===\s+done/);
    await terminal.ask("=> fine", /=> fine\s+done/);
    expect(JSON.stringify(world.model.parentRequests.at(-1).body)).not.toContain("secret");
    await terminal.ask("/cx --send 4", "The user shares $4");
    await terminal.ask("and now", /and now\s+done/);
    expect(JSON.stringify(world.model.parentRequests.at(-1).body)).toContain("echo: hi");
  });

  test("expands a block, shows escape sequences as text, and gives a typo back", async () => {
    const { terminal } = begin();
    await terminal.ask('=Array.from({ length: 20 }, (_, n) => "row " + n).join("\\n")', "8 more lines");
    terminal.keys("C-o");
    await terminal.see("row 19");
    await terminal.ask('=log("\\x1b[2J"); "\\x1b]0;taken\\x07"', /\$2 ␛\]0;taken␇\s+␛\[2J/);
    terminal.keys("C-o");
    await terminal.ask("=1 +\nconst", /at line 2[\s\S]*─\n ?=1 \+ *\n ?const/);
    await terminal.press(["C-c"], /─\n\s*─/);
  });

  test("stays usable during a run, and Esc cancels it", async () => {
    const { world, terminal, entries } = begin();
    await terminal.ask(HANG, /working\s+● running · 1 child running.* background[\s\S]*alt\+a fleet/);
    await terminal.ask("hello", /hello\s+done/);
    await terminal.ask("=2", "waiting for an earlier run");
    terminal.keys("Escape");
    await terminal.see("✗ cancelled · 1 child unfinished");
    await terminal.gone("alt+a fleet");
    await until(() => world.model.open === 0);
    expect(checkSpans(entries("codemode-runscope"))).toBe(2);
    world.model.reset();
    await terminal.ask("/cx --resume", "text: echo: hang");
  });

  test("rebuilds its values after a killed thread, a reload and a restart", async () => {
    const { world, terminal, entries } = begin();
    await terminal.ask('=({ big: "x".repeat(300000), f() {} })', "$1 big:");
    await terminal.ask("=for (;;);", "● running");
    terminal.keys("Escape");
    await terminal.see("✗ cancelled");
    await terminal.ask("=[$1.big.length, typeof $1.f]", '$2 [300000,"undefined"]');
    await terminal.ask(HANG, "1 running");
    await terminal.ask("/reload", "Reloaded");
    await until(() => world.model.open === 0);
    await terminal.ask("=$2[0] + 1", "$3 300001");
    const again = await shared.restart(["-c"], "$3 300001");
    await again.ask("=$1.big.length + $_", "$4 600001");
    await again.ask("hello", /hello\s+done/);
    expect(entries("codemode-console").flatMap(({ binding }) => binding ?? [])).toEqual([1, 2, 3, 4]);
    expect(checkSpans(entries("codemode-runscope"))).toBe(2);
  });

  const BACK_TO_HELLO = {
    async "/fork"(terminal) {
      await terminal.ask("/fork", /Message 2 of 2/);
    },
    async "/tree"(terminal) {
      await terminal.ask("/tree", "user: hello");
      terminal.type("hello");
      await terminal.gone("user: first");
      await terminal.press(["Enter"], "No summary");
    },
  };

  test.each(Object.entries(BACK_TO_HELLO))("follows the session's branch after %s", async (_command, choose) => {
    const { terminal } = begin();
    await terminal.ask("first", /first\s+done/);
    await terminal.ask('="trunk"', "$1 trunk");
    await terminal.ask("hello", /hello\s+done/);
    await terminal.ask('="twig"', "$2 twig");
    await choose(terminal);
    terminal.keys("Enter");
    await terminal.gone("$2 twig");
    await terminal.see(/─\n ?hello/);
    terminal.keys("C-u");
    await terminal.ask("=[$_, typeof $2]", '$2 ["trunk","undefined"]');
  });

  test("keeps what is typed during a compaction from the model", async () => {
    const summary = latch();
    const { world, terminal, entries } = begin();
    world.model.child = () => summary.promise;
    await terminal.ask("first", /first\s+done/);
    await terminal.ask("second", /second\s+done/);
    await terminal.ask("/compact", "Compacting");
    await until(() => world.model.open > 0);
    await terminal.ask("third", "Steering: third");
    terminal.type('="secret" +\\');
    terminal.keys("Enter", "1", "Enter");
    terminal.type('="secret" + 2');
    terminal.keys("M-Enter");
    await terminal.ask("== fourth", "Steering: == fourth");
    summary.resolve("a summary");
    await until(() => JSON.stringify(world.model.parentRequests.at(-1).body).includes("fourth"));
    await terminal.see(/\$\d secret1/);
    await terminal.see(/\$\d secret2/);
    expect(entries("codemode-console")).toHaveLength(2);
    expect(JSON.stringify(world.model.parentRequests)).not.toContain("secret");
  });

  test("completes, saves and runs named snippets, and asks once about a project's", async () => {
    const { terminal } = begin();
    terminal.type("/cx rev");
    expect(await terminal.see("Review changes")).not.toContain("Theirs");
    terminal.keys("C-u");
    await terminal.ask("/cx review ", "Trust this project's snippets?");
    terminal.keys("Down", "Enter");
    await terminal.see(/\.pi\/snippets\/review.ts\s+\$1 project code/);
    await terminal.ask("=args.length", "$2 0");
    await terminal.ask("/cx --save count", "Saved");
    await terminal.ask("/cx count a 'b c'", "$3 2");
  });

  test("shows a model's run as it goes, and its code when expanded", async () => {
    const held = latch();
    const { world, terminal } = begin();
    world.model.child = () => held.promise;
    const code = `${"// filler\n".repeat(8)}log("under way"); await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "p", foreach: [...Array(9).keys()] }] }); "the " + "end"`;
    await terminal.ask(
      `CALL ${JSON.stringify([{ name: "codemode", args: { code, label: "nine" } }])}`,
      /codemode nine[\s\S]*under way\s+● running · 9 children: 6 running, 3 queued/,
    );
    held.resolve("fine");
    await terminal.see(/the end[\s\S]*✓ 9 children done · 990 tokens · \$0.0180/);
    terminal.keys("C-o");
    await terminal.see(/\n log\("under way"\)/);
    terminal.keys("C-o");
  });

  test("leaves = alone outside the terminal", async () => {
    const { world } = shared;
    const pi = await startPi(world, ["--no-session"]);
    await Promise.all([
      pi.turn("=1+1"),
      world.print("=1+1", "--no-session"),
      world.print("=1+1", "--no-session", "--mode", "json"),
    ]);
    expect(world.model.parentRequests.map(({ prompt }) => prompt)).toEqual(["=1+1", "=1+1", "=1+1"]);
  });
});
