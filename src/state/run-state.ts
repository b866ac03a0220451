import { messageOf } from "../base/errors.ts";
import { clip, oneLine, plural } from "../base/text.ts";
import { LIMITS } from "../config/limits.ts";
import type { Denial } from "../snippet-api/types.ts";
import { noUsage } from "../snippet-api/usage.ts";
import { SELF } from "../store/owner.ts";
import {
  type ChildRecord,
  COUNTED_AS,
  type RunRecord,
  type StageRecord,
  type WorkflowRecord,
} from "../store/records.ts";
import { Labeller } from "./label.ts";

const MAX_NOTES = 10;
const MAX_DENIALS = 20;

export type RunEvent =
  | { type: "changed" | "run_end" }
  | { type: "log"; text: string }
  | { type: "child_start" | "child_changed" | "child_end"; child: ChildRecord }
  | { type: "workflow_changed"; workflow: WorkflowRecord }
  | { type: "stage_start"; stage: StageRecord }
  | { type: "gate_result"; stage: StageRecord; passed: boolean; feedback?: string }
  | { type: "stage_end"; workflow: WorkflowRecord; stage: StageRecord; outcome: unknown };

/** It cannot steer the run: what it throws becomes a note in the result. */
export interface Listener {
  on(event: RunEvent): void;
  /** Resolves once what it has heard so far is on disk. Must not reject. */
  flush?(): Promise<void>;
}

/** What is known of a run, in memory. The records, the ledger and the views listen to it. */
export class RunState {
  readonly run: RunRecord;
  readonly children: ChildRecord[] = [];
  /** What the reader of the result should know, one note a topic. */
  readonly notes = new Map<string, string>();
  /** The first of the snippet's own calls that were denied. */
  readonly denied: Denial[] = [];
  /** The background runs whose results the snippet has been given. */
  readonly readResults = new Map<string, string>();
  readonly #listeners = new Set<Listener>();
  readonly #labeller = new Labeller();
  readonly #questions = new Map<ChildRecord | undefined, number>();

  constructor(run: RunRecord) {
    this.run = run;
  }

  /** Returns the undo. */
  listen(listener: Listener): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  emit(event: RunEvent): void {
    for (const listener of this.#listeners) {
      try {
        listener.on(event);
      } catch (error) {
        this.note("listener", `The run's records are incomplete: ${messageOf(error)}`);
      }
    }
  }

  async flush(): Promise<void> {
    for (const listener of this.#listeners) await listener.flush?.();
  }

  note(topic: string, text: string): void {
    if (!this.notes.has(topic) && this.notes.size < MAX_NOTES) this.notes.set(topic, clip(text, 500));
  }

  update(change?: Partial<RunRecord>): void {
    Object.assign(this.run, change).changedAt = Date.now();
    this.emit({ type: "changed" });
  }

  /** Keeps another run's files for as long as this one's. */
  use(runId: string): void {
    const { id, uses = [] } = this.run;
    if (runId !== id && !uses.includes(runId)) this.update({ uses: [...uses, runId] });
  }

  log(text: string): void {
    if (this.run.logs.push(clip(text, LIMITS.logBytes)) > LIMITS.logEntries) this.run.logs.shift();
    this.emit({ type: "log", text });
    this.update();
  }

  /** The result tells of these, as it does of failed children, whatever the snippet made of them. */
  failCall(error: string): void {
    const failedCalls = (this.run.failedCalls ?? 0) + 1;
    this.notes.set("classify", `${plural(failedCalls, "classify call")} failed: ${oneLine(error, 300)}`);
    this.update({ failedCalls });
  }

  deny(denial: Denial, child?: ChildRecord): void {
    if (child) child.denied ??= [];
    const listed = child?.denied ?? this.denied;
    if (listed.length < MAX_DENIALS) listed.push(denial);
    this.update({ deniedCalls: (this.run.deniedCalls ?? 0) + 1 });
  }

  /** Marks the run, and the child if it is one's, as waiting for the user. Returns what to call with the answer. */
  ask(child?: ChildRecord): () => void {
    const count = (change: number): void => {
      const open = (this.#questions.get(child) ?? 0) + change;
      if (open > 0) this.#questions.set(child, open);
      else this.#questions.delete(child);
      if (child) this.updateChild(child, { waiting: open > 0 ? "user" : undefined });
      this.update({ asking: this.#questions.size > 0 || undefined });
    };
    count(1);
    return () => count(-1);
  }

  addChild(
    prompt: string,
    agent: string | undefined,
    { stage, readyAt }: Pick<ChildRecord, "stage" | "readyAt">,
  ): ChildRecord {
    const child: ChildRecord = {
      version: 1,
      runId: `${this.run.id}-${this.children.length + 1}`,
      namespace: "codemode",
      agent: oneLine(agent ?? "subagent", 80),
      model: "",
      status: "queued",
      promptPreview: clip(prompt, 200),
      startedAt: Date.now(),
      readyAt,
      usage: noUsage(),
      ...SELF,
      ownerSession: this.run.ownerSession,
      label: oneLine(agent ?? "", 80),
      stage,
    };
    const relabelled = agent ? undefined : this.#labeller.label(stage, child, prompt);
    if (relabelled) this.updateChild(relabelled);
    this.children.push(child);
    this.run.counts.queued++;
    this.emit({ type: "child_start", child });
    this.updateChild(child);
    return child;
  }

  updateChild(child: ChildRecord, change?: Partial<ChildRecord>): void {
    this.run.counts[COUNTED_AS[child.status]]--;
    Object.assign(child, change);
    this.run.counts[COUNTED_AS[child.status]]++;
    this.emit({ type: "child_changed", child });
    this.update();
  }
}
