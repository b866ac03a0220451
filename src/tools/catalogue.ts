import { BUILT_IN_TYPES } from "../agent-files/built-in.ts";
import { visibleTypes } from "../agent-files/find.ts";
import { oneLine, plural } from "../base/text.ts";
import { LIMITS } from "../config/limits.ts";
import type { AgentType, Library } from "../ports.ts";

const DESCRIPTION_BYTES = 300;

/** The types that a run can name, and how many files it cannot. Nothing of an untrusted file is passed on. */
export function usableTypes(library: Library | undefined): { types: AgentType[]; hidden: number } {
  const all = library?.agentTypes() ?? BUILT_IN_TYPES;
  const own = all.filter(({ inProject }) => !inProject);
  const usable = own.length < all.length && library?.whyUntrusted() ? own : all;
  return { types: visibleTypes(usable), hidden: all.length - usable.length };
}

export function describeType({ description, refusal }: AgentType): string {
  return refusal ? `Refused: ${refusal}` : description;
}

/** The answer to `api("agents")`. Descriptions are cut so that every name fits into one result. */
export function catalogue(library: Library | undefined): string {
  const { types, hidden } = usableTypes(library);
  const untrusted = hidden > 0 ? [`Left out: ${plural(hidden, "agent file")}. ${library?.whyUntrusted()}`] : [];
  const agents = types.map((type): [string, string] => [type.name, describeType(type)]);
  const programs = (library?.savedPrograms() ?? []).map(({ name, argumentHint, description }): [string, string] => [
    oneLine(`${name} ${argumentHint ?? ""}`, 200),
    description ?? "",
  ]);
  const skills = (library?.skills() ?? []).map(({ name }) => name).join(", ");
  const entries = [...agents, ...programs];
  const room = LIMITS.resultBytes * 0.9 - entries.reduce((sum, [name]) => sum + name.length + 4, skills.length);
  const bytes = Math.min(DESCRIPTION_BYTES, Math.floor(room / entries.length));
  const line = ([name, about]: [string, string]): string =>
    about && bytes >= 20 ? `${name}: ${oneLine(about, bytes)}` : name;
  return [
    ["Agent types, for spawn({ agentType }):", ...agents.map(line), ...untrusted],
    skills ? ["Skills, for spawn({ skills }):", skills] : [],
    programs.length > 0 ? ["Saved snippets and workflows, for this tool's name and args:", ...programs.map(line)] : [],
  ]
    .filter((section) => section.length > 0)
    .map((section) => section.join("\n"))
    .join("\n\n");
}
