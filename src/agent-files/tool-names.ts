// Matches the tools that an agent file names with those that a run is offered. It only ever picks among those.
import { comparableName } from "@earendil-works/pi-codemode/names";
import type { AgentType, Tool } from "../ports.ts";

/** Claude Code's names, where more than case and punctuation differ. */
const OTHER_NAMES = new Map([
  ["glob", "find"],
  ["multiedit", "edit"],
  ["webfetch", "fetchcontent"],
]);
/** Other extensions' tools that start subagents, which would spend outside the run's budgets and outlive its cancel. */
const DELEGATES = /^(agent|task|workflow|.*subagent.*)$/;

/** `mcp:docs/search`, `ext:mcp/search` and `mcp__docs__search` as the parts of a Pi tool's name. */
function partsOf(written: string): string[] {
  const name = written.replace(/^ext:.*\//, "").replace(/^mcp:([^/]*)\/?/, "mcp__$1__");
  return name.split("__").flatMap((part) => part.toLowerCase().replace(/[^a-z0-9*]/g, "") || []);
}

function matchesPart(pattern: string, part: string): boolean {
  const [start = "", ...others] = pattern.split("*");
  return others.length === 0 ? part === start : part.startsWith(start) && part.endsWith(others.at(-1) ?? "");
}

/** A server's name stands for all its tools. */
function matches(written: string, name: string): boolean {
  const [pattern, parts] = [partsOf(written), partsOf(name)];
  if (OTHER_NAMES.get(comparableName(written)) === comparableName(name)) return true;
  return (
    pattern.length > 0 &&
    pattern.length <= parts.length &&
    pattern.every((each, index) => matchesPart(each, parts[index] ?? ""))
  );
}

/** Whether the file names tools of this server, so that it is worth waiting for. */
export function usesNamespace({ tools }: AgentType, namespace: string): boolean {
  const depth = partsOf(namespace).length;
  return tools.some((written) => written !== "*" && matches(partsOf(written).slice(0, depth).join("__"), namespace));
}

export interface PickedTools {
  names: string[];
  /** Extensions' tools that are there only because the parent has them. */
  incidental: string[];
  /** As the file spells them. */
  missing: string[];
}

export function pickTools(type: AgentType, offered: Tool[], parentTools: string[]): PickedTools {
  const usable = offered.filter(({ name }) => !DELEGATES.test(comparableName(name)));
  const listed = type.tools.filter((written) => written !== "*");
  const isListed = ({ name }: Tool): boolean => listed.some((written) => matches(written, name));
  const isInherited = ({ name, builtin }: Tool): boolean =>
    type.tools.includes("*") && (builtin || (type.dialect === "claude" && parentTools.includes(name)));
  const isForbidden = ({ name, kind, readOnly }: Tool): boolean =>
    (type.readOnly === true && !readOnly) ||
    type.excludedTools.some((written) => matches(written, name) || (kind === "shell" && matches(written, "bash")));
  const picked = usable.filter((tool) => (isListed(tool) || isInherited(tool)) && !isForbidden(tool));
  return {
    names: picked.map(({ name }) => name),
    incidental: picked.filter((tool) => !tool.builtin && !isListed(tool)).map(({ name }) => name),
    missing: listed.filter((written) => !usable.some(({ name }) => matches(written, name))),
  };
}
