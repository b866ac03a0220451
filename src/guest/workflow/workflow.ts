import { messageOf } from "../../base/errors.ts";
import { isObject, setOwn } from "../../base/objects.ts";
import { Slots } from "../../base/slots.ts";
import type { WorkflowPlan } from "../../engine/protocol.ts";
import type { Stage, StageOutcome, WorkflowOptions, WorkflowResult, WorkflowSpec } from "../../snippet-api/types.ts";
import { noUsage } from "../../snippet-api/usage.ts";
import { jsonForm } from "../json-form.ts";
import { isSignal, plainFields } from "../plain-options.ts";
import { currentScope, type Scope, stageOf } from "../scope.ts";
import { runStage } from "./stage.ts";
import { type Flow, failure, notify, step } from "./state.ts";

/** What the host needs to judge a spec: its shape, without items, schemas or signals. */
function outline(spec: WorkflowSpec): unknown {
  if (!isObject(spec) || !Array.isArray(spec.stages)) return spec;
  const stages = spec.stages.map((stage) => {
    if (!isObject(stage)) return stage;
    const { foreach } = stage;
    return plainFields({
      ...stage,
      foreach: Array.isArray(foreach) ? [] : isObject(foreach) ? plainFields(foreach) : foreach,
      from: (stage.from as { runId?: string } | undefined)?.runId ?? stage.from,
      outputSchema: stage.outputSchema && {},
      signal: isSignal(stage.signal) ? undefined : stage.signal,
    });
  });
  return plainFields({ ...spec, stages });
}

export async function runWorkflow(spec: WorkflowSpec, options?: WorkflowOptions): Promise<WorkflowResult> {
  const outer = currentScope();
  const signal = isSignal(options?.signal) ? options.signal : undefined;
  let plan: WorkflowPlan;
  let stages: Stage[];
  try {
    const given = plainFields({ ...options, signal: signal ? undefined : options?.signal });
    const shape = outline(spec);
    stages = Array.isArray(spec?.stages) ? spec.stages.map((stage) => ({ ...stage })) : [];
    plan = await step({ step: "open", spec: shape, options: given, within: stageOf(outer) });
  } catch (error) {
    return { ok: false, error: messageOf(error), outcomes: {}, usage: noUsage(), runDir: "" };
  }

  const usage = noUsage();
  const flow: Flow = {
    id: plan.id,
    usage,
    signal,
    slots: new Slots(plan.concurrency),
    ctx: { results: {}, treeDiffs: {}, changes: {}, cwd: plan.cwd, runDir: plan.runDir },
    onProgress: options?.onProgress,
  };
  const base: Scope = { parent: outer, usage, signal };
  const ends = new Map<string, Promise<End>>();
  for (const [index, stage] of stages.entries()) {
    // The lookup waits a tick, so that a stage may need one that is listed after it.
    const needs = Promise.resolve().then(() =>
      Promise.all((plan.needs[index] ?? []).flatMap((id) => ends.get(id) ?? [])),
    );
    ends.set(
      stage.id,
      needs.then((ended) => track(flow, base, stage, ended)),
    );
  }
  const ended = await Promise.all(ends.values());
  await step({ step: "close", workflow: plan.id });
  const outcomes = Object.fromEntries(ended.map(({ id, outcome }) => [id, outcome]));
  return { ok: ended.every(({ outcome }) => outcome.ok), outcomes, usage, runDir: plan.runDir };
}

interface End {
  id: string;
  outcome: StageOutcome;
}

/** Runs or skips a stage between its two ledger entries. */
async function track(flow: Flow, base: Scope, stage: Stage, needs: End[]): Promise<End> {
  const { id } = stage;
  const ref = { workflow: flow.id, id };
  const scope: Scope = { parent: base, stage: ref };
  const failed = needs.find((need) => !need.outcome.ok);
  void step({ step: "start", stage: ref });
  notify(flow, { kind: "stage_start", stage: id });
  const outcome = failed
    ? failure(
        "skipped",
        `It needs "${failed.id}", which did not succeed.${failed.outcome.items ? " Give that stage maxFailures to go on with the items that did." : ""}`,
      )
    : await runStage(flow, stage, scope);
  setOwn(flow.ctx.results, id, outcome);
  void step({ step: "end", stage: ref, outcome: JSON.parse(jsonForm(outcome)) });
  notify(flow, { kind: "stage_end", stage: id, outcome });
  return { id, outcome };
}
