import type { RunServices } from "../children/child.ts";
import { keyOf } from "../children/plan.ts";
import type { Tool } from "../ports.ts";
import { realPath } from "../reuse/file-states.ts";
import { RequestScope } from "../reuse/history.ts";
import type { SnippetTools } from "../tools/snippet-tools.ts";
import { describeCall } from "../tools/tool-calls.ts";

/** Why a call's value may not be what the snippet takes it for. */
function caveatOf({ name, kind }: Tool, args: unknown, value: unknown): string | undefined {
  if (kind === "shell" && (value as { truncated?: unknown } | null)?.truncated === true)
    return `The snippet got only a part of the output of ${describeCall(name, args)}`;
  if (kind === "search" && typeof value === "string" && /^\.git\/./m.test(value))
    return `Some hits of ${describeCall(name, args)} are inside .git. Give it a path, or use glob().`;
  return undefined;
}

/** A snippet's own tool calls, as a resume has to know them: it makes them again, and what they change is the run's own doing. */
export class SnippetCalls {
  readonly #tools: SnippetTools;
  readonly #services: RunServices;
  readonly #made = new RequestScope("calls", 0);

  constructor(tools: SnippetTools, services: RunServices) {
    this.#tools = tools;
    this.#services = services;
  }

  async call(name: string, args: unknown, signal: AbortSignal): Promise<unknown> {
    const { state, history } = this.#services;
    const { changes } = history;
    // A name that is no tool's is turned down, and audited, by the call itself.
    const tool = await this.#tools.offered.find(name, signal).catch(() => undefined);
    const call = async (): Promise<unknown> => {
      const value = await this.#tools.call(name, args, signal);
      const caveat = tool && caveatOf(tool, args, value);
      if (caveat) state.note(tool.kind, caveat);
      return value;
    };
    if (tool?.readOnly) return call();
    const { effects = [], cwd } = state.run;
    if (tool && !effects.includes(tool.name)) state.update({ effects: [...effects, tool.name] });
    const key = keyOf([name, args]);
    const by = `call ${key} ${this.#made.take(key).occurrence}`;
    try {
      // Before the first child, no work can have read anything.
      if (!tool || tool.kind === "other" || state.children.length === 0) return await call();
      const target = tool.target?.(args, cwd);
      return (
        await changes.watch({ by, since: changes.now() }, target === undefined ? cwd : [realPath(target)], call, args)
      ).value;
    } finally {
      changes.report(by);
    }
  }

  /** Resolves to a command's output if it fails. Throws if the session does not run it. */
  async check(command: string, signal: AbortSignal): Promise<string | undefined> {
    const shell = this.#tools.offered.list().find(({ kind }) => kind === "shell");
    if (!shell) throw new Error("A check is a shell command, and this session has no shell for the snippet.");
    const result = (await this.call(shell.name, { command }, signal).catch((error: Error) => {
      // An extension's shell tells of a failed command by failing itself.
      if (shell.builtin || signal.aborted) throw error;
      return { output: error.message, exit_code: 1 };
    })) as { output?: string; exit_code?: number };
    return result.exit_code ? `${result.output}\nThe check exited with code ${result.exit_code}.`.trim() : undefined;
  }
}
