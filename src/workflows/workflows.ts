import { statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { readJson } from "../base/files.ts";
import { clip } from "../base/text.ts";
import type { Placement } from "../children/children.ts";
import type { Config } from "../config/settings.ts";
import type { SpawnCall, WorkflowCall, WorkflowPlan } from "../engine/protocol.ts";
import type { StageOutcome } from "../snippet-api/types.ts";
import { Journal } from "../store/journal.ts";
import { RUN_FILES, WORKFLOW_ID } from "../store/paths.ts";
import type { Recorder, SpanEvent } from "../store/recorder.ts";
import { isSettled, type StageRecord, type Status } from "../store/records.ts";
import { checkOptions, checkSpec } from "./spec.ts";

/** A workflow's `status.json`. */
export interface WorkflowStatus {
  version: 1;
  id: string;
  name: string;
  run: string;
  status: Status;
  startedAt: number;
  endedAt?: number;
  stages: StageRecord[];
}

interface Workflow {
  status: WorkflowStatus;
  folder: string;
  journal: Journal;
  /** By stage id, its index in the run's stages. */
  indexes: Map<string, number>;
}

interface WorkflowsSetup {
  recorder: Recorder;
  config: Config;
  onJournalError(error: unknown): void;
}

/** The host's side of a run's workflows: it checks their specs and keeps their folders and spans. The guest schedules. */
export class Workflows {
  readonly #setup: WorkflowsSetup;
  readonly #all = new Map<string, Workflow>();
  #opened = 0;

  constructor(setup: WorkflowsSetup) {
    this.#setup = setup;
  }

  async step(call: WorkflowCall): Promise<unknown> {
    if (call.step === "open") return this.#open(call.spec, call.options);
    if (call.step === "close") return this.#close(this.#find(call.workflow));
    const workflow = this.#find(call.stage.workflow);
    const stage = this.#setup.recorder.run.stages[workflow.indexes.get(call.stage.id) ?? -1];
    if (!stage || isSettled(stage)) return undefined;
    if (call.step === "start") this.#start(workflow, stage);
    else if (call.step === "items") this.#wait(stage, Number(call.count));
    else if (call.step === "gate")
      this.#span(stage, { kind: "gate_result", passed: call.passed === true, feedback: call.feedback });
    else this.#end(workflow, stage, call.outcome as StageOutcome);
    return undefined;
  }

  /** Takes a child into its stage. */
  place({ stage: ref, opensItem }: Pick<SpawnCall, "stage" | "opensItem">): Placement | undefined {
    const workflow = ref && this.#all.get(ref.workflow);
    const stage = ref && workflow?.indexes.get(ref.id);
    if (!ref || !workflow || stage === undefined) return undefined;
    const record = this.#setup.recorder.run.stages[stage];
    if (opensItem && record?.waiting) this.#wait(record, record.waiting - 1);
    const readyAt = opensItem ? record?.startedAt : undefined;
    return { stage, workflow: ref.workflow, stageId: ref.id, readyAt, journal: workflow.journal };
  }

  /** Closes the spans and folders of workflows that the run's end has cut short. */
  async abandon(error: string): Promise<void> {
    for (const workflow of this.#all.values()) {
      if (isSettled(workflow.status)) continue;
      for (const stage of workflow.status.stages.filter((each) => !isSettled(each))) {
        const kind = stage.status === "queued" ? "skipped" : "aborted";
        if (stage.status === "queued") this.#start(workflow, stage);
        this.#end(workflow, stage, { ok: false, kind, error });
      }
      await this.#close(workflow, "aborted");
    }
  }

  #find(id: string): Workflow {
    const workflow = this.#all.get(id);
    if (!workflow) throw new Error(`There is no workflow ${id}.`);
    return workflow;
  }

  async #open(spec: unknown, given: unknown): Promise<WorkflowPlan> {
    const { recorder, config, onJournalError } = this.#setup;
    const { run, places } = recorder;
    const graph = checkSpec(spec);
    const options = checkOptions(given);
    const cwd = resolve(run.cwd, options.cwd ?? ".");
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory())
      throw new Error(`Bad workflow options: cwd ${cwd} is not a directory.`);

    const id = `codemode-${run.id}-w${++this.#opened}`;
    const folder = join(places.workflows, id);
    const journal = new Journal(join(folder, RUN_FILES.journal), onJournalError);
    if (options.resumeFrom !== undefined) await journal.inherit(this.#earlierJournal(options.resumeFrom));
    const stages = graph.stages.map(
      (stage): StageRecord => ({ workflow: id, workflowName: clip(graph.name, 200), ...stage, status: "queued" }),
    );
    const indexes = new Map(stages.map((stage) => [stage.id, run.stages.push(stage) - 1]));
    const status: WorkflowStatus = {
      version: 1,
      id,
      name: graph.name,
      run: run.id,
      status: "running",
      startedAt: Date.now(),
      stages,
    };
    this.#all.set(id, { status, folder, journal, indexes });
    await recorder.writer.saveNow(join(folder, RUN_FILES.workflow), status);
    const concurrency = Math.min(graph.concurrency ?? config.maxConcurrency, config.maxConcurrency);
    return { id, runDir: folder, cwd, concurrency, needs: stages.map(({ needs }) => needs) };
  }

  /** Only the folder's name is used, so a snippet cannot make the host read anywhere else. */
  #earlierJournal(runDir: string): string {
    const folder = join(this.#setup.recorder.places.workflows, basename(runDir));
    if (WORKFLOW_ID.test(basename(runDir)) && readJson(join(folder, RUN_FILES.workflow)))
      return join(folder, RUN_FILES.journal);
    throw new Error(`Bad workflow options: resumeFrom "${runDir}" is not the runDir of an earlier workflow.`);
  }

  #span(stage: StageRecord, event: SpanEvent): void {
    this.#setup.recorder.span({ runId: stage.workflow, spanId: stage.id, parentSpanId: stage.needs[0] ?? null }, event);
  }

  #changed({ folder, status }: Workflow): void {
    this.#setup.recorder.writer.save(join(folder, RUN_FILES.workflow), status);
    this.#setup.recorder.update();
  }

  #wait(stage: StageRecord, items: number): void {
    this.#setup.recorder.run.counts.queued += items - (stage.waiting ?? 0);
    stage.waiting = items || undefined;
  }

  #start(workflow: Workflow, stage: StageRecord): void {
    Object.assign(stage, { status: "running", startedAt: Date.now() });
    this.#span(stage, { kind: "stage_start" });
    this.#changed(workflow);
  }

  #end(workflow: Workflow, stage: StageRecord, outcome: { ok: boolean; kind?: string; error?: string }): void {
    const failure = outcome.ok ? undefined : { kind: String(outcome.kind), error: clip(String(outcome.error), 1024) };
    const status: Status = !failure
      ? "completed"
      : failure.kind === "aborted" || failure.kind === "skipped"
        ? "aborted"
        : "failed";
    this.#wait(stage, 0);
    Object.assign(stage, failure, { status, endedAt: Date.now() });
    this.#span(stage, { kind: "stage_end", ok: !failure, failureKind: failure?.kind, error: failure?.error });
    // An id can be any string, so the number makes the name unique and the rest is only a hint.
    const number =
      (workflow.indexes.get(stage.id) ?? 0) - (workflow.indexes.get(workflow.status.stages[0]?.id ?? "") ?? 0) + 1;
    const file = `${number}-${stage.id.slice(0, 40).replace(/[^\w-]/g, "_")}.json`;
    this.#setup.recorder.writer.save(join(workflow.folder, file), { version: 1, id: stage.id, outcome });
    this.#changed(workflow);
  }

  async #close(workflow: Workflow, status?: Status): Promise<void> {
    const ok = workflow.status.stages.every((stage) => stage.status === "completed");
    Object.assign(workflow.status, { status: status ?? (ok ? "completed" : "failed"), endedAt: Date.now() });
    workflow.journal.close();
    this.#changed(workflow);
    await this.#setup.recorder.writer.flush();
  }
}
