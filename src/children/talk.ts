import { countDropped } from "../agent/context-window.ts";
import { type Ending, Halt } from "../agent/ending.ts";
import { type Ask, advance, type LoopEvent } from "../agent/loop.ts";
import { newTranscript } from "../agent/transcript.ts";
import { Countdown } from "../base/countdown.ts";
import { messageOf } from "../base/errors.ts";
import { formatDuration } from "../base/text.ts";
import { LIMITS } from "../config/limits.ts";
import { type Copy, failedCall, type ToolCall, type ToolOutcome } from "../ports.ts";
import { Witness } from "../reuse/witness.ts";
import { addUsage } from "../snippet-api/usage.ts";
import { ConversationWriter, type Evidence, type Setup } from "../store/conversations.ts";
import type { ChildRecord } from "../store/records.ts";
import { describeCall, type RunCaller } from "../tools/tool-calls.ts";
import type { Child, RunServices } from "./child.ts";
import { messagesOf, type Opening } from "./opening.ts";
import type { Plan } from "./plan.ts";

/** Where a child works. `copied` is the state of the project when its worktree was made. */
export interface Workplace {
  cwd: string;
  copy?: Copy;
  copied?: Evidence;
}

export function askOf({ contract, options: { maxTurns, maxToolCalls } }: Plan, refine?: Child["refine"]): Ask {
  return { contract, refine, mayGiveUp: true, maxTurns, maxToolCalls };
}

function differences(setup: Setup, inherited: Partial<Setup> = {}): Partial<Setup> {
  const differs = ([key, value]: [string, unknown]): boolean =>
    JSON.stringify(value) !== JSON.stringify(inherited[key as keyof Setup]);
  return Object.fromEntries(Object.entries(setup).filter(differs));
}

/** One child at work with its model. It keeps the child's record current, and puts each message on disk as it is said. */
export class Talk {
  readonly #child: Child;
  readonly #plan: Plan;
  readonly #services: RunServices;
  readonly #writer: ConversationWriter;
  readonly #clock: Countdown;
  readonly #witness: Witness;
  /** By call id, until the call's result is stored. */
  readonly #evidence = new Map<string, Evidence[]>();
  #endWait: (() => void) | undefined;
  #calls = { made: 0, failed: 0 };

  constructor(child: Child, plan: Plan, services: RunServices, { cwd, copy, copied }: Workplace) {
    const { state, calls, history, places } = services;
    const { record, controller } = child;
    const { timeoutMs = LIMITS.childTimeoutMs } = plan.options;
    this.#child = child;
    this.#plan = plan;
    this.#services = services;
    this.#writer = new ConversationWriter(places, record.runId, history.journal.fail);
    this.#clock = new Countdown(timeoutMs, () =>
      controller.abort(
        new Halt({ kind: "aborted", error: `The child timed out after ${formatDuration(timeoutMs)} (timeoutMs).` }),
      ),
    );
    const onAsk = (): (() => void) => {
      const undo = [this.#clock.hold(), state.ask(record)];
      return () => undo.map((each) => each());
    };
    const caller: RunCaller = { ...calls.caller(controller.signal, record, cwd, copy), onAsk };
    this.#witness = new Witness(history.changes, calls, caller, { by: record.runId, since: child.askedAt }, copied);
  }

  /** Resolves to how it ended, and to the number of messages if all of them are on disk. Never rejects. */
  async run(opening: Opening): Promise<{ ending: Ending; messages?: number }> {
    const [child, plan] = [this.#child, this.#plan];
    const { parent, askedAt, waived, added } = opening;
    const setup = differences(plan.setup, parent?.conversation.setup);
    this.#writer.write({
      type: "start",
      parent: parent && { id: parent.conversation.id, length: parent.length },
      setup,
      askedAt,
      waived,
    });
    for (const { message, evidence } of added) this.#writer.write({ type: "message", message, evidence });

    const transcript = newTranscript(child.record.runId, plan.systemPrompt, messagesOf(opening), askedAt);
    const { limits } = this.#services;
    const budget = {
      charge: limits.budget.charge.bind(limits.budget),
      // The budget may have a question for the user, and that wait is not the child's.
      refusal: (signal: AbortSignal) => limits.budget.refusal(signal).finally(this.#clock.hold()),
    };
    child.inbox = [];
    const ending = await advance(transcript, askOf(plan, child.refine), {
      model: plan.model,
      tools: plan.tools,
      callTool: (call) => this.#callTool(call),
      signal: child.controller.signal,
      limits: { ...limits, budget },
      inbox: child.inbox,
      on: (event) => this.#on(event),
    });
    child.inbox = undefined;
    this.#clock.hold();
    this.#writer.close();
    const { made, failed } = this.#calls;
    this.#show({ dropped: countDropped(transcript), allCallsFailed: (made > 0 && failed === made) || undefined });
    return { ending, messages: this.#writer.isWhole ? transcript.messages.length : undefined };
  }

  #show(change?: Partial<ChildRecord>): void {
    this.#services.state.updateChild(this.#child.record, { ...change, activeAt: Date.now() });
  }

  async #callTool({ id, name, arguments: args, argumentsError }: ToolCall): Promise<ToolOutcome> {
    const tool = this.#plan.tools.find((each) => each.name === name);
    this.#show({ tool: describeCall(name, args) });
    let outcome: ToolOutcome;
    try {
      if (!tool) throw new Error(`Tool ${name} not found`);
      if (argumentsError !== undefined) throw new Error(`Invalid arguments for tool "${name}": ${argumentsError}`);
      const witnessed = await this.#witness.call(tool, args, () => this.#writer.write({ type: "effect", callId: id }));
      this.#evidence.set(id, witnessed.evidence);
      outcome = witnessed.outcome;
    } catch (error) {
      this.#services.calls.refuse(name, args, messageOf(error), this.#child.record);
      outcome = failedCall(messageOf(error));
    }
    this.#calls.made++;
    if (outcome.isError || outcome.denied) this.#calls.failed++;
    this.#show({ tool: undefined });
    return outcome;
  }

  #on(event: LoopEvent): void {
    const child = this.#child;
    if (event.type === "streaming") {
      child.streaming = event.text;
      // Others read the record, which need not be written for each word.
      if (Date.now() - (child.record.activeAt ?? 0) > 1000) this.#show();
    } else if (event.type === "wait") {
      this.#endWait?.();
      this.#endWait = event.reason === "rate limit" ? this.#clock.hold() : undefined;
      this.#show({ waiting: event.reason });
    } else if (event.type === "reply") {
      const { usage, model, failure } = event.reply;
      child.streaming = undefined;
      addUsage(child.record.usage, usage);
      this.#show({ model });
      if (failure && !child.controller.signal.aborted) this.#writer.write({ type: "retry", text: failure.message });
    } else if (event.type === "message") {
      const { message } = event;
      const evidence = message.role === "toolResult" ? this.#evidence.get(message.toolCallId) : undefined;
      if (message.role === "assistant") this.#evidence.clear();
      this.#writer.write({ type: "message", message, evidence });
    } else this.#writer.write({ type: "rejected", text: event.text });
  }
}
