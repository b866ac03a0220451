import type { RunServices } from "../children/child.ts";
import { keyOf } from "../children/plan.ts";
import { Scope } from "../reuse/history.ts";
import type { SnippetTools } from "../tools/snippet-tools.ts";

/** A snippet's own tool calls, as a resume has to know them: it makes them again, and what they change is the run's own doing. */
export class SnippetCalls {
  readonly #tools: SnippetTools;
  readonly #services: RunServices;
  readonly #made = new Scope("calls", 0);

  constructor(tools: SnippetTools, services: RunServices) {
    this.#tools = tools;
    this.#services = services;
  }

  async call(name: string, args: unknown, signal: AbortSignal): Promise<unknown> {
    const { state, history } = this.#services;
    const { changes } = history;
    // A name that is no tool's is turned down, and audited, by the call itself.
    const tool = await this.#tools.offered.find(name, signal).catch(() => undefined);
    if (tool?.readOnly) return this.#tools.call(name, args, signal);
    const { effects = [], cwd } = state.run;
    if (tool && !effects.includes(tool.name)) state.update({ effects: [...effects, tool.name] });
    const key = keyOf([name, args]);
    const by = `call ${key} ${this.#made.take(key).occurrence}`;
    const call = (): Promise<unknown> => this.#tools.call(name, args, signal);
    try {
      // Before the first child, no work can have read anything.
      if (!tool || tool.kind === "other" || state.children.length === 0) return await call();
      const target = tool.target?.(args, cwd);
      return (await changes.watch({ by, since: changes.now() }, target === undefined ? cwd : [target], call)).value;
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
