import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { onAbort, unlessAborted } from "../base/abort.ts";
import { Countdown } from "../base/countdown.ts";
import { messageOf } from "../base/errors.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import { sha256 } from "../base/files.ts";
import type { Slots } from "../base/slots.ts";
import { clipMiddle, formatDuration, oneLine } from "../base/text.ts";
import type { Compiled } from "../compile/compiled.ts";
import type { Explained } from "../compile/explain-error.ts";
import { LIMITS } from "../config/limits.ts";
import { loadConfig } from "../config/load.ts";
import type { Config } from "../config/settings.ts";
import type { Done, Start } from "../engine/protocol.ts";
import type { Lane, Threads } from "../engine/thread-pool.ts";
import type { Fleet, LiveRun } from "../fleet/fleet.ts";
import type { Host } from "../ports.ts";
import { noUsage } from "../snippet-api/usage.ts";
import { Audit } from "../store/audit.ts";
import { Journal } from "../store/journal.ts";
import { ownRuns, SELF } from "../store/owner.ts";
import { type Places, RUN_FILES } from "../store/paths.ts";
import { Recorder } from "../store/recorder.ts";
import { type ChildRecord, countChildren, type RunRecord } from "../store/records.ts";
import { Calls } from "./calls.ts";
import { type Bindings, pinBindings } from "./console-values.ts";
import { Execution } from "./execution.ts";
import { inherit } from "./resume.ts";
import type { Report, RunRequest } from "./run-request.ts";
import { writeStore } from "./stored-values.ts";

const PROGRESS_MS = 100;

/** What the runs of one session share. */
export interface Shared {
  places: Places;
  queue: Slots;
  threads: Threads;
  openFleet(): Promise<Fleet>;
  /** Must not throw. */
  onProgress(): void;
}

type Ending = { status: "failed" | "aborted"; error: Explained } | { status: "completed" | "failed"; done: Done };

/** One execution of a snippet, from the queue to its last record. */
export class Run implements LiveRun {
  readonly record: RunRecord;
  readonly children: ChildRecord[];
  readonly report: Promise<Report>;
  readonly #request: RunRequest;
  readonly #host: Host;
  readonly #shared: Shared;
  readonly #recorder: Recorder;
  readonly #journal: Journal;
  /** Fires when the run has its ending. */
  readonly #ended = new AbortController();
  #ending: Ending | undefined;
  #journalError: string | undefined;
  #maxOutputTokens: number | undefined;
  #progress: NodeJS.Timeout | undefined;
  #deadline: Countdown | undefined;
  #audit: Audit | undefined;
  #calls: Calls | undefined;
  #compiled: Compiled | undefined;
  #execution: Execution | undefined;

  constructor(request: RunRequest, host: Host, shared: Shared) {
    this.#request = request;
    this.#host = host;
    this.#shared = shared;
    this.record = {
      version: 1,
      id: randomBytes(5).toString("hex"),
      entry: request.entry,
      label: oneLine(request.label ?? request.source?.code ?? "", 80),
      code: "",
      ...request.source,
      status: "queued",
      cwd: host.cwd,
      sessionId: host.sessionId,
      ownerSession: host.sessionFile,
      ...SELF,
      queuedAt: Date.now(),
      counts: countChildren([]),
      usage: noUsage(),
      stages: [],
      logs: [],
    };
    this.#recorder = new Recorder(this.record, shared.places, host.append, () => this.#changed());
    this.children = this.#recorder.children;
    this.#journal = new Journal(join(this.#recorder.folder, RUN_FILES.journal), this.#onJournalError);
    this.report = this.#live();
  }

  cancel(reason = "Cancelled by the user."): void {
    this.#end({ status: "aborted", error: { message: reason } });
  }

  /** Holds back new children. The deadline waits too. */
  setPaused(paused: boolean): void {
    if (this.#ending) return;
    this.#recorder.update({ paused });
    this.#calls?.children?.setPaused(paused);
    if (paused) this.#deadline?.stop();
    else this.#deadline?.start();
  }

  get controls(): LiveRun["controls"] {
    return this.#calls?.children;
  }

  readonly #halt = (message: string): void => this.#end({ status: "failed", error: { message } });

  readonly #onJournalError = (error: unknown): void => {
    this.#journalError ??= messageOf(error);
  };

  /** Every way to end meets here, and the first one counts. No request starts once this has returned. */
  #end(ending: Ending): void {
    if (this.#ending) return;
    this.#ending = ending;
    this.#deadline?.stop();
    const cause =
      "error" in ending
        ? ending.error.message
        : ending.status === "failed"
          ? "The snippet failed."
          : "The snippet returned without awaiting it.";
    const reason = new Error(oneLine(cause, 300));
    this.#execution?.cancel(reason);
    this.#ended.abort(reason);
  }

  #changed(): void {
    this.#progress ??= setTimeout(() => {
      this.#progress = undefined;
      this.#request.onProgress?.(this.record);
      this.#shared.onProgress();
    }, PROGRESS_MS);
  }

  async #live(): Promise<Report> {
    const { queue } = this.#shared;
    const { signal } = this.#ended;
    const stopWatching = onAbort(this.#request.signal, () => this.cancel());
    ownRuns.add(this.record.id);
    this.#recorder.update();
    const admitted = await queue.take(signal);
    try {
      if (admitted) await this.#launch().catch((error) => this.#failToStart(error));
      await new Promise<void>((resolve) => onAbort(signal, resolve));
      const report = await this.#finish(this.#ending as Ending);
      this.#request.onEnd?.(report);
      return report;
    } finally {
      ownRuns.delete(this.record.id);
      stopWatching();
      clearTimeout(this.#progress);
      if (admitted) queue.give();
    }
  }

  async #launch(): Promise<void> {
    const { signal } = this.#ended;
    const { entry, resume, bindings: readBindings } = this.#request;
    const { places, threads, openFleet } = this.#shared;
    const { record } = this;
    const host = this.#host;
    const recorder = this.#recorder;
    const byModel = entry === "tool";
    signal.throwIfAborted();
    recorder.update({ status: "running", startedAt: Date.now() });
    // The thread starts up while the compiler loads.
    threads.get(byModel ? "sandbox" : "console");
    await yieldToEventLoop();
    const prepare = await import("./prepare.ts");
    await yieldToEventLoop();
    const config = await loadConfig(places.config);
    await yieldToEventLoop();
    const audit = new Audit(recorder, config.auditFile, this.#halt);
    this.#audit = audit;
    if (resume !== undefined) await inherit(resume, this.#request, recorder, this.#journal);

    let lane: Lane | undefined;
    let bindings: Bindings | undefined;
    const directory = prepare.directoryOf(record, host.cwd);
    try {
      const { shape, timeoutMs, maxOutputTokens } = prepare.readSnippet(record);
      this.#maxOutputTokens = maxOutputTokens;
      bindings = readBindings && pinBindings(record, readBindings(), shape.free.keys());
      this.#startDeadline(config, timeoutMs);
      lane = byModel
        ? await unlessAborted(prepare.engineForModel(shape, record.code, host, config, signal), signal)
        : "console";
      await yieldToEventLoop();
      record.engine = lane === "sandbox" ? "sandbox" : "node";
      this.#compiled = await prepare.compile(shape, directory);
    } finally {
      const { code, file, args, engine, resumedFrom } = record;
      audit.write("run_start", {
        entry,
        engine,
        cwd: host.cwd,
        file,
        args,
        resumedFrom,
        program: code,
        programSha256: sha256(code),
      });
    }
    await recorder.saveNow();
    signal.throwIfAborted();

    const halt = this.#halt;
    const calls = new Calls({
      host,
      config,
      recorder,
      audit,
      journal: this.#journal,
      byModel,
      bindings,
      openFleet,
      halt,
      onJournalError: this.#onJournalError,
    });
    this.#calls = calls;
    const start: Start = {
      type: "start",
      program: this.#compiled.program,
      cwd: host.cwd,
      directory,
      runId: record.id,
      args: record.args ?? [],
      bindings: bindings?.names,
    };
    this.#execution = new Execution(start, {
      threads,
      lane,
      calls,
      halt,
      note: (topic, text) => recorder.note(topic, text),
      onLog: (text) => {
        recorder.log(text);
        this.#request.onLog?.(text);
      },
      onDone: (done) => {
        if (done.json !== undefined) JSON.parse(done.json);
        this.#end({ status: done.error ? "failed" : "completed", done });
      },
    });
  }

  /** Only the model has a default deadline, and a cap on it: a person is watching their own run. */
  #startDeadline(config: Config, fromSource: number | undefined): void {
    const asked = [this.#request.timeoutMs, fromSource].filter((ms) => ms !== undefined);
    const byModel = this.record.entry === "tool";
    if (byModel && asked.length === 0) asked.push(LIMITS.runTimeoutMs);
    const ms = Math.min(...asked, byModel ? config.maxTimeoutMs : Number.POSITIVE_INFINITY);
    const capped = ms < Math.min(...asked) ? ", the user's maxTimeoutMs" : "";
    this.#deadline = new Countdown(ms, () => this.#halt(`The run timed out after ${formatDuration(ms)}${capped}.`));
    if (!this.record.paused && !this.#ending) this.#deadline.start();
  }

  async #failToStart(error: unknown): Promise<void> {
    const { SourceError, explainLine } = await import("./prepare.ts");
    this.#end({
      status: "failed",
      error: explainLine(messageOf(error), error instanceof SourceError ? error.line : undefined, this.record.code),
    });
  }

  async #finish(ending: Ending): Promise<Report> {
    const { record, children } = this;
    const recorder = this.#recorder;
    const stopped = this.#ended.signal.reason as Error;
    await this.#execution?.close();
    await this.#calls?.workflows?.abandon(stopped.message);

    const done = "done" in ending ? ending.done : undefined;
    let error = "error" in ending ? ending.error : undefined;
    try {
      if (done?.error && this.#compiled) {
        const { explainThrown } = await import("./prepare.ts");
        error = await explainThrown(done.error, this.#compiled, record.code, basename(record.file ?? "snippet"));
      } else if (done) writeStore(this.#host, done.writes);
    } catch (cause) {
      error = { message: `The run could not be completed: ${messageOf(cause)}` };
    }
    const status = error && ending.status === "completed" ? "failed" : ending.status;
    this.#audit?.write("run_end", {
      engine: record.engine,
      outcome: status,
      error: error && oneLine(error.message, 2048),
      counts: record.counts,
      usage: record.usage,
    });
    const tidy = [
      () => this.#audit?.close(),
      () => this.#journal.close(),
      () => this.#host.close(),
      () => this.#compiled?.dispose(),
    ];
    for (const result of await Promise.allSettled(tidy.map(async (step) => step()))) {
      if (result.status === "rejected") recorder.note("cleanup", `Cleaning up failed: ${messageOf(result.reason)}`);
    }
    const bound = (text: string | undefined): string | undefined => text && clipMiddle(text, LIMITS.recordOutputBytes);
    const json = error ? undefined : done?.json;
    await recorder.close({
      status,
      paused: undefined,
      endedAt: Date.now(),
      result: bound(json),
      error: bound(error?.message),
    });
    return {
      run: record,
      children,
      folder: recorder.folder,
      json,
      error,
      output: this.#execution?.output ?? [],
      neverStarted: !this.#execution,
      abandoned: ending.status === "completed" ? children.filter((child) => child.error === stopped.message) : [],
      notes: [...recorder.notes.values()],
      journalError:
        this.#journalError ??
        (existsSync(join(recorder.folder, RUN_FILES.record)) ? undefined : "its record is missing"),
      maxOutputTokens: this.#maxOutputTokens,
    };
  }
}
