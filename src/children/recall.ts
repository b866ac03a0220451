// Finds what earlier children have done for a request: all of it, some turns of it, or nothing. reuse/rule.ts says what still holds.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_MAX_TURNS, GIVE_UP } from "../agent/loop.ts";
import { callAnsweredAt, toolResult, turnBefore, unansweredCalls, userMessage } from "../agent/transcript.ts";
import { unlessAborted } from "../base/abort.ts";
import { remember } from "../base/objects.ts";
import type { ToolResultMessage } from "../ports.ts";
import type { Work } from "../reuse/history.ts";
import { Examination, isNotSuperseded, type Question } from "../reuse/rule.ts";
import type { SpawnSuccess } from "../snippet-api/types.ts";
import type { Conversation } from "../store/conversations.ts";
import { readChild } from "../store/read-records.ts";
import { describeCall } from "../tools/tool-calls.ts";
import type { Child, RunServices } from "./child.ts";
import type { EarlierChildren } from "./earlier-children.ts";
import { type Entry, type Opening, OUTCOME_UNKNOWN } from "./opening.ts";
import type { Plan } from "./plan.ts";

const MORE_TURNS = "You have been given more turns. Finish the task, and then give your whole answer again.";
const TRY_AGAIN = "Not done. Time has passed, and what stood in your way may be gone. Try again.";

interface Examined {
  conversation: Conversation;
  examination: Examination;
}

export type Recalled = { work: Work; opening?: Opening };

/** A zod schema's refinements are no part of a request's key, so a kept answer has to pass them again. */
export async function passesSchema({ refine, controller }: Child, result: SpawnSuccess): Promise<boolean> {
  return !refine || (await unlessAborted(refine(result.data), controller.signal)).length === 0;
}

function latest(evidence: Conversation["evidence"]): number {
  return evidence.flat().reduce((most, { at }) => Math.max(most, at), 0);
}

/** In words, the call whose result is at `index`. */
function describe(conversation: Conversation, index: number): string {
  const call = callAnsweredAt(conversation.messages, index);
  return call ? describeCall(call.name, call.arguments) : "the files of its prompt";
}

export class Recall {
  readonly #child: Child;
  readonly #plan: Plan;
  readonly #services: RunServices;
  readonly #earlier: EarlierChildren;
  readonly #examined = new Map<Work, Examined | undefined>();

  constructor(child: Child, plan: Plan, services: RunServices, earlier: EarlierChildren) {
    this.#child = child;
    this.#plan = plan;
    this.#services = services;
    this.#earlier = earlier;
  }

  /** `candidates` are newest first. Without an opening, the work is finished and can be replayed. */
  async among(candidates: Work[]): Promise<Recalled | undefined> {
    for (const work of candidates) if (await this.#holds(work)) return { work };
    const work = candidates.find((each) => this.#examine(each));
    const opening = work && (await this.#takeUp(work));
    return work && opening && { work, opening };
  }

  /** Undefined unless the work has a real conversation on disk. */
  #examine(work: Work): Examined | undefined {
    return remember(this.#examined, work, () => {
      const { calls, places } = this.#services;
      const { record, controller } = this.#child;
      const { setup, tools } = this.#plan;
      const conversation = this.#earlier.conversation(work.child);
      if (!conversation || conversation.rebuilt || conversation.messages.length <= conversation.askedAt)
        return undefined;
      const { changedFiles = [], repository = "" } = (setup.worktree && readChild(places, work.child)) || {};
      const ownFiles = setup.worktree ? changedFiles.map((file) => join(repository, file)) : undefined;
      const caller = calls.caller(controller.signal, record, setup.cwd);
      return { conversation, examination: new Examination(conversation, tools, calls, caller, ownFiles) };
    });
  }

  #question(work: Work, endedAt: number, isDiscarded?: Question["isDiscarded"]): Question {
    const { history } = this.#services;
    return {
      changes: history.changes,
      standingOf: (write) => history.standingOf(write, work.child),
      cwd: this.#plan.setup.cwd,
      askedAt: this.#child.askedAt,
      endedAt,
      isDiscarded,
    };
  }

  async #holds(work: Work): Promise<boolean> {
    const { done } = work;
    if (!done || (done.result.patchPath && !existsSync(done.result.patchPath))) return false;
    if (this.#hasMoreTurns(work)) return false;
    const question = this.#question(work, done.at);
    if (work.unchecked) return isNotSuperseded(question) && passesSchema(this.#child, done.result);
    const found = this.#examine(work);
    if (!found || found.conversation.messages.length !== done.messages) return false;
    const [stale] = await found.examination.stale(question, done.messages);
    this.#child.controller.signal.throwIfAborted();
    if (stale === undefined) return passesSchema(this.#child, done.result);
    this.#child.record.outdated = describe(found.conversation, stale);
    return false;
  }

  /** Whether the work was cut off by `maxTurns`, and that is higher now. */
  #hasMoreTurns(work: Work): boolean {
    const { messages = [], askedAt } = (work.done?.result.outOfTurns && this.#examine(work)?.conversation) || {};
    const turns = messages.slice(askedAt).filter(({ role }) => role === "assistant").length;
    return turns > 0 && turns < (this.#plan.options.maxTurns ?? DEFAULT_MAX_TURNS);
  }

  /** What a child that stopped of its own accord is told, so that it goes on. */
  #encouragement(work: Work, { messages }: Conversation): Entry[] {
    if (this.#hasMoreTurns(work)) return [{ message: userMessage(MORE_TURNS) }];
    const open = unansweredCalls(messages);
    return open.some(({ name }) => name === GIVE_UP.name)
      ? open.map((call) => ({ message: toolResult(call, TRY_AGAIN, true) }))
      : [];
  }

  /** Keeps the turns before the first result that no longer holds. That result's call is then made again. */
  async #takeUp(work: Work): Promise<Opening | undefined> {
    const { conversation, examination } = this.#examine(work) as Examined;
    const { messages, evidence, askedAt, begun } = conversation;
    const { history, places } = this.#services;
    const endedAt = latest(evidence);
    let stale = await examination.stale(this.#question(work, endedAt), messages.length);
    const whole: Opening = {
      parent: { conversation, length: messages.length },
      added: [],
      askedAt,
      continues: work.child,
    };
    const patch = this.#earlier.patch(work.child);
    // A worktree's changes are one patch, so they can be taken up only whole.
    const lostChanges =
      existsSync(join(places.worktrees, `${work.child}.json`)) || (work.done?.result.patchPath && !patch);
    if (lostChanges) return undefined;

    const interrupted = unansweredCalls(messages).filter(({ id }) => begun.has(id));
    if (interrupted.length > 0) {
      // Going back to an earlier turn would lead the model to repeat the call, so it is told what has changed instead.
      const changed = [...new Set(stale.map((index) => describe(conversation, index)))].join("; ");
      const told =
        OUTCOME_UNKNOWN + (changed && ` Files have changed, so these earlier results may be out of date: ${changed}.`);
      const tree = await history.changes.scan(this.#plan.setup.cwd);
      const seen = [{ at: history.changes.now(), tree }];
      return {
        ...whole,
        waived: stale,
        added: interrupted.map((call) => ({ message: toolResult(call, told, true), evidence: seen })),
      };
    }
    if (stale.length > 0 && patch) return undefined;

    const line = history.lineOf(work.child);
    let opening = { ...whole, added: this.#encouragement(work, conversation) };
    for (let first = stale[0]; first !== undefined; first = stale[0]) {
      if (first === askedAt) return undefined;
      const length = turnBefore(messages, first) + 1;
      const next = messages.findIndex(({ role }, index) => index >= length && role !== "toolResult");
      const results = [...messages.keys()].slice(length, next < 0 ? undefined : next);
      const kept = results.filter((index) => !stale.includes(index));
      opening = {
        ...whole,
        parent: { conversation, length },
        added: kept.map((index) => ({ message: messages[index] as ToolResultMessage, evidence: evidence[index] })),
      };
      // What the child wrote in the turns that go is no longer its own doing, and may outdate an earlier turn.
      const keptUntil = latest([...evidence.slice(0, length), ...kept.map((index) => evidence[index] ?? [])]);
      const question = this.#question(work, endedAt, ({ by, at }) => line.includes(by) && at > keptUntil);
      const again = await examination.stale(question, length + results.length);
      const isSettled = again.every((index) => stale.includes(index));
      stale = isSettled ? [] : [...new Set([...again, ...stale])].sort((a, b) => a - b);
    }
    return opening;
  }
}
