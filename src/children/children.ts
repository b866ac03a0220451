import { type Ending, failureOf, type Success } from "../agent/ending.ts";
import { toolSpecs } from "../agent/loop.ts";
import { userMessage } from "../agent/transcript.ts";
import { messageOf } from "../base/errors.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import { clip } from "../base/text.ts";
import { LIMITS } from "../config/limits.ts";
import type { OverBudget, SpawnCall, SpawnReply } from "../engine/protocol.ts";
import type { SpawnResult, SpawnSuccess } from "../snippet-api/types.ts";
import type { RunState } from "../state/run-state.ts";
import type { Claim, Finished, Journal } from "../store/journal.ts";
import type { ChildRecord } from "../store/records.ts";
import type { TreeLock } from "../workflows/tree-lock.ts";
import { type LiveStage, type Workflows, workflowsAround } from "../workflows/workflows.ts";
import { cachePath, writeCache } from "./cache.ts";
import type { Child, RunServices } from "./child.ts";
import type { ChildSlots } from "./child-slots.ts";
import { type Plan, Planner } from "./plan.ts";
import { RunawayWatch } from "./runaway.ts";
import { fromCache, fromModel, replay } from "./sources.ts";

export interface ChildrenSetup {
  services: RunServices;
  slots: ChildSlots;
  tree: TreeLock;
  workflows: Workflows;
  journal: Journal;
  /** Fails the run. */
  halt(reason: string): void;
}

/** A run's children: their queue, their journal, and the controls that the fleet view has over them. */
export class Children {
  readonly #setup: ChildrenSetup;
  readonly #state: RunState;
  readonly #planner: Planner;
  readonly #runaway: RunawayWatch;
  readonly #active = new Map<string, Child>();
  /** Worktree children's patches, by their replies' `origin`. */
  readonly #patches = new Map<string | undefined, string>();

  constructor(setup: ChildrenSetup) {
    this.#setup = setup;
    this.#state = setup.services.state;
    this.#planner = new Planner(setup.services);
    this.#runaway = new RunawayWatch(setup.services.config.maxSpawns, setup.halt);
  }

  cancel(id: string): void {
    this.#active.get(id)?.controller.abort(new Error("The user cancelled this child."));
  }

  /** False if the child is not at work. */
  steer(id: string, text: string): boolean {
    const child = this.#active.get(id);
    if (!child?.inbox) return false;
    child.inbox.push(text);
    child.steered = true;
    this.#state.emit({ type: "said", child: child.record, said: { type: "steer", text } });
    return true;
  }

  streaming(id: string): string | undefined {
    return this.#active.get(id)?.streaming;
  }

  /** Never rejects. */
  async spawn(call: SpawnCall, controller: AbortController, refine: Child["refine"]): Promise<SpawnReply | OverBudget> {
    const stage = this.#setup.workflows.find(call.stage);
    const { tokens = 0, tokenBudget = Number.POSITIVE_INFINITY } = stage?.workflow ?? {};
    if (call.own && tokens >= tokenBudget)
      return { overBudget: `The tokenBudget of ${tokenBudget} is spent (${tokens}).` };
    if (call.cancelled) controller.abort(new Error("The child's signal had already fired."));
    const reply = await this.#runaway.watch(controller.signal, () =>
      this.#live(call, stage, controller, call.checked ? refine : undefined),
    );
    for (const workflow of workflowsAround(stage)) workflow.tokens += reply.result.usage.totalTokens;
    return reply;
  }

  async #live(
    call: SpawnCall,
    stage: LiveStage | undefined,
    controller: AbortController,
    refine: Child["refine"],
  ): Promise<SpawnReply> {
    const { journal, workflows, tree } = this.#setup;
    await yieldToEventLoop();
    const { prompt: given, agent } = (call.options ?? {}) as Record<string, unknown>;
    const prompt = typeof given === "string" ? given : "";
    if (stage && call.opensItem) workflows.openItem(stage);
    const readyAt = call.opensItem ? stage?.record.startedAt : undefined;
    const record = this.#state.addChild(prompt, typeof agent === "string" ? agent : undefined, {
      stage: stage?.index,
      readyAt,
    });
    const child: Child = { record, stage, controller, refine, call, looks: [] };
    this.#state.emit({ type: "said", child: record, said: { type: "prompt", text: prompt } });
    this.#active.set(record.runId, child);

    let claims: Claim[] = [];
    let reply: SpawnReply;
    try {
      controller.signal.throwIfAborted();
      reply = await tree.withShare(stage, controller.signal, async () => {
        const plan = await this.#planner.plan(call, controller.signal);
        record.model = plan.model.name;
        claims = [journal, stage?.workflow.journal].flatMap(
          (each) => each?.claim(plan.key + (call.judges ?? "")) ?? [],
        );
        const earlier = await replay(child, claims, call.after);
        if (!earlier) return this.#inSlot(child, plan, claims, this.#patches.get(call.revises));
        return {
          ...this.#reuse(child, claims, earlier, "replayed"),
          firstHand: !earlier.redone,
          revisedWith: earlier.revisedWith,
        };
      });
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
    this.#state.emit({ type: "child_end", child: record });
    return reply;
  }

  async #inSlot(child: Child, plan: Plan, claims: Claim[], draft?: string): Promise<SpawnReply> {
    const { record, controller } = child;
    const { signal } = controller;
    const { limits, promptCache } = this.#setup.services;
    // A cached answer needs no provider.
    const stopWatching = plan.options.cache
      ? () => {}
      : limits.outages.watch(plan.model, (halt) => controller.abort(halt));
    const opening = {
      systemPrompt: plan.systemPrompt,
      tools: toolSpecs(plan.tools, plan.contract),
      messages: [userMessage(plan.options.prompt)],
    };
    const { model, leave } = promptCache.join(plan.model, opening);
    const start = (): Promise<SpawnReply> => {
      stopWatching();
      this.#state.updateChild(record, { status: "running", workAt: Date.now(), activeAt: Date.now() });
      return this.#answer(child, { ...plan, model }, claims, draft);
    };
    return this.#setup.slots.run(this.#state.run.id, signal, start).finally(stopWatching).finally(leave);
  }

  async #answer(child: Child, plan: Plan, claims: Claim[], draft?: string): Promise<SpawnReply> {
    const { services } = this.#setup;
    const { cache } = plan.options;
    const occurrence = claims[0]?.occurrence ?? 0;
    const cached = cache && (await fromCache(child, plan, occurrence, services));
    if (cached) return this.#reuse(child, claims, { at: Date.now(), result: cached }, "cached");

    if (child.call.edits) for (const claim of claims) claim.beginEdit();
    const reply = this.#conclude(child.record, await fromModel(child, plan, services, draft));
    const { result, at } = reply;
    if (!result.ok) return reply;
    const redone = claims.some(({ resumes }) => resumes) || undefined;
    const finished = { at, result, redone, repository: child.record.repository, revision: child.call.revision };
    for (const claim of claims) claim.commit(finished);
    try {
      if (cache && !child.steered)
        writeCache(cachePath(services.places.cache, plan.key, occurrence), child.looks, result);
    } catch (error) {
      this.#state.note("cache", `The cache could not be written: ${messageOf(error)}`);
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
    const { runId, model, usage, replayed, cached, patchPath, changedFiles, denied } = record;
    const facts = {
      denied,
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
      this.#state.updateChild(record, { ...settled, status: "completed" });
      return { result: { ok: true, ...ending, ...facts } as SpawnSuccess, at, origin: runId };
    }
    const { kind, text, final, limited } = ending;
    const error = clip(ending.error, LIMITS.stackBytes);
    this.#state.updateChild(record, {
      ...settled,
      status: kind === "aborted" ? "aborted" : "failed",
      kind,
      error,
    });
    const result: SpawnResult = { ok: false, kind, error, text, ...facts };
    return { result, at, origin: runId, final, limited };
  }
}
