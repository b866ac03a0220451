import { resolve } from "node:path";
import type { DiscoveryGlobal } from "@earendil-works/pi-codemode/discovery";
import { messageOf } from "../base/errors.ts";
import type { RunServices } from "../children/child.ts";
import { Children } from "../children/children.ts";
import { classifyTool } from "../classify/tool.ts";
import type { AskName, CallName, SpawnCall, TreeDiffCall, WorkflowCall } from "../engine/protocol.ts";
import { queryFleet } from "../fleet/query.ts";
import { treeDiff } from "../git/tree-diff.ts";
import type { Journal } from "../store/journal.ts";
import { allTools, answerLookup } from "../tools/discovery.ts";
import { Models } from "../tools/models.ts";
import { OfferedTools } from "../tools/offered.ts";
import { SnippetTools } from "../tools/snippet-tools.ts";
import { TreeLock } from "../workflows/tree-lock.ts";
import { Workflows } from "../workflows/workflows.ts";
import type { Bindings } from "./console-values.ts";
import type { Shared } from "./run-request.ts";
import { readStore } from "./stored-values.ts";

export interface CallsSetup {
  services: RunServices;
  shared: Shared;
  journal: Journal;
  bindings: Bindings | undefined;
  onJournalError(error: unknown): void;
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
  readonly #models: Models;
  #stored: Map<string, unknown> | undefined;

  constructor(setup: CallsSetup) {
    const { services, shared, journal, onJournalError, halt } = setup;
    const { host, config, places, state, calls, limits } = services;
    const tree = new TreeLock(shared.tree);
    this.#setup = setup;
    this.tree = tree;
    this.#models = new Models(host.models.catalog, limits.budget);
    this.#tools = new SnippetTools(new OfferedTools(calls.grant, classifyTool(services, this.#models)), calls, config);
    this.workflows = new Workflows({ state, config, places, tree, onJournalError });
    this.children = new Children({
      services,
      slots: shared.childSlots,
      tree,
      workflows: this.workflows,
      journal,
      halt,
    });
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
    const { services, shared } = this.#setup;
    const { signal } = call.controller;
    const { name, method, args } = (call.args ?? {}) as { name: string; method: string; args: unknown[] };
    switch (call.name) {
      case "spawn":
        return this.children.spawn(call.args as SpawnCall, call.controller, call.refine);
      case "tool":
        return this.#tools.call(String(name), args ?? {}, signal);
      case "workflow":
        return this.#workflowStep(call.args as WorkflowCall, signal);
      case "treeDiff":
        return this.#treeDiff(call.args as TreeDiffCall, signal);
      case "discover":
        return answerLookup(this.#tools.offered, method as DiscoveryGlobal, args, signal);
      case "models":
        return this.#models.answer(this.#tools, method, args, signal);
      case "fleet":
        return queryFleet(
          shared.openFleet(),
          method,
          args[0],
          services.calls.grant.by === "model" ? services.host.sessionId : undefined,
        );
    }
  }

  async #workflowStep(call: WorkflowCall, signal: AbortSignal): Promise<unknown> {
    try {
      return await this.workflows.step(call, signal);
    } catch (error) {
      // The snippet gets this as a value, and may never look at it.
      if (call.step === "open")
        this.#setup.services.state.note("workflow", `A workflow did not run. ${messageOf(error)}`);
      throw error;
    }
  }

  async #treeDiff({ base, cwd, stage, point }: TreeDiffCall, signal: AbortSignal): Promise<string> {
    const { host, state, calls } = this.#setup.services;
    const directory = resolve(host.cwd, base, cwd);
    const caller = calls.caller(signal);
    const now = await treeDiff(
      directory,
      async (path) => "versions" in (await calls.show(path, [], caller)),
      () => calls.grant.mayRunPrograms(caller),
    );
    if (now === undefined) {
      state.note("treeDiff", `${directory} is not in a git repository, so ctx.treeDiffs is empty.`);
      return "";
    }
    // By now a replayed stage's tree has later stages' edits too, which would change the prompts that quote its diff.
    const journals = [this.#setup.journal, this.workflows.find(stage)?.workflow.journal].flatMap((each) => each ?? []);
    const tree = `${stage.id} ${point}`;
    const [diff = now] = journals.flatMap((each) => each.earlierTree(tree, now) ?? []);
    for (const each of journals) each.keepTree(tree, diff);
    return diff;
  }
}
