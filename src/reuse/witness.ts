import { statSync } from "node:fs";
import { dirname } from "node:path";

import { movedPath } from "../base/files.ts";
import { type Tool, type ToolOutcome, textOf } from "../ports.ts";
import type { Evidence } from "../store/conversations.ts";
import type { RunCaller, ToolCalls } from "../tools/tool-calls.ts";
import type { Writer } from "./authorship.ts";
import { realPath } from "./file-states.ts";
import type { OwnChanges } from "./own-changes.ts";
import { digestOf } from "./rule.ts";

export interface Witnessed {
  outcome: ToolOutcome;
  evidence: Evidence[];
}

/** Makes one child's tool calls, and notes for each what rule.ts will need to tell whether it still holds. */
export class Witness {
  readonly #changes: OwnChanges;
  readonly #calls: ToolCalls;
  readonly #caller: RunCaller;
  readonly #writer: Writer;
  /** For a worktree child: when the copy was made, and the project's tree then if its tools can read any of it. */
  readonly #copied: Evidence | undefined;
  /** The project's files that a worktree child has touched. From then on it sees its own version of them. */
  readonly #touched = new Set<string>();

  constructor(changes: OwnChanges, calls: ToolCalls, caller: RunCaller, writer: Writer, copied?: Evidence) {
    this.#changes = changes;
    this.#calls = calls;
    this.#caller = caller;
    this.#writer = writer;
    this.#copied = copied;
  }

  /** `onEffect` is called just before a call that may change something. May throw. */
  async call(tool: Tool, args: unknown, onEffect: () => void): Promise<Witnessed> {
    const { cwd, copy, originOf } = this.#caller;
    const target = tool.target?.(args, originOf(cwd));
    const path = target && realPath(originOf(target));
    const copied = copy && path && movedPath(path, copy.of, copy.path);
    const call = (): Promise<ToolOutcome> => {
      if (!tool.readOnly && tool.kind !== "read" && tool.kind !== "search") onEffect();
      return this.#calls.call(tool, args, this.#caller);
    };
    if (tool.kind === "read" || tool.kind === "search") return this.#look(tool, call, path, copied || undefined);

    const stateBefore = copied ? this.#changes.stateOf(copied) : undefined;
    const inProject = path === undefined ? !copy && !tool.readOnly : !copied;
    const { value: outcome, tree } = inProject
      ? await this.#changes.watch(this.#writer, path === undefined ? cwd : [path], call, args)
      : { value: await call(), tree: undefined };
    const at = this.#changes.now();
    if (outcome.denied) return { outcome, evidence: [{ at, denied: true }] };
    // What an extension's tool reads lies outside the project, for all we know, and cannot be checked.
    if (tool.kind === "other") return { outcome, evidence: [] };
    const ofCopy = this.#copied?.tree === undefined ? [] : [this.#copied];
    if (path === undefined) return { outcome, evidence: ofCopy.length > 0 ? ofCopy : [{ at, tree }] };
    if (!copied) return { outcome, evidence: [{ at, path, state: this.#changes.stateOf(path) }] };
    // A patch fits while the file that it changes is as it was.
    const original = this.#original(path, stateBefore as string, at);
    this.#touched.add(path);
    return { outcome, evidence: original.length > 0 ? original : ofCopy };
  }

  /** Evidence of a project's file, if `state` in the copy is a version that the project has had, and not the child's own. */
  #original(path: string, state: string, at: number): Evidence[] {
    if (this.#touched.has(path)) return [];
    if (state === this.#changes.stateOf(path)) return [{ at, path, state }];
    const copiedAt = this.#copied?.at ?? at;
    // Deleting a file changes its folder.
    const { ctimeMs = 0 } =
      statSync(path, { throwIfNoEntry: false }) ?? statSync(dirname(path), { throwIfNoEntry: false }) ?? {};
    return ctimeMs >= copiedAt ? [{ at: copiedAt, path, state }] : [];
  }

  async #look(
    tool: Tool,
    call: () => Promise<ToolOutcome>,
    path: string | undefined,
    copied: string | undefined,
  ): Promise<Witnessed> {
    const changes = this.#changes;
    const at = changes.now();
    const state = tool.kind === "read" && path !== undefined ? changes.stateOf(copied ?? path) : undefined;
    const outcome = await call();
    const digest = digestOf(tool, outcome);
    if (state !== undefined && path !== undefined) {
      if (!copied || outcome.denied) return { outcome, evidence: [{ at, digest, path, state }] };
      return { outcome, evidence: this.#original(path, state, at) };
    }
    // A search that stopped at its limit shows other hits each time, so only an unchanged tree can vouch for it.
    if (!tool.hitsOf?.(textOf(outcome.content)).cut) return { outcome, evidence: [{ at, digest }] };
    const tree = await changes.scan(this.#caller.originOf(this.#caller.cwd));
    return { outcome, evidence: [{ at: changes.now(), digest, tree }] };
  }
}
