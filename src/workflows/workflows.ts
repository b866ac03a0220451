import { statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { readJson } from "../base/files.ts";
import { clip } from "../base/text.ts";
import type { Config } from "../config/settings.ts";
import type { StageRef, WorkflowCall, WorkflowPlan } from "../engine/protocol.ts";
import { type History, RequestScope } from "../reuse/history.ts";
import type { RunState } from "../state/run-state.ts";
import type { Snapshot } from "../store/journal.ts";
import { type Places, RUN_FILES, WORKFLOW_ID } from "../store/paths.ts";
import { isSettled, type StageRecord, type Status, type WorkflowRecord } from "../store/records.ts";
import { checkOptions, checkSpec } from "./spec.ts";
import type { Place, TreeLock } from "./tree-lock.ts";

export interface Workflow {
  record: WorkflowRecord;
  stages: Map<string, LiveStage>;
  scope: RequestScope;
  tokenBudget: number;
  /** What its children have used, with those that its gates spawned. */
  tokens: number;
}

export interface LiveStage extends Place {
  parent?: LiveStage;
  workflow: Workflow;
  record: StageRecord;
  /** Its position in the run's stages. */
  index: number;
  /** The children that have worked for it or for its gates. */
  writers: Set<string>;
  /** For a `sharesTree` stage: the tree before it. If `resumed`, that was in an earlier run. */
  base?: Snapshot;
  resumed?: boolean;
}

/** A stage and those around it, nearest first. */
export function stagesAround(stage: LiveStage | undefined): LiveStage[] {
  return stage ? [stage, ...stagesAround(stage.parent)] : [];
}

export interface WorkflowsSetup {
  state: RunState;
  config: Config;
  places: Places;
  tree: TreeLock;
  history: History;
}

/** The host's side of a run's workflows: it checks their specs, and keeps their state, budgets and locks. The guest schedules. */
export class Workflows {
  readonly #setup: WorkflowsSetup;
  readonly #all = new Map<string, Workflow>();
  #opened = 0;

  constructor(setup: WorkflowsSetup) {
    this.#setup = setup;
  }

  async step(call: WorkflowCall, signal: AbortSignal): Promise<unknown> {
    const { state, tree } = this.#setup;
    if (call.step === "open") return this.#open(call.spec, call.options, this.find(call.within));
    if (call.step === "close") return this.#close(this.#all.get(call.workflow) as Workflow);
    const stage = this.find(call.stage);
    if (!stage || isSettled(stage.record)) return undefined;
    if (call.step === "start") this.#start(stage);
    else if (call.step === "hold") await tree.hold(stage, signal);
    // Children that the gate left running end before anyone else gets the tree.
    else if (call.step === "drain") await tree.alone(stage, signal, async () => {});
    else if (call.step === "items") this.#setWaiting(stage.record, call.count);
    else if (call.step === "gate")
      state.emit({ type: "gate_result", stage: stage.record, passed: call.passed, feedback: call.feedback });
    else if (call.step === "end") this.#end(stage, call.outcome);
    return undefined;
  }

  find(ref: StageRef | undefined): LiveStage | undefined {
    return ref && this.#all.get(ref.workflow)?.stages.get(ref.id);
  }

  /** An item of the stage has got its first child, and no longer counts as waiting. */
  openItem({ record }: LiveStage): void {
    if (record.waiting) this.#setWaiting(record, record.waiting - 1);
  }

  /** Ends the workflows that the run's end has cut short. */
  async abandon(error: string): Promise<void> {
    for (const workflow of this.#all.values()) {
      if (isSettled(workflow.record)) continue;
      for (const stage of workflow.stages.values()) {
        const { status } = stage.record;
        if (status === "queued") this.#start(stage);
        if (!isSettled({ status }))
          this.#end(stage, { ok: false, kind: status === "queued" ? "skipped" : "aborted", error });
      }
      await this.#close(workflow, "aborted");
    }
  }

  async #open(spec: unknown, given: unknown, parent: LiveStage | undefined): Promise<WorkflowPlan> {
    const { state, config, places, history } = this.#setup;
    const { run } = state;
    const graph = checkSpec(spec);
    const options = checkOptions(given);
    const cwd = resolve(run.cwd, options.cwd ?? ".");
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory())
      throw new Error(`Bad workflow options: cwd ${cwd} is not a directory.`);

    const id = `codemode-${run.id}-w${++this.#opened}`;
    const runDir = join(places.workflows, id);
    const first = options.resumeFrom === undefined ? undefined : await this.#takeUp(options.resumeFrom);
    const stages = graph.stages.map(
      (stage): StageRecord => ({ workflow: id, workflowName: clip(graph.name, 200), ...stage, status: "queued" }),
    );
    const workflow: Workflow = {
      record: {
        version: 1,
        id,
        name: graph.name,
        run: run.id,
        first,
        status: "running",
        startedAt: Date.now(),
        stages,
      },
      stages: new Map(),
      scope: new RequestScope(first ?? id, history.changes.now()),
      tokenBudget: graph.tokenBudget ?? Number.POSITIVE_INFINITY,
      tokens: 0,
    };
    for (const record of stages)
      workflow.stages.set(record.id, {
        parent,
        workflow,
        record,
        writers: new Set(),
        index: run.stages.push(record) - 1,
      });
    this.#all.set(id, workflow);
    this.#changed(workflow);
    // The snippet is about to be given the folder's path.
    await state.flush();
    const concurrency = Math.min(graph.concurrency ?? config.maxConcurrency, config.maxConcurrency);
    return { id, runDir, cwd, concurrency, needs: stages.map(({ needs }) => needs) };
  }

  /** Resolves to the first workflow of the line that `runDir` is in. Only the folder's name is used, so that a snippet cannot make the host read elsewhere. */
  async #takeUp(runDir: string): Promise<string> {
    const { places, history } = this.#setup;
    const id = basename(runDir);
    const earlier =
      WORKFLOW_ID.test(id) && (readJson(join(places.workflows, id, RUN_FILES.workflow)) as WorkflowRecord | undefined);
    if (!earlier)
      throw new Error(`Bad workflow options: resumeFrom "${runDir}" is not the runDir of an earlier workflow.`);
    const { first = id } = earlier;
    await history.join(WORKFLOW_ID.exec(first)?.[1] as string);
    await history.joinVersion1Workflow(first);
    return first;
  }

  #changed({ record }: Workflow): void {
    this.#setup.state.emit({ type: "workflow_changed", workflow: record });
    this.#setup.state.update();
  }

  #setWaiting(stage: StageRecord, items: number): void {
    this.#setup.state.run.counts.queued += items - (stage.waiting ?? 0);
    stage.waiting = items || undefined;
  }

  #start({ workflow, record }: LiveStage): void {
    Object.assign(record, { status: "running", startedAt: Date.now() });
    this.#setup.state.emit({ type: "stage_start", stage: record });
    this.#changed(workflow);
  }

  #end(stage: LiveStage, outcome: Extract<WorkflowCall, { step: "end" }>["outcome"]): void {
    const { workflow, record } = stage;
    const failure = outcome.ok ? undefined : { kind: String(outcome.kind), error: clip(String(outcome.error), 1024) };
    const stopped = failure?.kind === "aborted" || failure?.kind === "skipped";
    const status: Status = !failure ? "completed" : stopped ? "aborted" : "failed";
    this.#setup.tree.release(stage);
    record.notStarted = record.waiting;
    if (!failure) record.leftOut = outcome?.items?.filter(({ ok }) => !ok).length || undefined;
    this.#setWaiting(record, 0);
    Object.assign(record, failure, { status, endedAt: Date.now() });
    this.#setup.state.emit({ type: "stage_end", workflow: workflow.record, stage: record, outcome });
    this.#changed(workflow);
  }

  async #close(workflow: Workflow, status?: Status): Promise<void> {
    const ok = workflow.record.stages.every((stage) => stage.status === "completed");
    Object.assign(workflow.record, { status: status ?? (ok ? "completed" : "failed"), endedAt: Date.now() });
    this.#changed(workflow);
    await this.#setup.state.flush();
  }
}
