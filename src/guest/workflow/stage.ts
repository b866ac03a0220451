import { onAbort } from "../../base/abort.ts";
import { messageOf } from "../../base/errors.ts";
import { setOwn } from "../../base/objects.ts";
import { Slots } from "../../base/slots.ts";
import type { StageDiffs } from "../../engine/protocol.ts";
import type { Stage, StageOutcome, StageSuccess } from "../../snippet-api/types.ts";
import { noUsage } from "../../snippet-api/usage.ts";
import { begin, call, tell } from "../host-calls.ts";
import { jsonForm } from "../json-form.ts";
import { type Scope, treeHolders } from "../scope.ts";
import { type Edits, type Item, runItem } from "./item.ts";
import { callBack, cancelled, type Flow, failure, step } from "./state.ts";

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
  const { ctx } = flow;
  const cwd = stage.cwd && /^([\\/]|\w:)/.test(stage.cwd) ? stage.cwd : `${ctx.cwd}/${stage.cwd ?? "."}`;
  const holding = begin("workflow", { step: "hold", stage: ref, cwd });
  const stopWatching = onAbort(flow.signal, () => tell({ type: "cancel", id: holding.id }));
  await holding.reply.finally(stopWatching);
  treeHolders.add(scope);
  const readDiff = async (point: string): Promise<void> => {
    const { tree, own } = await call<StageDiffs>("treeDiff", { cwd, stage: ref, point });
    setOwn(ctx.treeDiffs, stage.id, tree);
    setOwn(ctx.changes, stage.id, own);
  };
  const edits: Edits = { readDiff, lastAt: 0 };
  try {
    const outcome = await runItems(flow, stage, scope, edits);
    await step({ step: "drain", stage: ref });
    return await readDiff(`end ${edits.lastAt}`).then(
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

async function runItems(flow: Flow, stage: Stage, scope: Scope, edits?: Edits): Promise<StageOutcome> {
  // A stage that holds the tree runs alone. If it waited for a slot, it would wait for items that wait for the tree.
  const slots = stage.sharesTree ? new Slots(1) : flow.slots;
  const run = async (item?: Item): Promise<StageOutcome> => {
    if (!(await slots.take(flow.signal))) return cancelled();
    const outcome = await runItem(flow, stage, { parent: scope }, item, edits);
    slots.give();
    return outcome;
  };
  if (!stage.foreach) return run();
  const values = await listItems(flow, stage.foreach, scope);
  void step({ step: "items", stage: { workflow: flow.id, id: stage.id }, count: values.length });
  return combine(await Promise.all(values.map((value, index) => run({ value, index }))), stage.maxFailures, flow);
}

/** `maxFailures` below 1 is a share of the items. */
function combine(
  items: StageOutcome[],
  maxFailures = 0,
  { signal, limit }: Pick<Flow, "signal" | "limit">,
): StageOutcome {
  const failed = items.filter((item) => !item.ok);
  const allowed = maxFailures < 1 ? maxFailures * items.length : maxFailures;
  // Items that a cancel or a budget has stopped have not had their chance.
  const wasStopped = signal?.aborted || limit !== undefined || failed.some(({ kind }) => kind === "budget_exceeded");
  const goesOn = failed.length <= allowed && failed.length < items.length && !wasStopped;
  const passedOn = goesOn ? items.filter((item) => item.ok) : items;
  const all = (flag: "replayed" | "cached"): object =>
    items.length > 0 && items.every((item) => item[flag]) ? { [flag]: true } : {};
  const whole = {
    output: jsonForm(passedOn.map((item) => (item.ok ? item.output : null))),
    data: passedOn.map((item) => (item.ok ? item.data : null)),
    items,
    attempts: items.reduce((sum, item) => sum + item.attempts, 0),
    usage: noUsage(),
    durationMs: 0,
    ...all("replayed"),
    ...all("cached"),
  };
  const [first] = failed;
  if (!first || goesOn) return { ok: true, ...whole };
  const unstarted = failed.filter(({ attempts, kind }) => attempts === 0 && kind !== "crashed").length;
  const error = `${failed.length - unstarted} of ${items.length} items failed${unstarted > 0 ? ` and ${unstarted} never started` : ""}. Item ${items.indexOf(first)}: ${first.error}`;
  return { ok: false, kind: first.kind, error, ...whole };
}
