import { failureOf } from "../agent/ending.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import { oneLine } from "../base/text.ts";
import type { OverBudget, SpawnCall, SpawnReply } from "../engine/protocol.ts";
import { RequestScope } from "../reuse/history.ts";
import type { TreeLock } from "../workflows/tree-lock.ts";
import { type LiveStage, stagesAround, type Workflows } from "../workflows/workflows.ts";
import { Answer, type AnswerSetup } from "./answer.ts";
import { AttachedFiles } from "./attached-files.ts";
import type { Child, RunServices } from "./child.ts";
import type { ChildSlots } from "./child-slots.ts";
import { conclude } from "./conclude.ts";
import { EarlierChildren } from "./earlier-children.ts";
import { Planner } from "./plan.ts";
import { RunawayWatch } from "./runaway.ts";

export interface ChildrenSetup {
  services: RunServices;
  slots: ChildSlots;
  tree: TreeLock;
  workflows: Workflows;
  /** Fails the run. */
  halt(reason: string): void;
}

/** A run's children, from the spawn to the reply, and the controls that the fleet view has over them. */
export class Children {
  readonly earlier: EarlierChildren;
  readonly #setup: ChildrenSetup;
  readonly #answering: AnswerSetup;
  readonly #planner: Planner;
  readonly #runaway: RunawayWatch;
  readonly #active = new Map<string, Child>();

  constructor(setup: ChildrenSetup) {
    const { services, slots, halt } = setup;
    const { state, history, config } = services;
    this.#setup = setup;
    this.earlier = new EarlierChildren(services);
    const scope = new RequestScope(state.run.firstRun ?? state.run.id, history.changes.now());
    this.#answering = { services, slots, scope, earlier: this.earlier, files: new AttachedFiles(services) };
    this.#planner = new Planner(services, this.earlier);
    this.#runaway = new RunawayWatch(config.maxSpawns, halt);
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

    const { history } = this.#setup.services;
    const line = history.lineOf(reply.origin);
    for (const id of line) history.changes.report(id);
    for (const { workflow, writers } of stagesAround(stage)) {
      workflow.tokens += reply.result.usage.totalTokens;
      for (const id of line) writers.add(id);
    }
    if (!call.own) return reply;
    return {
      ...reply,
      wrote: history.hasWritten(reply.origin),
      revisedWith: reply.result.replayed && history.overwrittenBy(reply.origin),
    };
  }

  async #live(
    call: SpawnCall,
    stage: LiveStage | undefined,
    controller: AbortController,
    refine: Child["refine"],
  ): Promise<SpawnReply> {
    const { services, workflows, tree } = this.#setup;
    const { state, history } = services;
    const { signal } = controller;
    const askedAt = history.changes.now();
    await yieldToEventLoop();
    const { prompt, agent, agentType } = (call.options ?? {}) as Record<string, unknown>;
    if (stage && call.opensItem) workflows.openItem(stage);
    const draft = call.revision && state.children.findLast(({ runId, origin = runId }) => origin === call.revision?.of);
    const label = typeof agent === "string" ? agent : draft?.label;
    const readyAt = call.opensItem ? stage?.record.startedAt : undefined;
    const record = state.addChild(typeof prompt === "string" ? prompt : "", label, { stage: stage?.index, readyAt });
    if (label === undefined && typeof agentType === "string") record.agent = oneLine(agentType, 80);
    if (call.script?.phase) state.updateChild(record, { phase: oneLine(String(call.script.phase), 80) });
    const child: Child = { record, stage, controller, refine, call, askedAt };
    this.#active.set(record.runId, child);

    let reply: SpawnReply;
    try {
      reply = await tree.withShare(stage, signal, async (afterQueue) => {
        const plan = await this.#planner.plan(call, signal);
        record.model = plan.model.name;
        return new Answer(child, plan, this.#answering, afterQueue).get();
      });
    } catch (error) {
      const failure = failureOf(error, signal);
      // A cancel or an outage ends the whole queue at once.
      await yieldToEventLoop();
      reply = conclude(state, record, { ...failure, text: "" }, history.changes.now());
    }
    if (draft && record.patchPath) state.updateChild(draft, { superseded: true });
    if (record.continues && record.patchPath) this.earlier.supersede(record.continues);
    this.#active.delete(record.runId);
    state.emit({ type: "child_end", child: record });
    return reply;
  }
}
