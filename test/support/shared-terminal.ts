import { join } from "node:path";
import { afterAll, beforeAll, beforeEach } from "vitest";
import { entriesOf } from "./rpc.ts";
import { startTerminal } from "./terminal.ts";
import { createWorld, list } from "./world.ts";

/** One Pi in tmux for a whole suite, since starting it takes longer than most tests. Each test gets a new session. */
export function sharedTerminal(host, prepare = () => {}) {
  let isFresh = true;
  const shared = {
    /** The entries of the newest session. */
    entries(type) {
      const sessions = join(shared.world.agentDir, "sessions");
      const folder = join(sessions, list(sessions)[0]);
      return entriesOf(join(folder, list(folder).sort().at(-1)), type);
    },
    async restart(args, ready) {
      await shared.terminal.quit();
      shared.terminal = await startTerminal(shared.world, args, { ready });
      return shared.terminal;
    },
  };
  beforeAll(async () => {
    shared.world = await createWorld(host);
    prepare(shared.world);
    shared.terminal = await startTerminal(shared.world);
  });
  beforeEach(async () => {
    // Pi 0.73 drops what is typed until the old session's turn has ended.
    await shared.terminal.gone("Working");
    if (!isFresh) await shared.terminal.ask("/new", /New session started\s+─/);
    isFresh = false;
    shared.world.model.reset();
    shared.world.config({});
  });
  afterAll(() => shared.world.close());
  return shared;
}
