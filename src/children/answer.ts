// The ways to a child's answer, cheapest first: the journal, the cache, a model.

import { budgetSpent } from "../agent/ending.ts";
import { toolSpecs } from "../agent/loop.ts";
import { forwardAbort } from "../base/abort.ts";
import { messageOf } from "../base/errors.ts";
import type { SpawnReply } from "../engine/protocol.ts";
import type { Model } from "../ports.ts";
import { cachePath, type Look, readCache, writeCache } from "../reuse/cache.ts";
import { type RequestScope, requestName, type Work } from "../reuse/history.ts";
import { digestOf } from "../reuse/rule.ts";
import type { SpawnSuccess } from "../snippet-api/types.ts";
import { runIdOf } from "../store/read-records.ts";
import { type AfterQueue, keepingShare } from "../workflows/tree-lock.ts";
import type { AttachedFiles } from "./attached-files.ts";
import type { Child, RunServices } from "./child.ts";
import type { ChildSlots } from "./child-slots.ts";
import { conclude, concludeWith } from "./conclude.ts";
import type { EarlierChildren } from "./earlier-children.ts";
import { inWorktree } from "./in-worktree.ts";
import { messagesOf, type Opening, openWith } from "./opening.ts";
import { keyOf, type Plan } from "./plan.ts";
import { passesSchema, Recall } from "./recall.ts";
import { askOf, Talk, type Workplace } from "./talk.ts";
import { rebuildConversation, version1Keys } from "./version-1.ts";

export interface AnswerSetup {
  services: RunServices;
  slots: ChildSlots;
  earlier: EarlierChildren;
  files: AttachedFiles;
  /** The requests of the run and its resumes. */
  scope: RequestScope;
}

/** Gets one planned child its answer. */
export class Answer {
  readonly #child: Child;
  readonly #plan: Plan;
  readonly #setup: AnswerSetup;
  readonly #services: RunServices;
  readonly #afterQueue: AfterQueue;
  readonly #key: string;
  /** Its number among equal requests: in the run, and in its workflow if it has one. */
  readonly #taken: { scope: RequestScope; occurrence: number; release(): void }[];

  constructor(child: Child, plan: Plan, setup: AnswerSetup, afterQueue: AfterQueue) {
    this.#afterQueue = afterQueue;
    this.#child = child;
    this.#plan = plan;
    this.#setup = setup;
    this.#services = setup.services;
    this.#key = keyOf(plan.request) + (child.call.judges ?? "");
    this.#taken = [setup.scope, child.stage?.workflow.scope].flatMap((scope) =>
      scope ? [{ scope, ...scope.take(this.#key) }] : [],
    );
  }

  /** Rejects if the child fails before it talks to its model. */
  async get(): Promise<SpawnReply> {
    let reply: SpawnReply | undefined;
    try {
      reply = await this.#find();
      return reply;
    } finally {
      if (!reply?.result.ok) for (const { release } of this.#taken) release();
    }
  }

  async #find(): Promise<SpawnReply> {
    const [child, plan] = [this.#child, this.#plan];
    const { history, state } = this.#services;
    const { earlier, files } = this.#setup;
    const keys = [this.#key, ...version1Keys(plan, child.call, history.version1Models)];
    const candidates = this.#taken.flatMap(({ scope, occurrence }) =>
      keys.flatMap((key) => history.candidates(requestName(scope.name, key, occurrence), scope.openedAt)),
    );
    const { work, opening: takenUp } =
      (await new Recall(child, plan, this.#services, earlier).among([...new Set(candidates)])) ?? {};
    if (child.call.own && child.stage?.writers.size === 0 && work?.base)
      Object.assign(child.stage, { base: work.base, resumed: true });
    if (work?.done && !takenUp) return this.#replay(work, work.done);

    const attached = takenUp && !plan.options.cache ? undefined : await files.attach(child, plan);
    const opening = takenUp ?? openWith(plan.options.prompt, attached ?? { content: [], evidence: [] }, plan.parent);
    if (opening.parent) state.use(runIdOf(opening.parent.conversation.id));
    const path = attached && plan.options.cache ? this.#cachePath(attached.content) : undefined;
    return (path && (await this.#fromCache(path))) || this.#queue(opening, path);
  }

  #requests(): string[] {
    return this.#taken.map(({ scope, occurrence }) => requestName(scope.name, this.#key, occurrence));
  }

  #claim(child: string): void {
    const { history } = this.#services;
    history.record({ type: "claim", at: history.changes.now(), child, requests: this.#requests() });
  }

  #recordDone(done: NonNullable<Work["done"]>): void {
    this.#services.history.record({ type: "done", ...done, requests: this.#requests() });
  }

  #replay(work: Work, { result, at, repository }: NonNullable<Work["done"]>): SpawnReply {
    const { record, call } = this.#child;
    if (work.unchecked) rebuildConversation(result, this.#plan, call, this.#services);
    this.#claim(work.child);
    this.#services.state.use(runIdOf(work.child));
    record.repository = repository;
    return concludeWith(this.#services.state, record, result, "replayed", at);
  }

  /** Unlike a resume, the cache tells apart models and thinking levels that the snippet did not name. */
  #cachePath(files: unknown[]): string {
    const { request, model } = this.#plan;
    const thinkingLevel = model.askedLevel ?? (model.level === "off" ? undefined : model.level);
    const key = keyOf({ ...request, model: model.name, thinkingLevel, files: request.files && files });
    return cachePath(this.#services.places.cache, key, this.#taken[0]?.occurrence ?? 0);
  }

  async #fromCache(path: string): Promise<SpawnReply | undefined> {
    const { record, controller, call } = this.#child;
    const { calls, state, history } = this.#services;
    const isSame = async ({ tool: name, args, digest }: Look): Promise<boolean> => {
      const tool = this.#plan.tools.find((each) => each.name === name);
      const caller = calls.caller(controller.signal, record, this.#plan.setup.cwd);
      return tool !== undefined && digestOf(tool, await calls.call(tool, args, caller)) === digest;
    };
    const result = await readCache(path, isSame).catch(
      (error) => void state.note("cache", `The cache could not be read: ${messageOf(error)}`),
    );
    controller.signal.throwIfAborted();
    if (!result || !(await passesSchema(this.#child, result))) return undefined;
    rebuildConversation(result, this.#plan, call, this.#services);
    state.use(runIdOf(result.runId));
    const at = history.changes.now();
    this.#recordDone({ at, result, messages: this.#setup.earlier.conversation(result.runId)?.messages.length });
    return concludeWith(state, record, result, "cached", at);
  }

  async #queue(opening: Opening, cacheAt: string | undefined): Promise<SpawnReply> {
    const { controller } = this.#child;
    const plan = this.#plan;
    const { limits, promptCache, state } = this.#services;
    // An outage of its model ends a child that is still queued.
    const stopWatching = forwardAbort(limits.outages.signalsOf(plan.model), controller);
    const first = {
      systemPrompt: plan.systemPrompt,
      tools: toolSpecs(plan.tools, askOf(plan)),
      messages: messagesOf(opening),
    };
    const { model, leave } = promptCache.join(plan.model, first);
    // A child that can write, and has already been shown files, must not find them changed when its turn comes.
    const hasSeenFiles = opening.parent !== undefined || plan.options.files !== undefined;
    const afterQueue = hasSeenFiles && plan.tools.some(({ readOnly }) => !readOnly) ? keepingShare : this.#afterQueue;
    try {
      return await afterQueue(
        (inTurn) => this.#setup.slots.run(state.run.id, controller.signal, inTurn),
        () => {
          stopWatching();
          return this.#fromModel(model, opening, cacheAt);
        },
      );
    } finally {
      stopWatching();
      leave();
    }
  }

  async #fromModel(model: Model, opening: Opening, cacheAt: string | undefined): Promise<SpawnReply> {
    const child = this.#child;
    const { record, call, stage } = child;
    const services = this.#services;
    const { limits, state, history } = services;
    const limit = await limits.budget.admitChild(child.controller.signal);
    child.controller.signal.throwIfAborted();
    if (limit) throw budgetSpent(limit);
    const { continues, parent } = opening;
    state.updateChild(record, { status: "running", workAt: Date.now(), activeAt: Date.now(), continues });

    const plan = { ...this.#plan, model };
    const talk = (place: Workplace): ReturnType<Talk["run"]> => {
      this.#claim(record.runId);
      history.record({
        type: "start",
        child: record.runId,
        continues,
        revision: call.revision,
        base: call.own ? stage?.base : undefined,
      });
      return new Talk(child, plan, services, place).run(opening);
    };
    // A child that starts over has given up its own patch, but still builds on that of the child it follows.
    const startFrom = [parent?.conversation.id, plan.parent?.id].flatMap(
      (id) => (id && this.#setup.earlier.patch(id)) ?? [],
    )[0];
    const { ending, messages } = await (plan.setup.worktree
      ? inWorktree(child, plan, services, startFrom, talk)
      : talk({ cwd: plan.setup.cwd }));
    const reply = conclude(state, record, ending, history.changes.now());
    // Without its conversation, nobody could tell later whether the answer still holds.
    if (!reply.result.ok || messages === undefined) return reply;
    this.#recordDone({ at: reply.at, result: reply.result, messages, repository: record.repository });
    if (cacheAt && !child.steered && !reply.result.outOfTurns) this.#keep(cacheAt, reply.result);
    return reply;
  }

  #keep(path: string, result: SpawnSuccess): void {
    try {
      const conversation = this.#setup.earlier.conversation(result.runId);
      if (!conversation) throw new Error("the child's conversation is not on disk");
      writeCache(path, conversation, result);
    } catch (error) {
      this.#services.state.note("cache", `The cache could not be written: ${messageOf(error)}`);
    }
  }
}
