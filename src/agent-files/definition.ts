import { basename } from "node:path";
import { messageOf } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { THINKING_LEVELS } from "../config/thinking-levels.ts";
import type { AgentType, Dialect } from "../ports.ts";
import type { Folder } from "./folders.ts";
import {
  entriesOf,
  type Fields,
  flagOf,
  isSet,
  namesOf,
  type ParseYaml,
  splitMarkdown,
  textOf,
} from "./frontmatter.ts";
import { splitModel } from "./model-names.ts";
import { cannotHonour, refuseUnsupported, toolRules } from "./restrictions.ts";

/** Settings that a user would expect to change what the child does. Colours and the like are passed over in silence. */
const WITHOUT_EFFECT = ["memory", "mcpServers", "defaultReads", "output", "skillPath", "toolTimeoutMs"];
const FIELD_LINE = /^\W{0,8}(name|description|tools|disallowed_?tools)\s*[:=]/im;

/** Zero means no limit of the file's own. */
function limitOf(value: unknown, name: string): number | undefined {
  if (!isSet(value)) return undefined;
  const limit = Number(textOf(value)?.replace(/[_,\s](?=\d{3})/g, ""));
  if (Number.isSafeInteger(limit) && limit > 0) return limit;
  throw new Error(`its ${name} is ${JSON.stringify(value)}. Write a whole number.`);
}

function wantsWorktree(fields: Fields): true | undefined {
  const isolation = fields.get("isolation");
  if (textOf(isolation)?.toLowerCase() === "worktree") return true;
  if (isSet(isolation)) throw cannotHonour(`isolation: ${textOf(isolation) ?? "…"}`);
  return undefined;
}

function settingsOf(fields: Fields, { dialect }: Folder): Partial<AgentType> {
  refuseUnsupported(fields);
  const word = (key: string): string | undefined => textOf(fields.get(key))?.toLowerCase();
  const { model, level } = splitModel(textOf(fields.get("model")));
  const thinking = word("thinking") ?? word("effort");
  const known = flagOf(thinking) === false ? "off" : THINKING_LEVELS.find((each) => each === thinking);
  const skills = fields.get("skills") ?? fields.get("skill");
  const extensions = fields.get("extensions");
  const toolBudget = new Map(entriesOf(fields.get("toolbudget"))).get("hard") ?? fields.get("toolbudget");
  const hasContext =
    dialect === "claude"
      ? !flagOf(fields.get("omitclaudemd"))
      : (flagOf(fields.get("inheritprojectcontext")) ?? word("promptmode") === "append");
  return {
    ...toolRules(fields, dialect),
    model,
    skills: flagOf(skills) === undefined ? namesOf(skills) : [],
    options: {
      thinkingLevel: level ?? known,
      maxTurns: limitOf(fields.get("maxturns"), "maxTurns"),
      maxToolCalls: limitOf(toolBudget, "toolBudget"),
      timeoutMs: limitOf(fields.get("timeoutms"), "timeoutMs"),
      worktree: wantsWorktree(fields),
      includeContextFiles: hasContext,
      from: flagOf(fields.get("inheritcontext")) || word("defaultcontext") === "fork" ? "parent" : undefined,
    },
    ignored: [
      ...WITHOUT_EFFECT.filter((key) => isSet(fields.get(key.toLowerCase()))),
      ...(isSet(extensions) && !flagOf(extensions) ? ["extensions"] : []),
      ...(thinking && !known && thinking !== "inherit" ? [`the thinking level "${thinking}"`] : []),
    ],
  };
}

export function blankType(name: string, dialect: Dialect): AgentType {
  const empty = { aliases: [], tools: [], excludedTools: [], skills: [], options: {}, ignored: [] };
  return { name, dialect, description: "", prompt: "", inProject: false, ...empty };
}

/** A file that is there and cannot be used, so that whoever names it hears why. */
export function refusedFile(path: string, { origin, dialect, prefix = "" }: Folder, refusal?: string): AgentType {
  const name = prefix + basename(path).replace(/\.md$/i, "");
  return { ...blankType(name, dialect), path, inProject: origin === "project", refusal };
}

/** Undefined for Markdown that is no agent file, such as a README. Never throws. */
export function parseAgentFile(
  text: string,
  path: string,
  folder: Folder,
  parseYaml: ParseYaml,
): AgentType | undefined {
  const { fields: written, body } = splitMarkdown(text, parseYaml);
  if (!written && (body === "" || /^readme\b/i.test(basename(path)))) return undefined;
  if (text.includes("\0")) return refusedFile(path, folder, "it is not text. Save it as UTF-8.");
  // Taking the fields for part of the prompt would give the child tools that the file meant to keep from it.
  if (!written?.size && FIELD_LINE.test(text))
    return refusedFile(path, folder, "its frontmatter cannot be read. Put it at the top, between two lines of ---.");
  if (!written && folder.dialect === "claude") return undefined;

  const fields: Fields = written ?? new Map();
  const blank = refusedFile(path, folder);
  const ownName = textOf(fields.get("name"));
  const name = ownName ? (folder.prefix ?? "") + oneLine(ownName, 200) : blank.name;
  const inPackage = textOf(fields.get("package"));
  const named = {
    ...blank,
    name: inPackage ? `${inPackage}.${name}` : name,
    aliases: [name, blank.name, ...namesOf(fields.get("aliases"))],
    description: textOf(fields.get("description")) ?? "",
    prompt: body,
  };
  try {
    return { ...named, ...settingsOf(fields, folder) };
  } catch (error) {
    return { ...named, refusal: messageOf(error) };
  }
}
