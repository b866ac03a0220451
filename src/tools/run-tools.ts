import { existsSync } from "node:fs";
import { comparableName, findToolNamed, pendingNamespaceOf } from "@earendil-works/pi-codemode/names";
import { unlessAborted } from "../base/abort.ts";
import { messageOf } from "../base/errors.ts";
import { sha256 } from "../base/files.ts";
import { Slots } from "../base/slots.ts";
import { clip, nearest } from "../base/text.ts";
import type { Config } from "../config/settings.ts";
import type { ToolNames } from "../engine/protocol.ts";
import { type Tool, type Toolbox, type ToolOutcome, textOf } from "../ports.ts";
import { type Budget, reached } from "../session/budget.ts";
import type { Audit } from "../store/audit.ts";
import { moved, targetOf } from "./file-paths.ts";

const PENDING_WAIT_MS = 60_000;
/** How long a cancelled tool may take to stop before the run ends without it. */
const STOP_GRACE_MS = 1000;
const DEFAULT_CALL_LIMITS = { classify: 2000 };

export type Audience = "snippet" | "child";

interface GateSetup {
  toolbox: Toolbox;
  /** Ours, for snippets alone. A session's tool of the same name wins. */
  extras: Tool[];
  byModel: boolean;
  config: Config;
  audit: Audit;
  budget: Budget;
}

/** The one way from a snippet or a child to a tool: what is offered, how often, and the audit line of each call. */
export class ToolGate {
  /** The run's worktrees, each with the repository that it is a copy of. */
  readonly copies = new Set<{ path: string; of: string }>();
  /** The config's `readOnly` binds only the model's runs. */
  readonly readOnly: boolean;
  readonly #setup: GateSetup;
  readonly #slots: Slots;
  readonly #limits: Map<string, number>;
  readonly #counts = new Map<string, number>();
  readonly #offered = new Map<Audience, Tool[]>();
  #calls = 0;

  constructor(setup: GateSetup) {
    this.#setup = setup;
    this.readOnly = setup.byModel && setup.config.readOnly;
    this.#slots = new Slots(setup.config.maxToolConcurrency);
    const limits = Object.entries({ ...DEFAULT_CALL_LIMITS, ...setup.config.toolCallLimits });
    this.#limits = new Map(limits.map(([name, limit]) => [comparableName(name), limit]));
  }

  offered(audience: Audience): Tool[] {
    const tools = this.#offered.get(audience) ?? this.#all(audience).filter((tool) => tool.readOnly || !this.readOnly);
    this.#offered.set(audience, tools);
    return tools;
  }

  pending(): ReturnType<Toolbox["pending"]> {
    return this.#setup.toolbox.pending();
  }

  names(): ToolNames {
    // A server may have connected since the list was made, and would then be in neither part.
    this.refresh();
    return {
      names: this.offered("snippet").map(({ name }) => name),
      pending: this.pending().map(({ namespace }) => namespace.name),
    };
  }

  refresh(): void {
    this.#offered.clear();
  }

  /** Waits a minute at most. Resolves to why the namespace's tools did not come, if they did not. */
  async waitFor(namespace: string, signal: AbortSignal): Promise<string | undefined> {
    const ready = this.pending().find((each) => each.namespace.name === namespace)?.ready ?? Promise.resolve();
    const late = AbortSignal.timeout(PENDING_WAIT_MS);
    const problem = await unlessAborted(unlessAborted(ready, late), signal).then(
      () => undefined,
      (error) =>
        `${namespace} ${late.aborted ? "is still connecting after a minute" : `failed to connect: ${messageOf(error)}`}`,
    );
    signal.throwIfAborted();
    this.refresh();
    return problem;
  }

  /** Finds a tool by any spelling, waiting for its server if need be. Throws with the reason and the choices. */
  async find(audience: Audience, name: string, signal: AbortSignal): Promise<Tool> {
    let tool = findToolNamed(this.offered(audience), name);
    if (tool) return tool;
    const server = pendingNamespaceOf(name, this.names().pending);
    const problem = server && (await this.waitFor(server, signal));
    tool = findToolNamed(this.offered(audience), name);
    if (tool) return tool;
    throw new Error(`Tool "${name}" is not available: ${problem ?? this.whyMissing(audience, name)}`);
  }

  whyMissing(audience: Audience, name: string): string {
    const names = this.offered(audience).map((tool) => tool.name);
    const meant = nearest(name, names);
    const choices = `Available: ${names.slice(0, 30).join(", ") || "none"}${names.length > 30 ? ", … (search with api())" : ""}.`;
    if (comparableName(name) === "codemode") return `Snippets and children cannot start other snippets. ${choices}`;
    if (this.readOnly && findToolNamed(this.#all(audience), name)) {
      return `readOnly is set in configs/codemode.json, and this tool is not read-only. ${choices}`;
    }
    const reason = this.#setup.toolbox.whyAbsent(name) ?? (meant ? `Did you mean ${meant}?` : "There is no such tool.");
    return `${reason} ${choices}`;
  }

  /** Audits a call that was not made. */
  refuse(tool: string, args: unknown, error: string, child?: string): void {
    this.#setup.audit.write("tool_call", {
      child,
      tool,
      args,
      outcome: "refused",
      durationMs: 0,
      error: clip(error, 2048),
    });
  }

  /** A snippet's own call, which counts against the run's limits. */
  async callForSnippet(name: string, args: unknown, signal: AbortSignal, cwd: string, known?: Tool): Promise<unknown> {
    let tool: Tool;
    try {
      tool = known ?? (await this.find("snippet", name, signal));
      this.#count(tool.name);
    } catch (error) {
      this.refuse(name, args, messageOf(error));
      throw error;
    }
    const admitted = await this.#slots.take(signal);
    const outcome = await this.call(tool, args, signal, cwd);
    if (admitted) this.#slots.give();
    if (tool.outputSchema && outcome.structured !== undefined) return outcome.structured;
    const text = textOf(outcome.content);
    if (outcome.isError) throw new Error(text || `Tool "${tool.name}" failed`);
    return text;
  }

  /** Makes a call and audits it. Never rejects. */
  async call(tool: Tool, args: unknown, signal: AbortSignal, cwd: string, child?: string): Promise<ToolOutcome> {
    const started = performance.now();
    let outcome: ToolOutcome;
    let refused = false;
    try {
      signal.throwIfAborted();
      if (this.#setup.byModel && this.copies.size > 0) await this.#askAboutOriginal(tool, args, signal, cwd);
      outcome = await unlessAborted(tool.call(args, signal, cwd), signal, STOP_GRACE_MS);
    } catch (error) {
      outcome = { content: [{ type: "text", text: messageOf(error) }], isError: true };
      refused = true;
    }
    if (outcome.usage) this.#setup.budget.charge(outcome.usage);
    const durationMs = Math.round((performance.now() - started) * 100) / 100;
    const failure = signal.aborted ? "cancelled" : refused ? "refused" : "error";
    const result = outcome.isError
      ? { outcome: failure, error: clip(textOf(outcome.content), 2048) }
      : { outcome: "ok", ...measure(outcome) };
    this.#setup.audit.write("tool_call", { child, tool: tool.name, args, durationMs, ...result, ...outcome.audit });
    return outcome;
  }

  /** For files that we read on the model's behalf: it gets only those that its own `read` may open. */
  async mayRead(path: string, signal: AbortSignal, cwd: string): Promise<boolean> {
    const read = this.offered("snippet").find(({ name }) => name === "read");
    if (!this.#setup.byModel || !read) return !this.#setup.byModel;
    const outcome = await this.call(read, { path, limit: 1 }, signal, cwd);
    signal.throwIfAborted();
    return !outcome.isError || /^(ENOENT|EISDIR)\b/.test(textOf(outcome.content));
  }

  /** A hook that guards a path does not know its copy in a worktree. Throws if it keeps the original from the model. */
  async #askAboutOriginal(tool: Tool, args: unknown, signal: AbortSignal, cwd: string): Promise<void> {
    const target = tool.name === "write" ? undefined : targetOf(tool.name, args, cwd);
    const [path] = [...this.copies].flatMap((copy) => (target && moved(target, copy.path, copy.of)) ?? []);
    if (!path || !existsSync(path)) return;
    if (/^(read|edit)$/.test(tool.name)) {
      if (await this.mayRead(path, signal, cwd)) return;
      throw new Error(`This is a copy of ${path}, which the session does not let the model read.`);
    }
    const { isError, content } = await this.call(tool, { ...(args as object), path }, signal, cwd);
    if (isError) throw new Error(textOf(content));
  }

  /** Whether git may run the repository's own programs, such as filters. For the model that is as good as a shell. */
  async mayRunPrograms(signal: AbortSignal): Promise<boolean> {
    const { byModel, toolbox } = this.#setup;
    const about = "// git, with this repository's filters and submodules";
    return !byModel || (!this.readOnly && (await toolbox.whyNoShell(about, signal)) === undefined);
  }

  #all(audience: Audience): Tool[] {
    const { toolbox, extras } = this.#setup;
    if (audience === "child") return toolbox.forChildren();
    const own = toolbox.forSnippet();
    return [...own, ...extras.filter((extra) => !own.some(({ name }) => name === extra.name))];
  }

  #count(name: string): void {
    const { maxToolCalls } = this.#setup.config;
    const key = comparableName(name);
    const made = this.#counts.get(key) ?? 0;
    const limit = this.#limits.get(key);
    if (limit !== undefined && made >= limit) throw new Error(reached(`toolCallLimits.${name}`, limit));
    if (this.#calls >= maxToolCalls) throw new Error(reached("maxToolCalls", maxToolCalls));
    this.#calls++;
    this.#counts.set(key, made + 1);
  }
}

/** The size and digest of a result: of its text where that is all there is, else of its JSON. */
function measure({ structured, content }: ToolOutcome): { resultBytes: number; resultSha256: string } {
  const value = structured ?? (content.every(({ type }) => type === "text") ? textOf(content) : content);
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return { resultBytes: Buffer.byteLength(text), resultSha256: sha256(text) };
}
