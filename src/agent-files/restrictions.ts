// What an agent file forbids. Each function throws if a child here could not be held to it.
import type { AgentType, Dialect } from "../ports.ts";
import { entriesOf, type Fields, flagOf, isSet, namesOf, textOf } from "./frontmatter.ts";

/** Each of these confines or supervises a child in a way that we cannot. */
const UNSUPPORTED = ["hooks", "launcher", "runner", "machine", "sandbox", "subagentOnlyExtensions"];
/** These modes restrict a child no more than the session's guards do, so there is nothing to enforce. */
const OPEN_MODES = ["default", "manual", "auto", "acceptedits", "bypasspermissions"];

export function cannotHonour(setting: string): Error {
  return new Error(`it sets ${setting}, which cannot be honoured here. Use a copy of the file without that.`);
}

export function refuseUnsupported(fields: Fields): void {
  if (flagOf(fields.get("enabled")) === false || flagOf(fields.get("disabled")))
    throw new Error("it is switched off in its frontmatter.");
  const key = UNSUPPORTED.find((each) => isSet(fields.get(each.toLowerCase())));
  if (key) throw cannotHonour(key);
}

function deniedByPermissions(fields: Fields): string[] {
  return ["permission", "permissions"].flatMap((key) => {
    const rules = entriesOf(fields.get(key));
    if (!rules && isSet(fields.get(key))) throw cannotHonour(key);
    return (rules ?? []).flatMap(([tool, rule]) => {
      if (rule === "allow") return [];
      if (rule === "deny" && /^[\w-]+$/.test(tool)) return [tool];
      throw cannotHonour(`a ${key} rule for ${tool}`);
    });
  });
}

function isPlanMode(fields: Fields): boolean {
  const written = fields.get("permissionmode");
  const mode = textOf(written)?.toLowerCase() ?? "";
  if (isSet(written) && mode !== "plan" && !OPEN_MODES.includes(mode))
    throw cannotHonour(`permissionMode: ${textOf(written) ?? "…"}`);
  return mode === "plan";
}

export function toolRules(fields: Fields, dialect: Dialect): Pick<AgentType, "tools" | "excludedTools" | "readOnly"> {
  const written = fields.get(["tools", "allowedtools", "tool"].find((key) => fields.has(key)) ?? "");
  // Claude Code reads a key without a value as no key, and Pi's extensions as an empty list.
  const inherits = written === undefined || (written === null && dialect === "claude");
  const switches = entriesOf(written);
  const switched = (on: boolean): string[] =>
    (switches ?? []).flatMap(([name, value]) => ((flagOf(value) === true) === on ? [name] : []));
  const listed = switches ? switched(true) : namesOf(written);
  const tools = (inherits || (switches && listed.length === 0) ? ["*"] : listed)
    .filter((name) => flagOf(name) !== false)
    .map((name) => (/^(all|true|inherit)$/i.test(name) ? "*" : name));
  const excludedTools = [
    ...["disallowedtools", "excludetools"].flatMap((key) => {
      if (entriesOf(fields.get(key))) throw cannotHonour("the tools to leave out as a map");
      return namesOf(fields.get(key));
    }),
    ...switched(false),
    ...deniedByPermissions(fields),
  ];
  // A child cannot start others, so a limit on which ones it may start always holds.
  const narrowed = [...tools, ...excludedTools].find((name) => /^(?!(Agent|Task) ?\().*\(/i.test(name));
  if (narrowed) throw cannotHonour(`the rule ${narrowed}`);
  return { tools, excludedTools, readOnly: isPlanMode(fields) || flagOf(fields.get("readonly")) };
}
