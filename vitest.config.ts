import { join } from "node:path";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const SLOWEST_FIRST = ["/e2e/install.", "/e2e/fleet.", "/runner/snippet.", "/e2e/", "/soak/", "/runner/", "/"];

/** A long file that starts last leaves the other worker idle, and a fresh checkout has no timings to go by. */
class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number =>
      SLOWEST_FIRST.findIndex((part) => moduleId.includes(part));
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // Generous, since they only turn a hang into a failure.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
    sequence: { sequencer: SlowestFirst },
    unstubEnvs: true,
    env: { PI_COMPILE_CACHE: join(import.meta.dirname, "node_modules/.cache/compiled-pi") },
  },
});
