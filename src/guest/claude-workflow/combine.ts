import { messageOf } from "../../base/errors.ts";
import { print } from "../output.ts";

type PipelineStage = (previous: unknown, item: unknown, index: number) => unknown;

/** The script gets null for a throw, as it expects. The reader of the result is told all the same. */
async function settleAll(name: string, tasks: (() => unknown)[]): Promise<unknown[]> {
  const errors: unknown[] = [];
  const results = await Promise.all(
    tasks.map(async (task) => {
      try {
        return await task();
      } catch (error) {
        errors.push(error);
        return null;
      }
    }),
  );
  if (errors.length > 0) {
    const text = `${name}(): ${errors.length} of ${tasks.length} threw and became null. The first: ${messageOf(errors[0])}`;
    print({ type: "console", text });
  }
  return results;
}

export async function parallel(tasks: unknown): Promise<unknown[]> {
  if (!Array.isArray(tasks)) throw new TypeError("parallel() takes an array of functions.");
  // A promise in place of a function is at work already, so refusing it would throw away what it costs.
  return settleAll(
    "parallel",
    tasks.map((task) => (typeof task === "function" ? task : () => task)),
  );
}

/** Each item goes through the stages at its own pace. */
export async function pipeline(items: unknown, ...stages: PipelineStage[]): Promise<unknown[]> {
  if (!Array.isArray(items) || stages.some((stage) => typeof stage !== "function"))
    throw new TypeError("pipeline() takes an array of items, and then a function for each stage.");
  return settleAll(
    "pipeline",
    items.map((item, index) => async () => {
      let value: unknown = item;
      for (const stage of stages) value = await stage(value, item, index);
      return value;
    }),
  );
}
