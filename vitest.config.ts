import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const SLOWEST_FIRST = ["/e2e/install.", "/e2e/fleet.", "/runner/snippet.", "/e2e/", "/soak/", "/runner/", "/"];

/** A long file that starts last leaves the other workers idle, and a fresh checkout has no timings to go by. */
class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number =>
      SLOWEST_FIRST.findIndex((part) => moduleId.includes(part));
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

/** The tests' processes end before V8's optimizing compilers and its parallel collector have paid for themselves. */
const SHORT_LIVED = [
  "--no-opt",
  "--no-maglev",
  "--liftoff-only",
  "--single-threaded-gc",
  "--initial-old-space-size=128",
];

const files = globSync("test/**/*.test.ts", { cwd: import.meta.dirname });
/** These replace modules, so each needs a process of its own. The others load the source once for each worker. */
const mocking = files.filter((file) =>
  /vi\.mock\(|support\/(fake-console|library)\.ts/.test(readFileSync(join(import.meta.dirname, file), "utf8")),
);

export default defineConfig({
  test: {
    projects: [
      { extends: true, test: { name: "shared", include: files, exclude: mocking, isolate: false } },
      { extends: true, test: { name: "mocking", include: mocking } },
    ],
    // Generous, since they only turn a hang into a failure.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 3,
    execArgv: SHORT_LIVED,
    sequence: { sequencer: SlowestFirst },
    unstubEnvs: true,
    env: {
      PI_COMPILE_CACHE: join(import.meta.dirname, "node_modules/.cache/compiled-pi"),
      PI_NODE_OPTIONS: SHORT_LIVED.join(" "),
    },
  },
});
