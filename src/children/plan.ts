import { statSync } from "node:fs";
import { resolve } from "node:path";
import stringify from "safe-stable-stringify";
import type { Contract } from "../agent/contract/contract.ts";
import { ANSWER_TOOL } from "../agent/loop.ts";
import { sha256 } from "../base/files.ts";
import { validate } from "../base/validate.ts";
import type { Config } from "../config/settings.ts";
import type { SpawnCall } from "../engine/protocol.ts";
import type { ChatModel, ContextFile, Host, Tool } from "../ports.ts";
import type { ToolGate } from "../tools/run-tools.ts";
import { type Options, spawnOptions } from "./options.ts";

const DEFAULT_TOOLS = ["read", "grep", "find", "ls"];

// Nothing here varies by child, not even the directory, so that siblings share a prefix in providers' prompt caches.
const ROLE = "You are a subagent and nobody can answer questions. Do the task, and say so if you cannot.";
const WITH_TOOLS = " Paths are relative to the project.";
const AS_TEXT = " Your last message is the result.";
const AS_DATA = ` End by calling ${ANSWER_TOOL}.`;

/** A request that has passed every check. */
export interface Plan {
  options: Options;
  model: ChatModel;
  tools: Tool[];
  systemPrompt: string;
  contract?: Contract;
  cwd: string;
  /** The content of the request: equal keys may share an answer. */
  key: string;
}

interface PlannerSetup {
  host: Host;
  config: Config;
  gate: ToolGate;
  byModel: boolean;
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
  readonly #setup: PlannerSetup;
  readonly #models = new Map<string, ChatModel>();
  readonly #contracts = new Map<string, Contract>();
  readonly #contextFiles = new Map<string, ContextFile[]>();
  #contractModule: Promise<typeof import("../agent/contract/contract.ts")> | undefined;

  constructor(setup: PlannerSetup) {
    this.#setup = setup;
  }

  /** Throws with the cause and the valid choices. */
  async plan(call: SpawnCall, signal: AbortSignal): Promise<Plan> {
    const { host, config, gate } = this.#setup;
    refuseIfNested();
    if (call.invalid) throw new Error(`Bad spawn options: ${call.invalid}`);
    const options = validate(spawnOptions, call.options, "Bad spawn options");
    const { prompt, thinkingLevel, outputSchema, worktree } = options;
    const cwd = resolve(host.cwd, call.base ?? ".", options.cwd ?? ".");
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`cwd ${cwd} is not a directory.`);
    const name = options.model ?? config.childModel;
    const model = remember(this.#models, `${name} ${thinkingLevel}`, () =>
      host.chatModel(name, thinkingLevel, config.childThinkingLevel),
    );
    const tools = await this.#tools(options.tools, signal);
    const contract = outputSchema && (await this.#contract(outputSchema, call.checked === true));

    const writer = tools.find((tool) => !tool.builtin || !tool.readOnly);
    if (options.cache && writer)
      throw new Error(
        `cache: true works only with Pi's own read, grep, find and ls, and this child has ${writer.name}.`,
      );
    if (options.cache && worktree) throw new Error("cache: true cannot be combined with worktree: true.");
    if (worktree && gate.readOnly) throw new Error("worktree: true writes to the repository, and readOnly is set.");

    const extra = [options.includeContextFiles && (await this.#context(cwd, signal)), options.systemPrompt].filter(
      Boolean,
    );
    const role = ROLE + (tools.length > 0 ? WITH_TOOLS : "") + (contract ? AS_DATA : AS_TEXT);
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
    const { gate } = this.#setup;
    const found = names
      ? await Promise.all(names.map((name) => gate.find("child", name, signal)))
      : gate.offered("child").filter(({ name }) => DEFAULT_TOOLS.includes(name));
    return [...new Map(found.map((tool) => [tool.name, tool])).values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  async #contract(schema: Record<string, unknown>, fromZod: boolean): Promise<Contract> {
    this.#contractModule ??= import("../agent/contract/contract.ts");
    const { makeContract } = await this.#contractModule;
    return remember(this.#contracts, JSON.stringify([schema, fromZod]), () => makeContract(schema, fromZod));
  }

  async #context(cwd: string, signal: AbortSignal): Promise<string> {
    const { host, gate, byModel } = this.#setup;
    if (byModel && cwd !== host.cwd && !gate.offered("child").some((tool) => tool.name === "read" && tool.builtin)) {
      throw new Error("includeContextFiles in another directory needs Pi's own read tool, which this session lacks.");
    }
    const filesOf = (directory: string): ContextFile[] =>
      remember(this.#contextFiles, directory, () => host.contextFiles(directory));
    for (const { path } of filesOf(cwd)) {
      // The session's own are in the model's prompt already.
      if (filesOf(host.cwd).some((own) => own.path === path) || (await gate.mayRead(path, signal, host.cwd))) continue;
      throw new Error(`includeContextFiles: the session does not let the model read ${path}.`);
    }
    return filesOf(cwd)
      .map(({ path, content }) => `# ${path}\n\n${content}`)
      .join("\n\n");
  }
}
