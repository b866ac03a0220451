import { comparableName, pendingNamespaceOf } from "@earendil-works/pi-codemode/names";
import { nearest } from "../base/text.ts";
import { reached } from "../budget/budget.ts";
import type { Config } from "../config/settings.ts";
import type { Toolbox } from "../ports.ts";

const DEFAULT_LIMITS = { classify: 2000 };

/** A name such as `mcp__docs__search` is misspelt in one of its parts. Another server's `search` is not what was meant. */
function meantBy(typed: string, names: string[]): string | undefined {
  const parts = typed.split("__").map(comparableName);
  const alike = names.filter((name) => {
    const own = name.split("__").map(comparableName);
    const differing = parts.flatMap((part, index) => (part === own[index] ? [] : [index]));
    return own.length === parts.length && differing.every((index) => nearest(parts[index] ?? "", [own[index] ?? ""]));
  });
  return nearest(typed, alike);
}

/** The config's limits on a snippet's own tool calls. */
export class CallLimits {
  readonly #toolbox: Toolbox;
  readonly #maxCalls: number;
  readonly #limits: Map<string, number>;
  readonly #counts = new Map<string, number>();
  /** The config's names that are not yet known to be spelt right. */
  #unchecked: string[];
  #made = 0;

  /** Throws for a misspelt tool, whose limit would hold nothing back. */
  constructor(config: Config, toolbox: Toolbox) {
    this.#toolbox = toolbox;
    this.#maxCalls = config.maxToolCalls;
    const limits = Object.entries({ ...DEFAULT_LIMITS, ...config.toolCallLimits });
    this.#limits = new Map(limits.map(([name, limit]) => [comparableName(name), limit]));
    this.#unchecked = Object.keys(config.toolCallLimits);
    this.#checkNames();
  }

  /** Counts a call. Throws if it may not be made. */
  count(name: string): void {
    this.#checkNames();
    const key = comparableName(name);
    const made = this.#counts.get(key) ?? 0;
    const limit = this.#limits.get(key);
    if (limit !== undefined && made >= limit) throw new Error(reached(`toolCallLimits.${name}`, limit));
    if (this.#made >= this.#maxCalls) throw new Error(reached("maxToolCalls", this.#maxCalls));
    this.#made++;
    this.#counts.set(key, made + 1);
  }

  /** Throws only for a name that is close to a tool's. One config serves all projects, so any other may be right elsewhere. */
  #checkNames(): void {
    if (this.#unchecked.length === 0) return;
    const toolbox = this.#toolbox;
    const names = [...toolbox.tools().map(({ name }) => name), ...Object.keys(DEFAULT_LIMITS)];
    const known = new Set(names.map(comparableName));
    const connecting = toolbox.pending().map(({ namespace }) => namespace.name);
    const unknown = this.#unchecked.filter((name) => !known.has(comparableName(name)) && !toolbox.whyAbsent(name));
    for (const name of unknown.filter((each) => !pendingNamespaceOf(each, connecting))) {
      const meant = meantBy(name, names);
      if (meant)
        throw new Error(
          `toolCallLimits in configs/codemode.json names "${name}", which is no tool. Did you mean ${meant}?`,
        );
    }
    this.#unchecked = connecting.length > 0 ? unknown : [];
  }
}
