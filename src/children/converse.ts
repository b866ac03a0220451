import { type Ending, Halt } from "../agent/ending.ts";
import { advance, type LoopEvent } from "../agent/loop.ts";
import { callsOf, emptyTranscript } from "../agent/transcript.ts";
import { Countdown } from "../base/countdown.ts";
import { formatDuration } from "../base/text.ts";
import { LIMITS } from "../config/limits.ts";
import { type Copy, failedCall, type ToolCall, type ToolOutcome, textOf } from "../ports.ts";
import { addUsage } from "../snippet-api/usage.ts";
import type { ChildRecord, TranscriptEvent } from "../store/records.ts";
import { describeCall } from "../tools/tool-calls.ts";
import { digestOf } from "./cache.ts";
import type { Child, RunServices } from "./child.ts";
import type { Plan } from "./plan.ts";

/** Has the child talk to its model, and keeps its record current. Never rejects. */
export async function converse(
  child: Child,
  plan: Plan,
  services: RunServices,
  cwd: string,
  copy?: Copy,
): Promise<Ending> {
  const { state, calls, limits } = services;
  const { record, controller } = child;
  const { signal } = controller;
  const { prompt, timeoutMs = LIMITS.childTimeoutMs, maxTurns, maxToolCalls, cache } = plan.options;
  const show = (change?: Partial<ChildRecord>): void => state.updateChild(record, { ...change, activeAt: Date.now() });
  const say = (said: TranscriptEvent): void => state.emit({ type: "said", child: record, said });
  const clock = new Countdown(timeoutMs, () =>
    controller.abort(
      new Halt({ kind: "aborted", error: `The child timed out after ${formatDuration(timeoutMs)} (timeoutMs).` }),
    ),
  );
  const caller = calls.caller(signal, record, cwd, copy);
  const onAsk = (): (() => void) => {
    const undo = [clock.hold(), state.ask(record)];
    return () => undo.map((each) => each());
  };

  const callTool = async ({ name, arguments: args, argumentsError }: ToolCall): Promise<ToolOutcome> => {
    const tool = plan.tools.find((each) => each.name === name);
    if (!tool || argumentsError !== undefined) {
      const error = tool ? `Invalid arguments for tool "${name}": ${argumentsError}` : `Tool ${name} not found`;
      calls.refuse(name, args, error, record);
      return failedCall(error);
    }
    show({ tool: describeCall(name, args) });
    const outcome = await calls.call(tool, args, { ...caller, onAsk });
    if (cache) child.looks.push({ tool: name, args, digest: digestOf(name, outcome) });
    show({ tool: undefined });
    return outcome;
  };

  let endWait: (() => void) | undefined;
  const on = (event: LoopEvent): void => {
    if (event.type === "streaming") {
      child.streaming = event.text;
      // Others read the record, which need not be written for each word.
      if (Date.now() - (record.activeAt ?? 0) > 1000) show();
    } else if (event.type === "wait") {
      endWait?.();
      endWait = event.reason === "rate limit" ? clock.hold() : undefined;
      show({ waiting: event.reason });
    } else if (event.type === "reply") {
      const { usage, model, message, failure } = event.reply;
      child.streaming = undefined;
      addUsage(record.usage, usage);
      show({ model });
      if (textOf(message.content) !== "") say({ type: "text", text: textOf(message.content) });
      if (failure && !signal.aborted) say({ type: "retry", text: failure.message });
      for (const call of failure ? [] : callsOf(message))
        say({ type: "call", id: call.id, tool: call.name, text: JSON.stringify(call.arguments) ?? "" });
    } else if (event.type === "message") {
      const { message } = event;
      if (message.role === "toolResult" && plan.tools.some(({ name }) => name === message.toolName))
        say({
          type: "result",
          id: message.toolCallId,
          tool: message.toolName,
          text: textOf(message.content),
          isError: message.isError,
        });
    } else say({ type: "rejected", text: event.text });
  };

  child.inbox = [];
  const ending = await advance(
    emptyTranscript(record.runId, plan.systemPrompt),
    { prompt, contract: plan.contract, refine: child.refine, maxTurns, maxToolCalls },
    { model: plan.model, tools: plan.tools, callTool, signal, limits, inbox: child.inbox, on },
  );
  clock.hold();
  child.inbox = undefined;
  return ending;
}
