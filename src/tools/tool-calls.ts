import { unlessAborted } from "../base/abort.ts";
import { messageOf } from "../base/errors.ts";
import { movedPath, sha256 } from "../base/files.ts";
import { clip, oneLine } from "../base/text.ts";
import type { Budget } from "../budget/budget.ts";
import { markJobs } from "../engine/kill-subprocesses.ts";
import { type Caller, type Copy, failedCall, type Shown, type Tool, type ToolOutcome, textOf } from "../ports.ts";
import type { Denial } from "../snippet-api/types.ts";
import type { RunState } from "../state/run-state.ts";
import type { Audit } from "../store/audit.ts";
import type { ChildRecord } from "../store/records.ts";
import type { Grant } from "./grant.ts";

/** How long a cancelled tool may take to stop before the run ends without it. */
const STOP_GRACE_MS = 1000;
const ERROR_BYTES = 2048;

/** Who makes a call: a child, or else the snippet. */
export interface RunCaller extends Caller {
  child?: ChildRecord;
}

/** A call in a few words, such as `write src/a.ts`. */
export function describeCall(tool: string, args: unknown): string {
  const { command, pattern, path } = (args ?? {}) as Record<string, unknown>;
  return oneLine(`${tool} ${command ?? pattern ?? path ?? ""}`, 100);
}

/** Every tool call of a run passes here, whoever makes it, and leaves its line in the audit log. */
export class ToolCalls {
  readonly grant: Grant;
  readonly state: RunState;
  /** The run's worktrees. */
  readonly copies = new Set<Copy>();
  readonly #audit: Audit;
  readonly #budget: Budget;

  constructor(grant: Grant, state: RunState, audit: Audit, budget: Budget) {
    this.grant = grant;
    this.state = state;
    this.#audit = audit;
    this.#budget = budget;
  }

  caller(signal: AbortSignal, child?: ChildRecord, cwd = this.state.run.cwd, copy?: Copy): RunCaller {
    return {
      signal,
      cwd,
      copy,
      child,
      label: child?.label,
      originOf: (path) => [...this.copies].flatMap((each) => movedPath(path, each.path, each.of) ?? [])[0] ?? path,
      markJobs: () => markJobs(this.state.run.id),
      onAsk: () => this.state.ask(child),
    };
  }

  /** Never rejects. */
  async call(tool: Tool, args: unknown, caller: RunCaller): Promise<ToolOutcome> {
    const { signal, child } = caller;
    const started = performance.now();
    let outcome: ToolOutcome;
    let refused: boolean;
    try {
      signal.throwIfAborted();
      this.grant.revoked.throwIfAborted();
      outcome = await unlessAborted(tool.call(args, caller), signal, STOP_GRACE_MS);
      refused = outcome.denied === true;
    } catch (error) {
      outcome = failedCall(messageOf(error));
      refused = true;
    }
    if (outcome.usage) this.#budget.charge(outcome.usage);
    if (outcome.denied) this.state.deny(denialOf(tool.name, args, textOf(outcome.content)), child);
    const durationMs = Math.round((performance.now() - started) * 100) / 100;
    const failure = signal.aborted ? "cancelled" : refused ? "refused" : "error";
    const result =
      outcome.isError || refused
        ? { outcome: failure, error: clip(textOf(outcome.content), ERROR_BYTES) }
        : { outcome: "ok", ...measure(outcome) };
    this.#audit.write("tool_call", {
      child: child?.runId,
      tool: tool.name,
      args,
      durationMs,
      ...result,
      ...outcome.audit,
    });
    return outcome;
  }

  /** Audits a call that was not made. */
  refuse(tool: string, args: unknown, error: string, child?: ChildRecord): void {
    const result = { outcome: "refused", durationMs: 0, error: clip(error, ERROR_BYTES) };
    this.#audit.write("tool_call", { child: child?.runId, tool, args, ...result });
  }

  /** Versions of a file's text, as far as they may go into a prompt. A refusal is audited. */
  async show(path: string, versions: string[], caller: RunCaller): Promise<Shown> {
    const shown = await this.grant.show(path, versions, caller);
    if ("withheld" in shown) this.refuse("read", { path }, shown.withheld, caller.child);
    return shown;
  }
}

export function denialOf(tool: string, args: unknown, reason: string): Denial {
  return { tool, call: describeCall(tool, args), reason: oneLine(reason, 300) };
}

/** The size and digest of a result: of its text where that is all there is, else of its JSON. */
function measure({ structured, content }: ToolOutcome): { resultBytes: number; resultSha256: string } {
  const value = structured ?? (content.every(({ type }) => type === "text") ? textOf(content) : content);
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return { resultBytes: Buffer.byteLength(text), resultSha256: sha256(text) };
}
