import type { AgentTool, AgentToolResult } from "@mariozechner/pi-agent-core";
import { validateToolArguments } from "@mariozechner/pi-ai";
import type { ExtensionToolContext } from "@mariozechner/pi-coding-agent";
import { messageOf } from "../../base/errors.ts";
import { Slots } from "../../base/slots.ts";
import { type Caller, failedCall, type ToolOutcome, textOf } from "../../ports.ts";
import { withFields } from "../internals.ts";
import { usageOf } from "../models/reply.ts";
import type { PiSession } from "../pi-session.ts";
import { release } from "../release/chosen.ts";
import type { Guards, HookedResult } from "./guards.ts";
import { kindOf, type SessionTool } from "./inventory.ts";
import { SHELL_NOTICE } from "./notices.ts";
import { type Args, placeCall, spelledForSession } from "./paths.ts";
import { commandResultOf, mayStartJob, withJobsMarked, withWholeOutput } from "./shell.ts";
import { mayBeCut, uncut } from "./uncut.ts";

export interface PipelineSetup {
  session: PiSession;
  guards: Guards;
  sessionCwd: string;
  /** The context of the model's call of our tool, for as long as that call lasts and Pi can nest others in it. */
  nesting(): ExtensionToolContext | undefined;
}

/** Throws what Pi would tell a model about these arguments. */
export function checkArguments(tool: AgentTool, given: unknown): Args {
  const prepared = tool.prepareArguments ? tool.prepareArguments(given) : given;
  return validateToolArguments(tool, {
    type: "toolCall",
    id: tool.name,
    name: tool.name,
    arguments: prepared as never,
  });
}

/** Pi 0.73 gives no structured results, and a redactor drops them. A snippet gets the same shapes all the same. */
function structuredOf({ info, builtin }: SessionTool, result: HookedResult): unknown {
  const { structuredContent, content } = result;
  if (structuredContent !== undefined || !builtin) return structuredContent;
  const image = info.name === "read" && content.find(({ type }) => type === "image");
  if (image) return { ...image, note: textOf(content) };
  return kindOf(info.name) === "shell" ? commandResultOf(result) : undefined;
}

function isBuiltInBash({ info, builtin }: SessionTool): boolean {
  return builtin && info.name === "bash";
}

function toOutcome(tool: SessionTool, result: HookedResult): ToolOutcome {
  // A tool that replaces one of Pi's to guard it has no way to block. Pi's own example of one says so in its details.
  const denied = !tool.builtin && (result.details as { blocked?: unknown } | undefined)?.blocked === true;
  return {
    content: result.content,
    structured: structuredOf(tool, result),
    isError: result.isError,
    ...(denied && { denied }),
  };
}

/** The one way that a call of ours takes to a tool of the session: check, `tool_call` hooks, the tool, `tool_result` hooks. */
export class Pipeline {
  readonly #setup: PipelineSetup;
  readonly #sequential = new Slots(1);

  constructor(setup: PipelineSetup) {
    this.#setup = setup;
  }

  async call(tool: SessionTool, given: unknown, caller: Caller): Promise<ToolOutcome> {
    const { nesting, sessionCwd } = this.#setup;
    const agentTool = tool.at(caller.cwd);
    let args: Args;
    try {
      args = checkArguments(agentTool, given);
    } catch (error) {
      return failedCall(messageOf(error));
    }
    const { name } = agentTool;
    if (caller.wantsData && tool.builtin && mayBeCut(name, args, caller.cwd))
      return this.#direct(tool, uncut(agentTool, caller.cwd), args, caller);
    // Pi's documented way also shows the call in its events and in the session, so it is taken wherever it is enough.
    const ctx = nesting();
    const isPlain =
      !tool.added &&
      caller.cwd === sessionCwd &&
      !spelledForSession(name, args, caller, sessionCwd) &&
      !(isBuiltInBash(tool) && mayStartJob(args));
    return ctx && isPlain ? this.#nested(ctx, tool, given, caller) : this.#direct(tool, agentTool, args, caller);
  }

  async #nested(ctx: ExtensionToolContext, tool: SessionTool, args: unknown, caller: Caller): Promise<ToolOutcome> {
    const { session, nesting } = this.#setup;
    const { result, isError, durationMs } = await session.dialogs.during(caller, () =>
      ctx.executeTool(tool.info.name, args, { signal: caller.signal }),
    );
    const content = result.content ?? [];
    // Only a tool that has run has a duration.
    if (durationMs === undefined) return { content, isError, denied: !caller.signal.aborted };
    // Pi adds a nested call's usage to the result of the call around it, unless that has returned meanwhile.
    if (!nesting()) this.#addUsage(tool, result);
    const outcome = await this.#conclude(tool, args as Args, { ...result, content, isError }, caller);
    return { ...outcome, usage: result.usage && usageOf(result.usage) };
  }

  async #direct(tool: SessionTool, agentTool: AgentTool, args: Args, caller: Caller): Promise<ToolOutcome> {
    const { session, guards, sessionCwd } = this.#setup;
    const { signal, cwd } = caller;
    const call = guards.newCall(agentTool.name, args);
    const refusal = await guards.before(call, caller);
    if (refusal !== undefined) return { ...failedCall(refusal), denied: true };

    const placed = placeCall(agentTool.name, call.input, caller, !tool.builtin && cwd !== sessionCwd);
    const marked = isBuiltInBash(tool) ? withJobsMarked(placed, caller) : placed;
    const ctx = withFields(release.toolContext(session.hooks.runner, call.toolCallId, signal), { cwd, signal });
    const execute = (): Promise<AgentToolResult<unknown>> =>
      session.dialogs.during(caller, async () =>
        Reflect.apply(agentTool.execute, agentTool, [call.toolCallId, marked, signal, undefined, ctx]),
      );
    const result: Partial<AgentToolResult<unknown>> = await (agentTool.executionMode === "sequential"
      ? this.#sequential.run(signal, execute)
      : execute()
    ).catch((error) => ({ content: [{ type: "text" as const, text: messageOf(error) }], isError: true }));
    this.#addUsage(tool, result);
    const { content = [], details, structuredContent, isError = false, usage } = result;
    const redacted = await guards.after(call, { content, details, structuredContent, isError }, caller);
    return { ...(await this.#conclude(tool, call.input, redacted, caller)), usage: usage && usageOf(usage) };
  }

  /** Code gets all of a command's output. The redactors have seen only a part of it, so they are shown the whole. */
  async #conclude(tool: SessionTool, args: Args, result: HookedResult, caller: Caller): Promise<ToolOutcome> {
    const { guards } = this.#setup;
    const { name } = tool.info;
    if (!caller.wantsData || kindOf(name) !== "shell") return toOutcome(tool, result);
    const whole = await withWholeOutput(result);
    const outcome = toOutcome(tool, whole ? await guards.after(guards.newCall(name, args), whole, caller) : result);
    // A plain string has nowhere to say that it is cut.
    return outcome.structured === undefined && !outcome.isError && SHELL_NOTICE.test(textOf(outcome.content))
      ? failedCall(`The command succeeded, but this session's ${name} cut its output. Make it print less.`)
      : outcome;
  }

  #addUsage({ info }: SessionTool, { usage }: Partial<AgentToolResult<unknown>>): void {
    if (usage) release.addUsage(this.#setup.session.pi, { provider: "tool", model: info.name, usage });
  }
}
