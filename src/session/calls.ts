import type { DiscoveryGlobal } from "@earendil-works/pi-codemode/discovery";
import { messageOf } from "../base/errors.ts";
import type { RunServices } from "../children/child.ts";
import { Children } from "../children/children.ts";
import { classifyTool } from "../classify/tool.ts";
import type { AskName, CallName, MergeCall, SpawnCall, TreeDiffCall, WorkflowCall } from "../engine/protocol.ts";
import { queryFleet } from "../fleet/query.ts";
import { allTools, answerLookup } from "../tools/discovery.ts";
import { glob } from "../tools/glob.ts";
import { Models } from "../tools/models.ts";
import { OfferedTools } from "../tools/offered.ts";
import { SnippetTools } from "../tools/snippet-tools.ts";
import { TreeLock } from "../workflows/tree-lock.ts";
import { Workflows } from "../workflows/workflows.ts";
import type { Bindings } from "./console-values.ts";
import { gitDiff, markStageStart, stageDiffs } from "./diffs.ts";
import { answerMerge } from "./merge-call.ts";
import type { Shared } from "./shared.ts";
import { SnippetCalls } from "./snippet-calls.ts";
import { readStore } from "./stored-values.ts";

export interface CallsSetup {
  services: RunServices;
  shared: Shared;
  bindings: Bindings | undefined;
  /** Fails the run. */
  halt(reason: string): void;
}

export interface Call {
  name: CallName;
  args: unknown;
  controller: AbortController;
  /** Asks the guest what its zod schema has against a value. */
  refine(value: unknown): Promise<string[]>;
}

/** Passes what a snippet asks of the host to the part that answers it. */
export class Calls {
  readonly children: Children;
  readonly workflows: Workflows;
  readonly tree: TreeLock;
  readonly #setup: CallsSetup;
  readonly #tools: SnippetTools;
  readonly #snippetCalls: SnippetCalls;
  readonly #models: Models;
  #stored: Map<string, unknown> | undefined;

  constructor(setup: CallsSetup) {
    const { services, shared, halt } = setup;
    const { host, config, places, state, calls, limits, history } = services;
    const tree = new TreeLock(shared.tree);
    this.#setup = setup;
    this.tree = tree;
    this.#models = new Models(host.models.catalog, limits.budget);
    this.#tools = new SnippetTools(new OfferedTools(calls.grant, classifyTool(services, this.#models)), calls, config);
    this.#snippetCalls = new SnippetCalls(this.#tools, services);
    this.workflows = new Workflows({ state, config, places, tree, history });
    this.children = new Children({ services, slots: shared.childSlots, tree, workflows: this.workflows, halt });
  }

  async ask(name: AskName, args: unknown): Promise<unknown> {
    switch (name) {
      case "toolNames":
        return this.#tools.offered.names();
      case "allTools":
        return allTools(this.#tools.offered);
      case "missingTool":
        return this.#tools.missing(String(args));
      case "load":
        this.#stored ??= readStore(this.#setup.services.host);
        return this.#stored.get(String(args));
      case "binding":
        return JSON.parse(this.#setup.bindings?.json(String(args)) ?? "null");
    }
  }

  async answer(call: Call): Promise<unknown> {
    const { services } = this.#setup;
    const { signal } = call.controller;
    const { name, method, args } = (call.args ?? {}) as { name: string; method: string; args: unknown[] };
    switch (call.name) {
      case "spawn":
        return this.children.spawn(call.args as SpawnCall, call.controller, call.refine);
      case "tool":
        return this.#snippetCalls.call(String(name), args ?? {}, signal);
      case "workflow":
        return this.#workflowStep(call.args as WorkflowCall, signal);
      case "treeDiff":
        return stageDiffs(call.args as TreeDiffCall, this.workflows, services, signal);
      case "glob":
        return glob(call.args, this.#tools, signal);
      case "gitDiff":
        return gitDiff(call.args, services, signal);
      case "merge":
        return this.#merge(call.args as MergeCall, signal);
      case "discover":
        return answerLookup(this.#tools.offered, method as DiscoveryGlobal, args, signal, services.host);
      case "models":
        return this.#models.answer(this.#tools, method, args, signal);
      case "fleet":
        return this.#fleet(method, args, signal);
    }
  }

  async #workflowStep(call: WorkflowCall, signal: AbortSignal): Promise<unknown> {
    try {
      const answer = await this.workflows.step(call, signal);
      const stage = call.step === "hold" && this.workflows.find(call.stage);
      if (stage && call.step === "hold") await markStageStart(stage, call.cwd, this.#setup.services);
      return answer;
    } catch (error) {
      // The snippet gets this as a value, and may never look at it.
      if (call.step === "open")
        this.#setup.services.state.note("workflow", `A workflow did not run. ${messageOf(error)}`);
      throw error;
    }
  }

  async #fleet(method: string, args: unknown[], signal: AbortSignal): Promise<unknown> {
    const { services, shared } = this.#setup;
    const { state } = services;
    const modelsSession = state.run.entry === "tool" ? state.run.sessionId : undefined;
    if (method !== "wait" && method !== "cancel") return queryFleet(shared.openFleet(), method, args[0], modelsSession);
    const waited = await shared.background.answer(method, args, state.run, signal);
    if (waited.done && state.run.entry === "tool")
      state.readResults.set(waited.id, method === "wait" ? (waited.text ?? "") : "");
    return waited;
  }

  #merge(call: MergeCall, signal: AbortSignal): Promise<unknown> {
    return this.tree.alone(this.workflows.find(call.stage), signal, () =>
      answerMerge(call, this.#setup.services, this.children.earlier, this.#snippetCalls, signal),
    );
  }
}
