import { statSync } from "node:fs";
import { resolve } from "node:path";
import stringify from "safe-stable-stringify";
import { type Contract, makeContract } from "../agent/contract/contract.ts";
import { sha256 } from "../base/files.ts";
import { validate } from "../base/validate.ts";
import type { SpawnCall } from "../engine/protocol.ts";
import type { Model, Tool } from "../ports.ts";
import { OfferedTools } from "../tools/offered.ts";
import type { RunServices } from "./child.ts";
import { readContextFiles } from "./context-files.ts";
import { type Options, spawnOptions } from "./options.ts";
import { childSystemPrompt } from "./system-prompt.ts";

/** A request that has passed every check. */
export interface Plan {
  options: Options;
  model: Model;
  tools: Tool[];
  systemPrompt: string;
  contract?: Contract;
  cwd: string;
  /** The content of the request: equal keys may share an answer. */
  key: string;
}

function remember<T>(known: Map<string, T>, key: string, make: () => T): T {
  const value = known.get(key) ?? make();
  known.set(key, value);
  return value;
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
  readonly #offered: OfferedTools;
  readonly #models = new Map<string, Model>();
  readonly #contracts = new Map<string, Contract>();
  readonly #contextFiles = new Map<string, Promise<string>>();

  constructor(services: RunServices) {
    this.#services = services;
    this.#offered = new OfferedTools(services.calls.grant);
  }

  /** Throws with the cause and the valid choices. */
  async plan(call: SpawnCall, signal: AbortSignal): Promise<Plan> {
    const { host, config, calls } = this.#services;
    refuseIfNested();
    if (call.invalid) throw new Error(`Bad spawn options: ${call.invalid}`);
    const options = validate(spawnOptions, call.options, "Bad spawn options");
    const { prompt, thinkingLevel, outputSchema, worktree } = options;
    const cwd = resolve(host.cwd, call.base ?? ".", options.cwd ?? ".");
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`cwd ${cwd} is not a directory.`);
    const name = options.model ?? config.childModel;
    const model = remember(this.#models, `${name} ${thinkingLevel}`, () =>
      host.models.chat(name, thinkingLevel, config.childThinkingLevel),
    );
    const tools = await this.#tools(options.tools, signal);
    const contract =
      outputSchema &&
      remember(this.#contracts, JSON.stringify([outputSchema, call.checked]), () =>
        makeContract(outputSchema, call.checked),
      );

    const writer = tools.find((tool) => !tool.builtin || !tool.readOnly);
    if (options.cache && writer)
      throw new Error(
        `cache: true works only with Pi's own read, grep, find and ls, and this child has ${writer.name}.`,
      );
    if (options.cache && worktree) throw new Error("cache: true cannot be combined with worktree: true.");
    if (worktree && calls.grant.readOnly)
      throw new Error("worktree: true writes to the repository, and readOnly is set.");

    const extra = [
      options.includeContextFiles &&
        (await remember(this.#contextFiles, cwd, () => readContextFiles(cwd, this.#services))),
      options.systemPrompt,
    ].filter(Boolean);
    const role = childSystemPrompt(tools, contract !== undefined);
    const content = {
      prompt,
      model: model.name,
      thinkingLevel: model.askedLevel,
      tools: tools.map((tool) => tool.name),
      extra,
      outputSchema,
      cwd,
      worktree: worktree || undefined,
      // Tells apart revisions that start from different patches.
      draft: call.revises,
    };
    return {
      options,
      model,
      tools,
      contract,
      cwd,
      systemPrompt: [role, ...extra].join("\n\n"),
      key: sha256(stringify(content)),
    };
  }

  /** Sorted, so that the order in which they were named changes neither the key nor the prefix. */
  async #tools(names: string[] | undefined, signal: AbortSignal): Promise<Tool[]> {
    const found = names
      ? await Promise.all(names.map((name) => this.#offered.find(name, signal)))
      : this.#offered.list().filter(({ kind }) => kind === "read" || kind === "search");
    return [...new Map(found.map((tool) => [tool.name, tool])).values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  }
}
