import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../base/errors.ts";
import type { Caller, Content } from "../../ports.ts";
import type { PiSession } from "../pi-session.ts";
import { kindOf } from "./inventory.ts";
import { type Args, spelledForSession, targetOf } from "./paths.ts";

export interface HookedCall {
  toolName: string;
  toolCallId: string;
  parentToolCallId?: string;
  /** A `tool_call` hook changes this in place. */
  input: Args;
}

export interface HookedResult {
  content: Content[];
  details?: unknown;
  structuredContent?: unknown;
  isError: boolean;
}

/** Gives the session's `tool_call` and `tool_result` hooks their say on a call that Pi's pipeline does not carry. */
export class Guards {
  readonly #session: PiSession;
  readonly #sessionCwd: string;
  readonly #parentCallId: string | undefined;

  constructor(session: PiSession, sessionCwd: string, parentCallId: string | undefined) {
    this.#session = session;
    this.#sessionCwd = sessionCwd;
    this.#parentCallId = parentCallId;
  }

  newCall(toolName: string, input: Args): HookedCall {
    return { toolName, toolCallId: `codemode-${randomUUID()}`, parentToolCallId: this.#parentCallId, input };
  }

  /**
   * Resolves to why the call may not be made. Most guards look at a path's text alone, so one that means something else
   * for this caller is first shown as the session's own model would write it. Then they see the call as it was written.
   * If they change the first spelling, that change is the one that counts.
   */
  before(call: HookedCall, caller: Caller): Promise<string | undefined> {
    const { toolName, input } = call;
    return this.#session.dialogs.during(caller, async (asker) => {
      const spelled = spelledForSession(toolName, input, caller, this.#sessionCwd);
      const seen = structuredClone(spelled);
      if (spelled && seen) {
        const [written, meant] = [input.path, spelled.path].map((path) => JSON.stringify(path ?? "").slice(1, -1));
        const refusal = await this.#ask({ ...call, input: seen }, this.#sessionCwd, caller.signal);
        if (refusal !== undefined) return refusal;
        asker.respell = (question) => (written ? question.replaceAll(written, () => String(meant)) : question);
      }
      // A command really runs in the worktree, and a hook that builds a jail for it has to know.
      const isFileTool = !["shell", "other"].includes(kindOf(toolName));
      const refusal = await this.#ask(call, isFileTool ? caller.originOf(caller.cwd) : caller.cwd, caller.signal);
      if (!isDeepStrictEqual(seen, spelled)) call.input = { ...seen, path: targetOf(toolName, seen, this.#sessionCwd) };
      return refusal;
    });
  }

  /** The result as the redactors leave it. */
  async after(call: HookedCall, result: HookedResult, caller: Caller): Promise<HookedResult> {
    const spelled = spelledForSession(call.toolName, call.input, caller, this.#sessionCwd);
    const runner = this.#session.hooks.seenFrom({ signal: caller.signal });
    const event = { type: "tool_result", ...call, input: spelled ?? call.input, ...result };
    const changed = await this.#session.dialogs.during(caller, () => runner.emitToolResult(event as never));
    if (!changed) return result;
    const content = changed.content ?? result.content;
    return {
      content,
      details: changed.details ?? result.details,
      // Pi drops structured content that a hook did not replace along with the text.
      structuredContent: changed.structuredContent,
      isError: changed.isError ?? result.isError,
    };
  }

  async #ask(call: HookedCall, cwd: string, signal: AbortSignal): Promise<string | undefined> {
    const runner = this.#session.hooks.seenFrom({ cwd, signal });
    // As in Pi, a hook that throws blocks the call.
    const verdict = await runner
      .emitToolCall({ type: "tool_call", ...call } as never)
      .catch((error) => ({ block: true, reason: messageOf(error) }));
    signal.throwIfAborted();
    return verdict?.block ? verdict.reason || "Tool execution was blocked" : undefined;
  }
}
