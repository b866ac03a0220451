import { comparableName, toCodemodeIdentifier } from "@earendil-works/pi-codemode/names";
import type { ToolNames } from "../engine/protocol.ts";
import { asCommandResult } from "./command-result.ts";
import { ask, call } from "./host-calls.ts";

type Method = (...args: unknown[]) => Promise<unknown>;

/** An object whose members are found whatever their case and punctuation, and otherwise by `other`. */
function forgiving<T extends object>(members: T, other: (name: string) => unknown): T {
  return new Proxy(members, {
    get(target, name) {
      const probe = typeof name !== "string" || name === "then" || name === "toJSON" || name in Object.prototype;
      if (probe || name in target) return Reflect.get(target, name);
      const alike = Object.keys(target).filter((key) => comparableName(key) === comparableName(name));
      const found = new Set(alike.map((key) => Reflect.get(target, key)));
      return found.size === 1 ? [...found][0] : other(name);
    },
  });
}

function segments(name: string): string[] {
  return name.split("__").map(comparableName);
}

function isUnder(path: string[], prefix: string[]): boolean {
  return prefix.length <= path.length && prefix.every((segment, index) => segment === path[index]);
}

function caller(name: string): Method {
  return (args) => call("tool", { name, args }).then((value) => asCommandResult(value, args));
}

export function createTools(): object {
  const { names, pending } = ask<ToolNames>("toolNames");
  const all: Record<string, Method> = Object.create(null);
  for (const name of names) {
    const method = caller(name);
    all[toCodemodeIdentifier(name)] ??= method;
    all[name] ??= method;
  }

  /** `tools.mcp.docs.search` is `tools.mcp__docs__search`, also while that server is still connecting. */
  const descend = (name: string): unknown => {
    const path = segments(name);
    const below = Object.entries(all).filter(
      ([key]) => segments(key).length > path.length && isUnder(segments(key), path),
    );
    const server = pending
      .filter((each) => path.length > segments(each).length && isUnder(path, segments(each)))
      .sort((a, b) => b.length - a.length)[0];
    if (below.length === 0 && !server && !pending.some((each) => isUnder(segments(each), path))) {
      throw new TypeError(ask<string>("missingTool", name));
    }
    const node: Method =
      server && below.length === 0
        ? caller([server, ...name.split("__").slice(segments(server).length)].join("__"))
        : () => {
            throw new TypeError(`tools.${name} is a namespace, not a tool. await api("${name}") lists its tools.`);
          };
    for (const [key, value] of below) {
      Object.defineProperty(node, key.split("__").slice(path.length).join("__"), { value, enumerable: true });
    }
    return forgiving(node, (member) => descend(`${name}__${member}`));
  };

  return forgiving(Object.freeze(all), descend);
}

/** Methods that the host answers, such as `models.classify`. */
export function hostMethods(group: "models" | "fleet" | "discover", methods: string[]): Record<string, Method> {
  const members = methods.map((method): [string, Method] => [method, (...args) => call(group, { method, args })]);
  return forgiving(Object.fromEntries(members), (name) => {
    throw new TypeError(`${group}.${name} does not exist. Available: ${methods.join(", ")}.`);
  });
}
