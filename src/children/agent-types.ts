import { join } from "node:path";
import { BUILT_IN_TYPES } from "../agent-files/built-in.ts";
import { typeNamed, visibleTypes } from "../agent-files/find.ts";
import { modelCandidates, splitModel } from "../agent-files/model-names.ts";
import { pickTools, usesNamespace } from "../agent-files/tool-names.ts";
import { pathWithin } from "../base/files.ts";
import { remember } from "../base/objects.ts";
import { nearest } from "../base/text.ts";
import type { Options } from "../config/check-child-options.ts";
import type { SpawnCall } from "../engine/protocol.ts";
import { PACKAGE_ROOT } from "../package-root.ts";
import type { AgentType, Model } from "../ports.ts";
import type { OfferedTools } from "../tools/offered.ts";
import type { RunServices } from "./child.ts";
import type { Gaps } from "./gaps.ts";

/** A spawn's options, completed from its agent file. */
export interface CompletedOptions {
  options: Options;
  type?: AgentType;
  /** The model as a file or a script names it. It stays the same for a resume, whichever model it stands for by then. */
  alias?: string;
  /** Tools that come and go with the session's extensions, which is no reason to pay for a child again. */
  incidentalTools?: string[];
}

/** Whether the run may name this model. */
export function mayUse(model: Model, { host, config, calls }: RunServices): boolean {
  return model.enabled || calls.grant.by === "user" || host.models.chat(config.childModel).name === model.name;
}

/** The agent files of one run. They are read once, so that all its children get the same definition. */
export class AgentTypes {
  readonly #services: RunServices;
  readonly #offered: OfferedTools;
  readonly #gaps: Gaps;
  readonly #models = new Map<string, string | undefined>();
  #types: AgentType[] | undefined;
  #trust: { refusal: string | undefined } | undefined;

  constructor(services: RunServices, offered: OfferedTools, gaps: Gaps) {
    this.#services = services;
    this.#offered = offered;
    this.#gaps = gaps;
  }

  /** Throws if the file is unknown, not trusted or refused. */
  async apply(given: Options, { script }: SpawnCall, signal: AbortSignal): Promise<CompletedOptions> {
    if (given.agentType === undefined) {
      if (!script) this.#noteLabel(given.agent);
      if (!script || given.model === undefined) return { options: given };
      // A workflow script's follow-up has no agent file, but its model may still be an alias such as "sonnet".
      const { model: alias, level } = splitModel(given.model);
      const model = alias === undefined ? undefined : this.#modelOrGap(alias);
      return { options: { ...given, model, thinkingLevel: given.thinkingLevel ?? level }, alias };
    }
    const type = this.#find(given.agentType);
    this.#gaps.add("setting", type.ignored, type.name);

    const asked = splitModel(given.model);
    const fileAlias = given.model === undefined ? type.model : undefined;
    const alias = script && given.model !== undefined ? asked.model : fileAlias;
    const ownModel = script ? undefined : given.model;
    const model = alias === undefined ? ownModel : this.#modelOrGap(alias);
    const thinkingLevel = given.thinkingLevel ?? asked.level ?? type.options.thinkingLevel;

    const picked = given.tools ? undefined : await this.#tools(type, signal);
    const fromFile = Object.fromEntries(Object.entries(type.options).filter(([, value]) => value !== undefined));
    const options = { ...fromFile, ...given, model, thinkingLevel, tools: given.tools ?? picked?.names };
    return { options, type, alias, incidentalTools: picked?.incidental };
  }

  /** If the session has no such model, the result will say so. */
  #modelOrGap(alias: string): string | undefined {
    const model = this.#model(alias);
    if (model === undefined) this.#gaps.add("model", [alias]);
    return model;
  }

  #all(): AgentType[] {
    this.#types ??= this.#services.host.library?.agentTypes() ?? BUILT_IN_TYPES;
    return this.#types;
  }

  #noteLabel(label: string | undefined): void {
    const { file } = this.#services.state.run;
    // The labels in the bundled snippets are not the user's choice.
    if (label === undefined || (file && pathWithin(join(PACKAGE_ROOT, "snippets"), file) !== undefined)) return;
    if (this.#all().some(({ name, path }) => path && name.toLowerCase() === label.toLowerCase()))
      this.#gaps.add("label", [JSON.stringify(label)]);
  }

  #whyUntrusted(): string | undefined {
    this.#trust ??= { refusal: this.#services.host.library?.whyUntrusted() };
    return this.#trust.refusal;
  }

  #find(name: string): AgentType {
    const first = typeNamed(this.#all(), name);
    const untrusted = first?.inProject === false ? undefined : this.#whyUntrusted();
    const usable = untrusted ? this.#all().filter(({ inProject }) => !inProject) : this.#all();
    const type = untrusted ? typeNamed(usable, name) : first;
    if (type?.refusal) throw new Error(`agentType "${name}" is refused. In ${type.path}, ${type.refusal}`);
    if (type && first?.path && type !== first) this.#gaps.add("untrusted", [first.path]);
    if (type) return type;
    if (first) throw new Error(`agentType "${name}" is one of this project's files. ${untrusted}`);
    const meant = nearest(
      name,
      visibleTypes(usable).map((each) => each.name),
    );
    throw new Error(
      `There is no agentType "${name}". ${meant ? `Did you mean "${meant}"? ` : ""}api("agents") and /cx list them.`,
    );
  }

  #model(alias: string): string | undefined {
    return remember(this.#models, alias, () => {
      const candidates = modelCandidates(alias, this.#services.host.library?.providers() ?? []);
      const [found] = candidates.flatMap((name) => this.#usable(name) ?? []);
      // Pi's search ends on a variant such as OpenRouter's `:batch`, which nobody means by "sonnet".
      const plain = found && !alias.includes(":") ? this.#usable(found.replace(/:[a-z]+$/, "")) : undefined;
      return plain ?? found;
    });
  }

  /** The full name of the model that the session knows by this one, if the run may use it. */
  #usable(name: string): string | undefined {
    try {
      const model = this.#services.host.models.chat(name);
      return mayUse(model, this.#services) ? model.name : undefined;
    } catch {
      // The session does not know it by this name. If no name works, the result says so.
      return undefined;
    }
  }

  async #tools(type: AgentType, signal: AbortSignal): Promise<ReturnType<typeof pickTools>> {
    const connecting = this.#offered.names().pending.filter((namespace) => usesNamespace(type, namespace));
    await Promise.all(connecting.map((namespace) => this.#offered.waitFor(namespace, signal)));
    const picked = pickTools(type, this.#offered.list(), this.#services.host.library?.parentTools() ?? []);
    this.#gaps.add("tool", picked.missing, type.name);
    return picked;
  }
}
