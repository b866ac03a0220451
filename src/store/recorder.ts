import { join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { LineFile } from "../base/files.ts";
import { clip, clipMiddle, oneLine, plural } from "../base/text.ts";
import { Labeller } from "../children/label.ts";
import { LIMITS } from "../config/limits.ts";
import { noUsage } from "../snippet-api/usage.ts";
import { LazyWriter } from "./delayed-writer.ts";
import { SELF } from "./owner.ts";
import { type Places, RUN_FILES } from "./paths.ts";
import { type ChildRecord, COUNTED_AS, type RunRecord, type TranscriptEvent } from "./records.ts";

const LEDGER_ENTRY = "codemode-runscope";

export interface Span {
  runId: string;
  spanId: string;
  parentSpanId: string | null;
}

export type SpanEvent =
  | { kind: "spawn_start" | "stage_start" }
  | { kind: "gate_result"; passed: boolean; feedback?: string }
  | { kind: "spawn_end" | "stage_end"; ok: boolean; failureKind?: string; error?: string };

/** Keeps a run's records, transcripts and ledger. Nothing here throws: what cannot be written becomes a note. */
export class Recorder {
  readonly run: RunRecord;
  readonly children: ChildRecord[] = [];
  readonly places: Places;
  readonly folder: string;
  readonly writer: LazyWriter;
  /** What the reader of the result should know, one note a topic. */
  readonly notes = new Map<string, string>();
  readonly #append: (type: string, data: unknown) => void;
  readonly #changed: () => void;
  readonly #transcripts: LineFile;
  readonly #labeller = new Labeller<ChildRecord>();
  readonly #recordPath: string;

  constructor(run: RunRecord, places: Places, append: (type: string, data: unknown) => void, changed: () => void) {
    this.run = run;
    this.places = places;
    this.folder = join(places.runs, run.id);
    this.#recordPath = join(this.folder, RUN_FILES.record);
    this.#append = append;
    this.#changed = changed;
    this.#transcripts = new LineFile(join(this.folder, RUN_FILES.transcripts));
    this.writer = new LazyWriter((error) =>
      this.note("records", `Some records could not be saved: ${messageOf(error)}`),
    );
  }

  note(topic: string, text: string): void {
    if (!this.notes.has(topic) && this.notes.size < 10) this.notes.set(topic, clip(text, 500));
  }

  /** The result tells of these, as it does of failed children, whatever the snippet made of them. */
  failCall(error: string): void {
    const failedCalls = (this.run.failedCalls ?? 0) + 1;
    this.notes.set("classify", `${plural(failedCalls, "classify call")} failed: ${oneLine(error, 300)}`);
    this.update({ failedCalls });
  }

  update(change?: Partial<RunRecord>): void {
    Object.assign(this.run, change).changedAt = Date.now();
    this.writer.save(this.#recordPath, this.run);
    this.#changed();
  }

  /** Resuming reads this record, so it is written before anything is spent. */
  saveNow(): Promise<void> {
    return this.writer.saveNow(this.#recordPath, this.run);
  }

  log(text: string): void {
    if (this.run.logs.push(clip(text, LIMITS.logBytes)) > LIMITS.logEntries) this.run.logs.shift();
    this.update();
  }

  addChild(
    prompt: string,
    agent: string | undefined,
    { stage, readyAt }: Pick<ChildRecord, "stage" | "readyAt"> = {},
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
    this.updateChild(child);
    this.transcribe(child, { type: "prompt", text: prompt });
    return child;
  }

  updateChild(child: ChildRecord, change?: Partial<ChildRecord>): void {
    this.run.counts[COUNTED_AS[child.status]]--;
    Object.assign(child, change);
    this.run.counts[COUNTED_AS[child.status]]++;
    this.writer.save(join(this.places.children, `${child.runId}.json`), child, child.status === "queued");
    this.update();
  }

  transcribe(child: ChildRecord, event: TranscriptEvent): void {
    try {
      const text = clipMiddle(event.text, LIMITS.recordOutputBytes);
      this.#transcripts.append({ version: 1, child: child.runId, ts: Date.now(), ...event, text });
    } catch (error) {
      this.note("records", `Some transcripts could not be saved: ${messageOf(error)}`);
    }
  }

  span(span: Span, event: SpanEvent): void {
    const bounded = Object.entries(event).flatMap(([key, value]) =>
      value === undefined ? [] : [[key, typeof value === "string" ? clip(value, LIMITS.logBytes) : value]],
    );
    try {
      this.#append(LEDGER_ENTRY, { version: 1, ...span, ...Object.fromEntries(bounded), ts: Date.now() });
    } catch (error) {
      this.note("ledger", `The session's ledger is incomplete: ${messageOf(error)}`);
    }
  }

  /** The run's own record goes last: a settled run has settled children. */
  async close(end: Partial<RunRecord>): Promise<void> {
    this.#transcripts.close();
    this.writer.forget(this.#recordPath);
    await this.writer.flush();
    Object.assign(this.run, end);
    await this.saveNow();
  }
}
