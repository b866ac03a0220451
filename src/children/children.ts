import type { Ending, Success } from "../agent/loop.ts";
import { failureOf } from "../agent/retry.ts";
import { onAbort } from "../base/abort.ts";
import { messageOf } from "../base/errors.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import { Slots } from "../base/slots.ts";
import { clip } from "../base/text.ts";
import { LIMITS } from "../config/limits.ts";
import type { Config } from "../config/settings.ts";
import type { SpawnCall, SpawnReply } from "../engine/protocol.ts";
import type { Host } from "../ports.ts";
import type { SpawnResult, SpawnSuccess } from "../snippet-api/types.ts";
import type { Claim, Finished, Journal } from "../store/journal.ts";
import type { Span } from "../store/recorder.ts";
import type { ChildRecord } from "../store/records.ts";
import { cachePath, writeCache } from "./cache.ts";
import { fromCache, fromModel, replay } from "./fulfil.ts";
import { type Plan, Planner } from "./plan.ts";
import type { Child, Services } from "./work.ts";

const PROCESS_CEILING = 8;
/** Shared by every session of the process. */
const processSlots = new Slots(PROCESS_CEILING);

export interface ChildrenSetup extends Services {
  host: Host;
  config: Config;
  byModel: boolean;
  journal: Journal;
}

/** Where a child belongs, if in a workflow. */
export interface Placement {
  /** An index into the run's stages. */
  stage: number;
  workflow: string;
  stageId: string;
  readyAt?: number;
  journal: Journal;
}

/** A run's children: their queue, their journal, and the controls that the fleet view has over them. */
export class Children {
  readonly #setup: ChildrenSetup;
  readonly #planner: Planner;
  readonly #slots: Slots;
  readonly #active = new Map<string, Child>();
  /** Worktree children's patches, by their replies' `origin`. */
  readonly #patches = new Map<string | undefined, string>();

  constructor(setup: ChildrenSetup) {
    this.#setup = setup;
    this.#planner = new Planner(setup);
    this.#slots = new Slots(setup.recorder.run.paused ? 0 : setup.config.maxConcurrency);
    processSlots.resize(Math.max(PROCESS_CEILING, setup.config.maxConcurrency));
  }

  setPaused(paused: boolean): void {
    this.#slots.resize(paused ? 0 : this.#setup.config.maxConcurrency);
  }

  cancel(id: string): void {
    this.#active.get(id)?.controller.abort(new Error("The user cancelled this child."));
  }

  /** False if the child is not at work. */
  steer(id: string, text: string): boolean {
    const child = this.#active.get(id);
    if (!child?.conversation?.steer(text)) return false;
    child.steered = true;
    this.#setup.recorder.transcribe(child.record, { type: "steer", text });
    return true;
  }

  streaming(id: string): string | undefined {
    return this.#active.get(id)?.streaming;
  }

  /** Never rejects. */
  async spawn(
    call: SpawnCall,
    controller: AbortController,
    placement?: Placement,
    refine?: Child["refine"],
  ): Promise<SpawnReply> {
    const { recorder, journal } = this.#setup;
    await yieldToEventLoop();
    const { prompt, agent } = (call.options ?? {}) as Record<string, unknown>;
    const record = recorder.addChild(
      typeof prompt === "string" ? prompt : "",
      typeof agent === "string" ? agent : undefined,
      placement,
    );
    const child: Child = { record, controller, refine, call, looks: [] };
    const span: Span = {
      runId: placement?.workflow ?? record.runId,
      spanId: record.runId,
      parentSpanId: placement?.stageId ?? null,
    };
    this.#active.set(record.runId, child);
    recorder.span(span, { kind: "spawn_start" });

    let claims: Claim[] = [];
    let reply: SpawnReply;
    try {
      controller.signal.throwIfAborted();
      const plan = await this.#planner.plan(call, controller.signal);
      record.model = plan.model.name;
      claims = [journal, placement?.journal].flatMap((each) => each?.claim(plan.key + (call.judges ?? "")) ?? []);
      const earlier = await replay(child, claims, call.after);
      reply = earlier
        ? {
            ...this.#reuse(child, claims, earlier, "replayed"),
            firstHand: !earlier.redone,
            revisedWith: earlier.revisedWith,
          }
        : await this.#inSlot(child, plan, claims, this.#patches.get(call.revises));
      if (record.patchPath) this.#patches.set(reply.origin, record.patchPath);
    } catch (error) {
      const failure = failureOf(error, controller.signal);
      // A cancel or an outage ends the whole queue at once.
      await yieldToEventLoop();
      reply = this.#conclude(record, { ...failure, text: "" });
    }

    const { result } = reply;
    if (!result.ok) for (const claim of claims) claim.release();
    this.#active.delete(record.runId);
    recorder.span(
      span,
      result.ok
        ? { kind: "spawn_end", ok: true }
        : { kind: "spawn_end", ok: false, failureKind: result.kind, error: result.error },
    );
    return reply;
  }

  async #inSlot(child: Child, plan: Plan, claims: Claim[], draft?: string): Promise<SpawnReply> {
    const { record, controller } = child;
    const { signal } = controller;
    const outage = this.#setup.outages.of(plan.model.provider).signal;
    // A cached answer needs no provider.
    const stopWatching = onAbort(plan.options.cache ? undefined : outage, () => controller.abort(outage.reason));
    const start = (): Promise<SpawnReply> => {
      stopWatching();
      this.#setup.recorder.updateChild(record, { status: "running", workAt: Date.now(), activeAt: Date.now() });
      return this.#answer(child, plan, claims, draft);
    };
    return this.#slots.run(signal, () => processSlots.run(signal, start)).finally(stopWatching);
  }

  async #answer(child: Child, plan: Plan, claims: Claim[], draft?: string): Promise<SpawnReply> {
    const { recorder } = this.#setup;
    const { cache } = plan.options;
    const occurrence = claims[0]?.occurrence ?? 0;
    const cached = cache && (await fromCache(child, plan, occurrence, this.#setup));
    if (cached) return this.#reuse(child, claims, { at: Date.now(), result: cached }, "cached");

    if (child.call.edits) for (const claim of claims) claim.beginEdit();
    const reply = this.#conclude(child.record, await fromModel(child, plan, this.#setup, draft));
    const { result, at } = reply;
    if (!result.ok) return reply;
    const redone = claims.some(({ resumes }) => resumes) || undefined;
    const finished = { at, result, redone, repository: child.record.repository, revision: child.call.revision };
    for (const claim of claims) claim.commit(finished);
    try {
      if (cache && !child.steered)
        writeCache(cachePath(recorder.places.cache, plan.key, occurrence), child.looks, result);
    } catch (error) {
      recorder.note("cache", `The cache could not be written: ${messageOf(error)}`);
    }
    return reply;
  }

  #reuse({ record }: Child, claims: Claim[], finished: Finished, how: "replayed" | "cached"): SpawnReply {
    const { model, patchPath, changedFiles, text, data, repaired } = finished.result;
    for (const claim of claims) claim.commit(finished);
    Object.assign(record, { model, patchPath, changedFiles, repository: finished.repository, [how]: true });
    return {
      ...this.#conclude(record, { text, data, repaired } satisfies Success),
      at: finished.at,
      origin: finished.result.runId,
    };
  }

  /** Settles the record and makes the result from it. */
  #conclude(record: ChildRecord, ending: Ending): SpawnReply {
    const at = Date.now();
    const { runId, model, usage, replayed, cached, patchPath, changedFiles } = record;
    const facts = {
      runId,
      model,
      usage,
      durationMs: at - (record.workAt ?? at),
      replayed,
      cached,
      patchPath,
      changedFiles,
    };
    const settled = {
      endedAt: at,
      output: clip(ending.text, LIMITS.recordOutputBytes),
      tool: undefined,
      waiting: undefined,
    };
    if (!("kind" in ending)) {
      this.#setup.recorder.updateChild(record, { ...settled, status: "completed" });
      return { result: { ok: true, ...ending, ...facts } as SpawnSuccess, at, origin: runId };
    }
    const { kind, text, final, limited } = ending;
    const error = clip(ending.error, LIMITS.stackBytes);
    this.#setup.recorder.updateChild(record, {
      ...settled,
      status: kind === "aborted" ? "aborted" : "failed",
      kind,
      error,
    });
    const result: SpawnResult = { ok: false, kind, error, text, ...facts };
    return { result, at, origin: runId, final, limited };
  }
}
