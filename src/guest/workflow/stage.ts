import { onAbort } from "../../base/abort.ts";
import { messageOf } from "../../base/errors.ts";
import { Slots } from "../../base/slots.ts";
import type { Stage, StageOutcome, StageSuccess } from "../../snippet-api/types.ts";
import { noUsage } from "../../snippet-api/usage.ts";
import { begin, call, tell } from "../host-calls.ts";
import { jsonForm } from "../json-form.ts";
import { type Scope, treeHolders } from "../scope.ts";
import { type Item, runItem } from "./item.ts";
import { callBack, cancelled, type Flow, failure, setOwn } from "./state.ts";

/** Never rejects. */
export async function runStage(flow: Flow, stage: Stage, scope: Scope): Promise<StageOutcome> {
  const started = Date.now();
  const usage = noUsage();
  scope.usage = usage;
  let outcome: StageOutcome;
  try {
    outcome = await (stage.sharesTree ? runAlone(flow, stage, scope) : runItems(flow, stage, scope));
  } catch (error) {
    outcome = flow.signal?.aborted ? cancelled() : failure("crashed", messageOf(error));
  }
  return { ...outcome, usage, durationMs: Date.now() - started };
}

async function runAlone(flow: Flow, stage: Stage, scope: Scope): Promise<StageOutcome> {
  const ref = { workflow: flow.id, id: stage.id };
  const holding = begin("workflow", { step: "hold", stage: ref });
  const stopWatching = onAbort(flow.signal, () => tell({ type: "cancel", id: holding.id }));
  await holding.reply.finally(stopWatching);
  treeHolders.add(scope);
  const readDiff = async (point: string): Promise<void> => {
    const diff = await call<string>("treeDiff", {
      base: flow.ctx.cwd,
      cwd: stage.cwd ?? ".",
      stage: scope.stage,
      point,
    });
    setOwn(flow.ctx.treeDiffs, stage.id, diff);
  };
  try {
    const outcome = await runItems(flow, stage, scope, readDiff);
    await flow.step({ step: "drain", stage: ref });
    return await readDiff(`end ${scope.after}`).then(
      () => outcome,
      (error) => (outcome.ok ? { ...outcome, ok: false, kind: "crashed", error: messageOf(error) } : outcome),
    );
  } finally {
    // The host frees the tree when it hears that the stage has ended.
    treeHolders.delete(scope);
  }
}

async function listItems(flow: Flow, foreach: NonNullable<Stage["foreach"]>, scope: Scope): Promise<unknown[]> {
  if (!("from" in foreach)) return [...foreach];
  const { from, pick } = foreach;
  const source = flow.ctx.results[from] as StageSuccess;
  const items = pick ? await callBack(flow, scope, () => pick(source, flow.ctx)) : source.data;
  if (Array.isArray(items)) return [...items];
  throw new Error(
    pick ? "foreach.pick did not return an array." : `The data of "${from}" is not an array. Add foreach.pick.`,
  );
}

async function runItems(
  flow: Flow,
  stage: Stage,
  scope: Scope,
  readDiff?: (point: string) => Promise<void>,
): Promise<StageOutcome> {
  const { after } = scope;
  // A stage that holds the tree runs alone. If it waited for a slot, it would wait for items that wait for the tree.
  const slots = stage.sharesTree ? new Slots(1) : flow.slots;
  const run = async (item?: Item): Promise<StageOutcome> => {
    if (!(await slots.take(flow.signal))) return cancelled();
    const own: Scope = { parent: scope, after };
    const outcome = await runItem(flow, stage, own, item, readDiff);
    scope.after = Math.max(scope.after, own.after);
    slots.give();
    return outcome;
  };
  if (!stage.foreach) return run();
  const values = await listItems(flow, stage.foreach, scope);
  void flow.step({ step: "items", stage: { workflow: flow.id, id: stage.id }, count: values.length });
  return combine(await Promise.all(values.map((value, index) => run({ value, index }))));
}

function combine(items: StageOutcome[]): StageOutcome {
  const all = (flag: "replayed" | "cached"): object =>
    items.length > 0 && items.every((item) => item[flag]) ? { [flag]: true } : {};
  const whole = {
    output: jsonForm(items.map((item) => (item.ok ? item.output : null))),
    data: items.map((item) => (item.ok ? item.data : null)),
    items,
    attempts: items.reduce((sum, item) => sum + item.attempts, 0),
    usage: noUsage(),
    durationMs: 0,
    ...all("replayed"),
    ...all("cached"),
  };
  const failed = items.filter((item) => !item.ok);
  const [first] = failed;
  if (!first) return { ok: true, ...whole };
  const error = `${failed.length} of ${items.length} items failed. Item ${items.indexOf(first)}: ${first.error}`;
  return { ok: false, kind: first.kind, error, ...whole };
}
