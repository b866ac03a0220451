import { statSync } from "node:fs";
import { resolve } from "node:path";
import stringify from "safe-stable-stringify";
import { type Contract, makeContract } from "../agent/contract/contract.ts";
import { sha256 } from "../base/files.ts";
import { remember } from "../base/objects.ts";
import { validate } from "../base/validate.ts";
import { type Options, spawnOptions } from "../config/check-child-options.ts";
import type { SpawnCall } from "../engine/protocol.ts";
import type { Model, Tool } from "../ports.ts";
import type { Conversation, Setup } from "../store/conversations.ts";
import { OfferedTools } from "../tools/offered.ts";
import { AgentTypes, mayUse } from "./agent-types.ts";
import type { RunServices } from "./child.ts";
import { readContextFiles } from "./context-files.ts";
import { type EarlierChildren, PARENT } from "./earlier-children.ts";
import { Gaps } from "./gaps.ts";
import { Skills } from "./skills.ts";
import { childSystemPrompt } from "./system-prompt.ts";

const IN_A_COPY =
  "You work in a private copy of the project, and your changes are handed back as a patch. Use paths relative to your directory.";

/** A request that has passed every check. */
export interface Plan {
  options: Options;
  /** The options with what is inherited and what is default filled in. */
  setup: Setup;
  /** The conversation that it goes on from. */
  parent?: Conversation;
  model: Model;
  tools: Tool[];
  systemPrompt: string;
  contract?: Contract;
  /** What the snippet asked for. A resume gives equal requests the same answer, whatever the session's model is by then. */
  request: RequestContent;
}

export interface RequestContent {
  prompt: string;
  model?: string;
  thinkingLevel?: string;
  tools: string[];
  extra: unknown[];
  outputSchema?: object;
  cwd: string;
  worktree?: true;
  from?: string;
  files?: string[];
}

export function keyOf(content: object): string {
  return sha256(stringify(content) ?? "");
}

/** Subagent extensions set these in the Pi processes that they start. A child that spawned could multiply without end. */
function refuseIfNested(): void {
  const mark = ["PI_SUBAGENT_DEPTH", "PI_SUBAGENT_CHILD"].find(
    (name) => !/^(0|false|)$/i.test(process.env[name] ?? ""),
  );
  if (mark) throw new Error(`This Pi is itself a subagent (${mark} is set), and subagents cannot spawn.`);
}

/** Checks a run's spawns, before any request. */
export class Planner {
  readonly #services: RunServices;
  readonly #earlier: EarlierChildren;
  readonly #offered: OfferedTools;
  readonly #agentTypes: AgentTypes;
  readonly #skills: Skills;
  readonly #models = new Map<string, Model>();
  readonly #contracts = new Map<string, Contract>();
  readonly #contextFiles = new Map<string, Promise<string>>();

  constructor(services: RunServices, earlier: EarlierChildren) {
    this.#services = services;
    this.#earlier = earlier;
    this.#offered = new OfferedTools(services.calls.grant);
    const gaps = new Gaps(services.state);
    this.#agentTypes = new AgentTypes(services, this.#offered, gaps);
    this.#skills = new Skills(services, gaps);
  }

  /** Throws with the cause and the valid choices. */
  async plan(call: SpawnCall, signal: AbortSignal): Promise<Plan> {
    const { host, calls } = this.#services;
    refuseIfNested();
    if (call.invalid) throw new Error(`Bad spawn options: ${call.invalid}`);
    const given = validate(spawnOptions, call.options, "Bad spawn options");
    const { options, type, alias, incidentalTools = [] } = await this.#agentTypes.apply(given, call, signal);
    const { prompt, outputSchema, from, files, cache } = options;
    const parent = from === undefined ? undefined : await this.#earlier.toGoOnFrom(from);
    const inherited = parent?.setup ?? {};
    const { systemPrompt, includeContextFiles, worktree } = { ...inherited, ...options };

    const cwd = resolve(host.cwd, call.base ?? ".", options.cwd ?? inherited.cwd ?? ".");
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`cwd ${cwd} is not a directory.`);
    const model = this.#model(options, inherited);
    const tools = await this.#tools(options.tools ?? inherited.tools, signal);
    const contract =
      outputSchema &&
      remember(this.#contracts, JSON.stringify([outputSchema, call.checked]), () =>
        makeContract(outputSchema, call.checked),
      );

    const writer = tools.find(({ kind }) => kind !== "read" && kind !== "search");
    if (cache && writer)
      throw new Error(`cache: true works only with read, grep, find and ls, and this child has ${writer.name}.`);
    if (cache && worktree) throw new Error("cache: true cannot be combined with worktree: true.");
    if (cache && from === PARENT)
      throw new Error('cache: true cannot be combined with from: "parent", which differs in every run.');
    if (worktree && calls.grant.readOnly)
      throw new Error("worktree: true makes a copy of the project, and readOnly is set.");

    const context =
      includeContextFiles && (await remember(this.#contextFiles, cwd, () => readContextFiles(cwd, this.#services)));
    const agentPrompt = type?.prompt ?? inherited.agentPrompt;
    const skillTexts = options.skills
      ? await this.#skills.named(options.skills)
      : ((type && (await this.#skills.ofFile(type.skills, type.name))) ?? inherited.skillTexts);
    const extra = [context, agentPrompt, ...(skillTexts ?? []), systemPrompt].filter(Boolean);
    const names = tools.map(({ name }) => name);
    const namedModel = options.model !== undefined || inherited.namedModel === true;
    return {
      options,
      setup: {
        model: model.name,
        namedModel,
        level: model.level,
        tools: names,
        systemPrompt,
        agentPrompt,
        skillTexts,
        includeContextFiles,
        cwd,
        worktree,
      },
      parent,
      model,
      tools,
      contract,
      systemPrompt: [childSystemPrompt(tools, contract !== undefined), ...(worktree ? [IN_A_COPY] : []), ...extra].join(
        "\n\n",
      ),
      request: {
        // A gate's output, which comes before a script's prompt, differs each time if only by its timings.
        prompt: call.script?.ownPrompt ?? prompt,
        model: alias ?? (options.model && model.name),
        thinkingLevel: options.model ? model.askedLevel : options.thinkingLevel,
        tools: names.filter((name) => !incidentalTools.includes(name)),
        extra,
        outputSchema,
        cwd,
        worktree: worktree || undefined,
        from: from === PARENT ? from : parent?.id,
        files: files?.map((path) => resolve(cwd, path)),
      },
    };
  }

  #model({ model: named, thinkingLevel }: Options, inherited: Partial<Setup>): Model {
    const { host, config, state } = this.#services;
    // A user who resumes after a change of model wants to get away from the old one, so a mere default is not handed down.
    const handedDown: Partial<Setup> =
      named === undefined && (inherited.namedModel || !state.run.resumedFrom) ? inherited : {};
    const name = named ?? handedDown.model ?? config.childModel;
    const fallback = handedDown.level ?? config.childThinkingLevel;
    return remember(this.#models, `${name} ${thinkingLevel} ${fallback}`, () => {
      const model = host.models.chat(name, thinkingLevel, fallback);
      if (mayUse(model, this.#services)) return model;
      throw new Error(`${model.name} is not among the user's enabledModels. Leave model out, or name one of those.`);
    });
  }

  /** Sorted, so that the order in which they were named changes neither the key nor the prefix. */
  async #tools(names: string[] | undefined, signal: AbortSignal): Promise<Tool[]> {
    const found = names
      ? await Promise.all(names.map((name) => this.#offered.find(name, signal)))
      : this.#offered.list().filter(({ kind }) => kind === "read" || kind === "search");
    return [...new Map(found.map((tool) => [tool.name, tool])).values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  }
}
