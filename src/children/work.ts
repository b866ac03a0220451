import { ANSWER_TOOL, Conversation, type Ending } from "../agent/loop.ts";
import { Halt, type Outages } from "../agent/retry.ts";
import { Countdown } from "../base/countdown.ts";
import { formatDuration, oneLine } from "../base/text.ts";
import { LIMITS } from "../config/limits.ts";
import type { SpawnCall } from "../engine/protocol.ts";
import { type ChatTool, textOf } from "../ports.ts";
import type { Budget } from "../session/budget.ts";
import { addUsage } from "../snippet-api/usage.ts";
import type { Recorder } from "../store/recorder.ts";
import type { ChildRecord } from "../store/records.ts";
import { moved, targetOf } from "../tools/file-paths.ts";
import type { ToolGate } from "../tools/run-tools.ts";
import { digestOf, type Look } from "./cache.ts";
import type { Plan } from "./plan.ts";

export interface Services {
  recorder: Recorder;
  gate: ToolGate;
  budget: Budget;
  outages: Outages;
}

/** A child from its spawn to its result. */
export interface Child {
  record: ChildRecord;
  controller: AbortController;
  refine?(value: unknown): Promise<string[]>;
  call: SpawnCall;
  /** Set while it talks to its model. */
  conversation?: Conversation;
  /** The text that is streaming in. */
  streaming?: string;
  /** A person changed its task, so its answer is not the prompt's alone. */
  steered?: boolean;
  looks: Look[];
}

export interface Workplace {
  cwd: string;
  /** In a worktree: paths into the project mean their copies. */
  copy?: { path: string; of: string };
}

function redirect(tool: string, args: unknown, { cwd, copy }: Workplace): unknown {
  const target = copy && targetOf(tool, args, cwd);
  const path = target && !moved(target, copy.path, "") && moved(target, copy.of, copy.path);
  return path ? { ...(args as object), path } : args;
}

function describeCall(name: string, args: unknown): string {
  const { command, pattern, path } = (args ?? {}) as Record<string, unknown>;
  return oneLine(`${name} ${command ?? pattern ?? path ?? ""}`, 100);
}

/** Has the child do its task, and keeps its record and transcript current. Never rejects. */
export async function work(child: Child, plan: Plan, place: Workplace, services: Services): Promise<Ending> {
  const { recorder, gate } = services;
  const { record, controller } = child;
  const { prompt, timeoutMs = LIMITS.childTimeoutMs, maxTurns, maxToolCalls, cache } = plan.options;
  const show = (change?: Partial<ChildRecord>): void =>
    recorder.updateChild(record, { ...change, activeAt: Date.now() });
  const clock = new Countdown(timeoutMs, () =>
    controller.abort(
      new Halt({ kind: "aborted", error: `The child timed out after ${formatDuration(timeoutMs)} (timeoutMs).` }),
    ),
  );

  const tools = plan.tools.map(
    (tool): ChatTool => ({
      ...tool,
      async call(args) {
        show({ tool: describeCall(tool.name, args) });
        const outcome = await gate.call(
          tool,
          redirect(tool.name, args, place),
          controller.signal,
          place.cwd,
          record.runId,
        );
        if (cache) child.looks.push({ tool: tool.name, args, digest: digestOf(tool.name, outcome) });
        return outcome;
      },
    }),
  );

  child.conversation = new Conversation({
    ...services,
    model: plan.model,
    systemPrompt: plan.systemPrompt,
    contract: plan.contract,
    refine: child.refine,
    signal: controller.signal,
    tools,
    maxTurns,
    maxToolCalls,
    onText(text) {
      child.streaming = text;
      // Others read the record, which need not be written for each word.
      if (Date.now() - (record.activeAt ?? 0) > 1000) show();
    },
    onReply({ usage, model, text, calls, failure }) {
      child.streaming = undefined;
      addUsage(record.usage, usage);
      show({ model });
      if (text !== "") recorder.transcribe(record, { type: "text", text });
      if (failure && !controller.signal.aborted) recorder.transcribe(record, { type: "retry", text: failure.message });
      for (const { id, name, args } of failure ? [] : calls) {
        recorder.transcribe(record, { type: "call", id, tool: name, text: JSON.stringify(args) ?? "" });
      }
    },
    onToolEnd({ id, name, args }, outcome, reached) {
      const text = textOf(outcome.content);
      if (!reached && name !== ANSWER_TOOL) gate.refuse(name, args, text, record.runId);
      recorder.transcribe(record, { type: "result", id, tool: name, text, isError: outcome.isError });
      show({ tool: undefined });
    },
    onRejected: (text) => recorder.transcribe(record, { type: "rejected", text }),
    onWait(waiting) {
      if (waiting === "rate limit") clock.stop();
      else clock.start();
      show({ waiting });
    },
  });
  clock.start();
  const ending = await child.conversation.run(prompt);
  clock.stop();
  child.conversation = undefined;
  return ending;
}
