import { textOf } from "../../src/ports.ts";
import { resultForModel } from "../../src/session/report/for-model.ts";
import { until } from "./world.ts";

/** Runs code on the fake host, and lets it time out only once `ready()` holds, however slow the machine is. */
export async function timeOutWhen(pi, code, ready) {
  const run = pi.start(code, { timeoutMs: 50 });
  // A run's clock stands still while it has a question for the user.
  const answered = run.state.ask();
  await until(ready);
  answered();
  const report = await run.done;
  return { text: textOf(resultForModel(report).content), isError: report.error !== undefined };
}
