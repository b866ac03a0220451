// Runs snippets in the real threads, against a host that is only a function.
import { afterAll } from "vitest";
import { compile } from "../../src/compile/compile.ts";
import { explainThrown } from "../../src/compile/explain-error.ts";
import { shapeSnippet } from "../../src/compile/shape.ts";
import { Thread } from "../../src/engine/thread.ts";
import { ENGINES } from "./suite.ts";

/** `host(call)` answers each call of a snippet. The result is `{ value }` or `{ error }` from each engine. */
export function bothEngines(host = () => undefined) {
  const threads = {};
  afterAll(() => {
    for (const thread of Object.values(threads)) thread.kill();
  });

  async function run(engine, code) {
    // Of the two kinds of Node thread, only the console's serves more than one run.
    if (!threads[engine]?.alive) threads[engine] = new Thread(engine === "node" ? "console" : engine);
    const thread = threads[engine];
    const compiled = await compile(shapeSnippet(code), ".");
    const done = await new Promise((resolve, reject) => {
      thread.listen({
        crash: (reason) => reject(new Error(reason)),
        async message(message) {
          if (message.type === "done") resolve(message);
          if (message.type === "call") thread.post({ type: "reply", id: message.id, value: await host(message) });
        },
      });
      const cwd = process.cwd();
      thread.post({ type: "start", program: compiled.program, cwd, directory: cwd, runId: "run", args: [] });
    });
    await thread.reset();
    if (done.error) return { error: await explainThrown(done.error, compiled, code, "snippet") };
    return { value: done.json && JSON.parse(done.json) };
  }

  return async (code) =>
    Object.fromEntries(await Promise.all(ENGINES.map(async ({ engine, on }) => [engine, await run(engine, on(code))])));
}
