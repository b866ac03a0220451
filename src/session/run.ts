import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { onAbort } from "../base/abort.ts";
import { messageOf } from "../base/errors.ts";
import { sha256 } from "../base/files.ts";
import { pick } from "../base/objects.ts";
import { clipMiddle, oneLine } from "../base/text.ts";
import { type Explained, explainLine, explainThrown } from "../compile/explain-error.ts";
import { SourceError } from "../compile/parse.ts";
import { LIMITS } from "../config/limits.ts";
import { loadConfig } from "../config/load.ts";
import type { Done } from "../engine/protocol.ts";
import type { LiveRun } from "../fleet/fleet.ts";
import { saysNotOk } from "../fleet/values.ts";
import type { Host } from "../ports.ts";
import { History } from "../reuse/history.ts";
import { noUsage } from "../snippet-api/usage.ts";
import { RunState } from "../state/run-state.ts";
import { Audit } from "../store/audit.ts";
import { Journal, journalPath } from "../store/journal.ts";
import { ownRuns, SELF } from "../store/owner.ts";
import { RUN_FILES } from "../store/paths.ts";
import { countChildren } from "../store/records.ts";
import { Grant } from "../tools/grant.ts";
import { ToolCalls } from "../tools/tool-calls.ts";
import { Calls } from "./calls.ts";
import { startDeadline } from "./deadline.ts";
import { Execution } from "./execution.ts";
import { ledger } from "./listeners/ledger.ts";
import { RecordFiles } from "./listeners/record-files.ts";
import { type Prepared, prepare } from "./prepare.ts";
import { takeUpRun } from "./resume.ts";
import type { Report, RunHandle, RunRequest } from "./run-request.ts";
import type { Shared } from "./shared.ts";
import { writeStore } from "./stored-values.ts";

type Ending = { status: "failed" | "aborted"; error: Explained } | { status: "completed" | "failed"; done: Done };

function newState({ entry, label, source }: RunRequest, host: Host): RunState {
  return new RunState({
    version: 1,
    id: randomBytes(5).toString("hex"),
    entry,
    label: oneLine(label ?? source?.code ?? "", 80),
    code: "",
    ...source,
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
  });
}

/** One execution of a snippet, from the queue to its last record. */
export class Run implements RunHandle, LiveRun {
  readonly id: string;
  readonly state: RunState;
  readonly started: Promise<boolean>;
  readonly done: Promise<Report>;
  readonly #request: RunRequest;
  readonly #host: Host;
  readonly #shared: Shared;
  readonly #folder: string;
  readonly #records: RecordFiles;
  readonly #journal: Journal;
  /** Fires when the run has its ending. */
  readonly #ended = new AbortController();
  /** Fires when the run leaves the queue to others, by ending or by going to the background. */
  readonly #leftQueue = new AbortController();
  /** What to undo when the run has ended, last first. */
  readonly #cleanups: (() => unknown)[] = [];
  #ending: Ending | undefined;
  #audit: Audit | undefined;
  #prepared: Prepared | undefined;
  #calls: Calls | undefined;
  #execution: Execution | undefined;

  /** `onEnd` is called before `done` settles. */
  constructor(request: RunRequest, host: Host, shared: Shared, onEnd: () => void) {
    this.#request = request;
    this.#host = host;
    this.#shared = shared;
    this.state = newState(request, host);
    this.id = this.state.run.id;
    this.#folder = join(shared.places.runs, this.id);
    this.#records = new RecordFiles(this.state, shared.places);
    this.#journal = new Journal(journalPath(shared.places, this.id));
    this.state.listen(this.#records);
    this.state.listen(ledger(this.state, host));
    const launched = this.#waitForTurn()
      .then(() => this.#launch())
      .catch((error) => this.#refuse(error));
    this.started = launched.then(() => this.#execution !== undefined);
    this.done = launched.then(() => this.#conclude()).finally(onEnd);
  }

  on: RunHandle["on"] = (listener) => this.state.listen({ on: listener });

  cancel(reason = "Cancelled by the user."): void {
    this.#end({ status: "aborted", error: { message: reason } });
  }

  detach(): void {
    if (this.#ending) return;
    this.state.update({ background: true });
    this.#shared.background.add(this);
    this.#leftQueue.abort();
  }

  /** Holds back new children. The deadline waits too. */
  setPaused(paused: boolean): void {
    if (this.#ending) return;
    this.state.update({ paused });
    this.#shared.childSlots.setPaused(this.id, paused);
  }

  get controls(): LiveRun["controls"] {
    return this.#calls?.children;
  }

  readonly #halt = (message: string): void => this.#end({ status: "failed", error: { message } });

  /** Every way to end meets here, and the first one counts. No request starts once this has returned. */
  #end(ending: Ending): void {
    if (this.#ending) return;
    this.#ending = ending;
    const returned = ending.status === "failed" ? "The snippet failed." : "The snippet returned without awaiting it.";
    const reason = new Error(oneLine("error" in ending ? ending.error.message : returned, 300));
    this.#execution?.cancel(reason);
    this.#ended.abort(reason);
    if (this.state.run.status === "queued") this.#leftQueue.abort();
  }

  /** Resolves when it is the run's turn, or when it no longer waits for one. */
  async #waitForTurn(): Promise<void> {
    const { queue } = this.#shared;
    const { run } = this.state;
    this.#cleanups.push(
      onAbort(this.#request.signal, () => run.background || this.cancel()),
      () => this.#journal.close(),
      () => this.#host.models.close(),
    );
    ownRuns.add(this.id);
    this.state.update();
    if (await queue.take(this.#leftQueue.signal)) onAbort(this.#leftQueue.signal, () => queue.give());
  }

  #refuse(error: unknown): void {
    const line = error instanceof SourceError ? error.line : undefined;
    this.#end({ status: "failed", error: explainLine(messageOf(error), line, this.state.run.code) });
  }

  async #conclude(): Promise<Report> {
    try {
      await new Promise<void>((resolve) => onAbort(this.#ended.signal, resolve));
      const report = await this.#finish(this.#ending as Ending);
      this.state.emit({ type: "run_end" });
      this.#request.onEnd?.(report);
      return report;
    } finally {
      ownRuns.delete(this.id);
      this.#leftQueue.abort();
    }
  }

  async #launch(): Promise<void> {
    const { signal } = this.#ended;
    const { state } = this;
    const { run } = state;
    const [request, host, shared, halt] = [this.#request, this.#host, this.#shared, this.#halt];
    const { places, threads, childSlots, paces, outages, consent } = shared;
    signal.throwIfAborted();
    state.update({ status: "running", startedAt: Date.now() });
    const by = request.entry === "tool" ? "model" : "user";
    const config = loadConfig(places.config);
    const audit = new Audit(run, this.#folder, config.auditFile, (topic, text) => state.note(topic, text), halt);
    this.#audit = audit;
    const limits = { budget: shared.budgets.open(state, config, host), paces, outages };
    const grant = new Grant({ by, toolbox: host.toolbox, config, consent, revoked: signal });
    // The snippet's own file is left out, so that mending a typo in it outdates no child.
    const history = new History(places, state, this.#journal, shared.fileStates, () =>
      [host.agentDir, run.file ?? []].flat(),
    );
    const services = {
      history,
      host,
      config,
      places,
      state,
      limits,
      promptCache: shared.promptCache,
      calls: new ToolCalls(grant, state, audit, limits.budget),
    };
    if (request.resume !== undefined) await takeUpRun(request.resume, request, services);

    try {
      this.#prepared = await prepare(request, services);
      this.#cleanups.push(this.#prepared.compiled.dispose);
    } finally {
      const facts = pick(run, ["entry", "engine", "cwd", "file", "args", "resumedFrom"]);
      audit.write("run_start", { ...facts, program: run.code, programSha256: sha256(run.code) });
    }
    // Resuming reads the run's record, so it is written before anything is spent.
    state.update();
    await state.flush();
    signal.throwIfAborted();

    const { start, thread, bindings, timeoutMs } = this.#prepared;
    onAbort(signal, startDeadline(state, config, [request.timeoutMs, timeoutMs], halt));
    outages.forget();
    childSlots.open(this.id, config.maxConcurrency);
    childSlots.setPaused(this.id, run.paused === true);
    this.#cleanups.push(() => childSlots.close(this.id));
    const calls = new Calls({ services, shared, bindings, halt });
    this.#calls = calls;
    const onDone = (done: Done): void => this.#end({ status: done.error ? "failed" : "completed", done });
    this.#execution = new Execution(start, { threads, thread, calls, state, halt, onDone });
  }

  #whyNoResume(): string | undefined {
    if (this.#journal.error !== undefined) return messageOf(this.#journal.error);
    return existsSync(join(this.#folder, RUN_FILES.record)) ? undefined : "its record is missing";
  }

  async #finish(ending: Ending): Promise<Report> {
    const { state } = this;
    const { run, children } = state;
    const stopped = this.#ended.signal.reason as Error;
    await this.#execution?.close();
    await this.#calls?.workflows.abandon(stopped.message);

    const done = "done" in ending ? ending.done : undefined;
    let error = "error" in ending ? ending.error : undefined;
    try {
      if (done?.error && this.#prepared)
        error = explainThrown(done.error, this.#prepared.compiled, run.code, basename(run.file ?? "snippet"));
      else if (done) writeStore(this.#host, done.writes);
    } catch (cause) {
      error = { message: `The run could not be completed: ${messageOf(cause)}` };
    }
    const status = error && ending.status === "completed" ? "failed" : ending.status;
    const { engine, counts, usage } = run;
    this.#audit?.write("run_end", {
      engine,
      outcome: status,
      error: error && oneLine(error.message, 2048),
      counts,
      usage,
    });
    for (const cleanup of [() => this.#audit?.close(), ...this.#cleanups.reverse()]) {
      try {
        await cleanup();
      } catch (cause) {
        state.note("cleanup", `Cleaning up failed: ${messageOf(cause)}`);
      }
    }
    const bound = (text: string | undefined): string | undefined => text && clipMiddle(text, LIMITS.recordOutputBytes);
    const json = error ? undefined : done?.json;
    const settled = { status, paused: undefined, asking: undefined, endedAt: Date.now() };
    await this.#records.close({
      ...settled,
      result: bound(json),
      notOk: saysNotOk(json) || undefined,
      error: bound(error?.message),
    });
    return {
      run,
      children,
      folder: this.#folder,
      json,
      error,
      output: this.#execution?.output ?? [],
      neverStarted: !this.#execution,
      abandoned: ending.status === "completed" ? children.filter((child) => child.error === stopped.message) : [],
      stopReason: stopped.message,
      notes: [...state.notes.values()],
      denied: state.denied,
      journalError: this.#whyNoResume(),
      maxOutputTokens: this.#prepared?.maxOutputTokens,
    };
  }
}
