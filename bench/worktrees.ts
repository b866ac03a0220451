// Twenty builders, six at once, on a project with 30,000 dependency files. It calls src/git directly.
import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { Slots } from "../src/base/slots.ts";
import { applyPatch } from "../src/git/merge.ts";
import { openWorktree } from "../src/git/worktree.ts";
import { places } from "../src/store/paths.ts";

const BUILDERS = 20;
const AT_ONCE = 6;
const home = mkdtempSync(join(tmpdir(), "bench-worktrees-"));
const cwd = join(home, "project");
const mayRunPrograms = async () => true;

function makeFiles(folder, packages, each) {
  for (let n = 0; n < packages; n++) {
    mkdirSync(join(cwd, folder, `p${n}`), { recursive: true });
    for (let m = 0; m < each; m++) writeFileSync(join(cwd, folder, `p${n}/${m}.js`), `// ${n} ${m}\n`.repeat(300));
  }
}

async function measure(name, work) {
  const delay = monitorEventLoopDelay();
  delay.enable();
  const began = performance.now();
  const result = await work();
  const seconds = ((performance.now() - began) / 1000).toFixed(1);
  console.log(`${name}: ${seconds} s, longest pause of the event loop ${Math.round(delay.max / 1e6)} ms`);
  delay.disable();
  return result;
}

function build(round, count, dependencies) {
  const slots = new Slots(AT_ONCE);
  const builder = async (n) => {
    const options = { childId: `${round}-${n}`, cwd, mayRunPrograms, dependencies };
    const worktree = await openWorktree(places(join(home, "agent")), options);
    appendFileSync(join(worktree.root, `src/p${n}/0.js`), "// migrated\n");
    return worktree.close();
  };
  return Promise.all(Array.from({ length: count }, (_, n) => slots.run(undefined, () => builder(n))));
}

try {
  makeFiles("src", 50, 10);
  makeFiles("node_modules", 3000, 10);
  writeFileSync(join(cwd, ".gitignore"), "node_modules\n");
  const identity = ["-c", "user.name=bench", "-c", "user.email=bench@localhost"];
  for (const args of [["init"], ["add", "-A"], [...identity, "commit", "-m", "first"]])
    execFileSync("git", args, { cwd, stdio: "pipe" });
  const dependencies = { folders: ["node_modules"] };
  await measure("20 builders without dependencies", () => build("bare", BUILDERS));
  await measure("20 builders, first run", () => build("first", BUILDERS, dependencies));
  const changes = await measure("20 builders, copies reused", () => build("again", BUILDERS, dependencies));
  await measure("1 builder, copy reused", () => build("one", 1, dependencies));
  await measure("20 merges", async () => {
    for (const { patchPath } of changes) {
      const result = await applyPatch({ repository: cwd, patchPath }, { approve: async () => {}, mayRunPrograms });
      if (!result.ok) throw new Error(result.cause);
    }
  });
} finally {
  rmSync(home, { recursive: true, force: true });
}
