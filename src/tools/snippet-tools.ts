import { messageOf } from "../base/errors.ts";
import { Slots } from "../base/slots.ts";
import type { Config } from "../config/settings.ts";
import { type Tool, type ToolOutcome, textOf } from "../ports.ts";
import type { RunState } from "../state/run-state.ts";
import { CallLimits } from "./call-limits.ts";
import type { OfferedTools } from "./offered.ts";
import type { ToolCalls } from "./tool-calls.ts";

/** A snippet's own tool calls: the config's limits on them, and the value that each gives. */
export class SnippetTools {
  readonly offered: OfferedTools;
  readonly state: RunState;
  readonly #calls: ToolCalls;
  readonly #slots: Slots;
  readonly #limits: CallLimits;

  constructor(offered: OfferedTools, calls: ToolCalls, config: Config) {
    this.offered = offered;
    this.state = calls.state;
    this.#calls = calls;
    this.#slots = new Slots(config.maxToolConcurrency);
    this.#limits = new CallLimits(config, calls.grant.toolbox);
  }

  /** Answers `tools.<name>(args)`. Rejects if the call is refused, or fails without a structured result. */
  async call(wanted: string | Tool, args: unknown, signal: AbortSignal): Promise<unknown> {
    let tool: Tool;
    try {
      tool = typeof wanted === "string" ? await this.offered.find(wanted, signal) : wanted;
      this.#limits.count(tool.name);
    } catch (error) {
      this.#calls.refuse(typeof wanted === "string" ? wanted : wanted.name, args, messageOf(error));
      throw error;
    }
    // A cancelled call goes on without a slot, to be turned down and audited.
    const admitted = await this.#slots.take(signal);
    const outcome = await this.#calls.call(tool, args, { ...this.#calls.caller(signal), wantsData: true });
    if (admitted) this.#slots.give();
    return valueOfCall(tool, outcome);
  }

  /** What to tell a snippet that names a tool which is not there. */
  missing(name: string): string {
    const error = `tools.${name} does not exist. ${this.offered.whyMissing(name)}`;
    this.#calls.refuse(name, undefined, error);
    return error;
  }
}

function valueOfCall(tool: Tool, { structured, content, isError, denied }: ToolOutcome): unknown {
  if ((tool.outputSchema || tool.builtin) && structured !== undefined) return structured;
  const text = textOf(content);
  if (isError || denied) throw new Error(text || `Tool "${tool.name}" failed`);
  return text;
}
