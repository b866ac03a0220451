import { resolve } from "node:path";
import type { DiscoveryGlobal } from "@earendil-works/pi-codemode/discovery";
import { Outages } from "../agent/retry.ts";
import type { Children } from "../children/children.ts";
import { classifyTool } from "../classify/tool.ts";
import type { Config } from "../config/settings.ts";
import type { AskName, CallName, SpawnCall, TreeDiffCall, WorkflowCall } from "../engine/protocol.ts";
import type { Fleet } from "../fleet/fleet.ts";
import type { Host } from "../ports.ts";
import type { Audit } from "../store/audit.ts";
import type { Journal } from "../store/journal.ts";
import type { Recorder } from "../store/recorder.ts";
import type { Models } from "../tools/models.ts";
import { ToolGate } from "../tools/run-tools.ts";
import type { Workflows } from "../workflows/workflows.ts";
import { Budget } from "./budget.ts";
import type { Bindings } from "./console-values.ts";
import { readStore } from "./stored-values.ts";

/** How many more spawns a snippet may ask for once it has been told that a budget is spent. */
const ASKS_PAST_LIMIT = 100;
/** How far the queue may outgrow what the run could ever pay for. */
const QUEUE_PAST_LIMIT = 10_000;

export interface CallsSetup {
  host: Host;
  config: Config;
  recorder: Recorder;
  audit: Audit;
  journal: Journal;
  byModel: boolean;
  bindings: Bindings | undefined;
  openFleet(): Promise<Fleet>;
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

function once<T>(make: () => T): () => T {
  let made: { value: T } | undefined;
  return () => {
    made ??= { value: make() };
    return made.value;
  };
}

/** Answers what a snippet asks of the host. Each part loads when it is first used. */
export class Calls {
  children: Children | undefined;
  workflows: Workflows | undefined;
  readonly #setup: CallsSetup;
  readonly #budget: Budget;
  readonly #outages = new Outages();
  #limit: string | undefined;
  #asksPastLimit = 0;
  #unanswered = 0;
  #working = 0;

  constructor(setup: CallsSetup) {
    this.#setup = setup;
    this.#budget = new Budget(setup.config, setup.recorder);
  }

  readonly #gate = once((): ToolGate => {
    const { host, config, byModel, recorder, audit } = this.#setup;
    const services = { host, recorder, budget: this.#budget, outages: this.#outages, models: this.#models };
    return new ToolGate({
      toolbox: host.toolbox,
      extras: classifyTool(services),
      byModel,
      config,
      audit,
      budget: this.#budget,
    });
  });

  readonly #store = once(() => readStore(this.#setup.host));

  readonly #models = once(async (): Promise<Models> => {
    const { Models } = await import("../tools/models.ts");
    return new Models(this.#setup.host.catalog, this.#budget);
  });

  readonly #children = once(async (): Promise<Children> => {
    const { Children } = await import("../children/children.ts");
    this.children = new Children({ ...this.#setup, gate: this.#gate(), budget: this.#budget, outages: this.#outages });
    return this.children;
  });

  readonly #workflows = once(async (): Promise<Workflows> => {
    const { Workflows } = await import("../workflows/workflows.ts");
    this.workflows = new Workflows(this.#setup);
    return this.workflows;
  });

  async ask(name: AskName, args: unknown): Promise<unknown> {
    switch (name) {
      case "toolNames":
        return this.#gate().names();
      case "allTools":
        return (await import("../tools/discovery.ts")).allTools(this.#gate());
      case "load":
        return this.#store().get(String(args));
      case "binding":
        return JSON.parse(this.#setup.bindings?.json(String(args)) ?? "null");
      case "missingTool": {
        const error = `tools.${args} does not exist. ${this.#gate().whyMissing("snippet", String(args))}`;
        this.#gate().refuse(String(args), undefined, error);
        return error;
      }
    }
  }

  async answer(call: Call): Promise<unknown> {
    const { host, recorder, byModel } = this.#setup;
    const { signal } = call.controller;
    const { name, method, args } = (call.args ?? {}) as { name: string; method: string; args: unknown[] };
    switch (call.name) {
      case "spawn":
        return this.#spawn(call);
      case "tool":
        return this.#gate().callForSnippet(String(name), args ?? {}, signal, host.cwd);
      case "workflow":
        return this.#workflowStep(call.args as WorkflowCall);
      case "treeDiff":
        return this.#treeDiff(call.args as TreeDiffCall, signal);
      case "discover":
        return (await import("../tools/discovery.ts")).answerLookup(
          this.#gate(),
          method as DiscoveryGlobal,
          args,
          signal,
        );
      case "models":
        return (await this.#models()).answer(this.#gate(), method, args, signal);
      case "fleet":
        return (await import("../fleet/query.ts")).queryFleet(
          await this.#setup.openFleet(),
          method,
          args[0],
          byModel ? recorder.run.sessionId : undefined,
        );
    }
  }

  async #spawn({ args, controller, refine }: Call): Promise<unknown> {
    const { config, halt } = this.#setup;
    const call = args as SpawnCall;
    if (call.cancelled) controller.abort(new Error("The child's signal had already fired."));
    if (++this.#unanswered > config.maxSpawns + QUEUE_PAST_LIMIT) {
      halt(
        `The snippet queued ${this.#unanswered} children, far more than the run's maxSpawns limit (${config.maxSpawns}).`,
      );
    }
    const pastLimit = this.#limit !== undefined;
    if (!pastLimit) this.#working++;
    const children = await this.#children();
    const reply = await children.spawn(
      call,
      controller,
      this.workflows?.place(call),
      call.checked ? refine : undefined,
    );
    this.#unanswered--;
    if (!pastLimit) this.#working--;
    if (!reply.limited || reply.result.ok) return reply;
    this.#limit = reply.result.error;
    if (!pastLimit || ++this.#asksPastLimit < ASKS_PAST_LIMIT) return reply;
    // Children that are being paid for get to finish first.
    await this.#untilWorkEnds(controller.signal);
    halt(`The snippet kept spawning past a limit. ${this.#limit}`);
    return reply;
  }

  async #untilWorkEnds(signal: AbortSignal): Promise<void> {
    while (this.#working > 0 && !signal.aborted) await new Promise((resolve) => setTimeout(resolve, 20));
  }

  async #workflowStep(call: WorkflowCall): Promise<unknown> {
    try {
      return await (await this.#workflows()).step(call);
    } catch (error) {
      // The snippet gets this as a value, and may never look at it.
      this.#setup.recorder.note("workflow", `A workflow did not run. ${(error as Error).message}`);
      throw error;
    }
  }

  async #treeDiff({ base, cwd, stage, point }: TreeDiffCall, signal: AbortSignal): Promise<string> {
    const { host, recorder, journal } = this.#setup;
    const directory = resolve(host.cwd, base, cwd);
    const gate = this.#gate();
    const { treeDiff } = await import("../git/tree-diff.ts");
    const now = await treeDiff(
      directory,
      (path) => gate.mayRead(path, signal, host.cwd),
      () => gate.mayRunPrograms(signal),
    );
    if (now === undefined) {
      recorder.note("treeDiff", `${directory} is not in a git repository, so ctx.treeDiffs is empty.`);
      return "";
    }
    // By now a replayed stage's tree has later stages' edits too, which would change the prompts that quote its diff.
    const journals = [journal, this.workflows?.place({ stage })?.journal].flatMap((each) => each ?? []);
    const tree = `${stage.id} ${point}`;
    const [diff = now] = journals.flatMap((each) => each.earlierTree(tree, now) ?? []);
    for (const each of journals) each.keepTree(tree, diff);
    return diff;
  }
}
