import { readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { hasCode, messageOf } from "../base/errors.ts";
import { readText } from "../base/files.ts";
import { LIMITS } from "../config/limits.ts";
import type { AgentType } from "../ports.ts";
import { BUILT_IN_TYPES } from "./built-in.ts";
import { parseAgentFile, refusedFile } from "./definition.ts";
import type { Folder } from "./folders.ts";
import type { ParseYaml } from "./frontmatter.ts";

/** A link in a project that nobody has trusted yet could lead to the whole disk. */
const MAX_SUBFOLDERS = 500;

/** Some people keep hundreds of agent files, and parsing them costs far more than reading them. */
const parsed = new Map<string, { text: string; type: AgentType | undefined }>();

function readAgentFile(path: string, folder: Folder, size: number, parseYaml: ParseYaml): AgentType | undefined {
  if (size > LIMITS.snippetChars) return refusedFile(path, folder, `it is larger than ${LIMITS.snippetChars} bytes.`);
  const text = readText(path) ?? "";
  const key = JSON.stringify([path, folder]);
  if (parsed.get(key)?.text !== text) parsed.set(key, { text, type: parseAgentFile(text, path, folder, parseYaml) });
  return parsed.get(key)?.type;
}

function agentFilesIn(folder: Folder, parseYaml: ParseYaml): AgentType[] {
  const types: AgentType[] = [];
  const visited = new Set<string>();
  const paths = [folder.folder];
  for (const path of paths) {
    const isAgentFile = /(?<!\.chain)\.md$/i.test(path);
    try {
      const stats = statSync(path, { throwIfNoEntry: false });
      const type = isAgentFile && stats?.isFile() && readAgentFile(path, folder, stats.size, parseYaml);
      if (type) types.push(type);
      if (!stats?.isDirectory() || visited.size >= MAX_SUBFOLDERS || visited.has(realpathSync(path))) continue;
      visited.add(realpathSync(path));
      for (const name of readdirSync(path).sort())
        if (!name.startsWith(".") && name !== "node_modules") paths.push(join(path, name));
    } catch (error) {
      if (!hasCode(error, "ENOTDIR")) types.push(refusedFile(path, folder, `it cannot be read: ${messageOf(error)}`));
    }
  }
  return types;
}

/** Never throws: a file that cannot be used is listed with the reason. */
export function findAgentTypes(folders: Folder[], parseYaml: ParseYaml): AgentType[] {
  return [...folders.flatMap((folder) => agentFilesIn(folder, parseYaml)), ...BUILT_IN_TYPES];
}

/** By its name in any case, then by an alias. `plugin:name` also finds a file that was copied out of its plugin. */
export function typeNamed(types: AgentType[], written: string): AgentType | undefined {
  const named = (wanted: string): AgentType | undefined =>
    types.find(({ name }) => name.toLowerCase() === wanted) ??
    types.find(({ aliases }) => aliases.some((alias) => alias.toLowerCase() === wanted));
  const wanted = written.toLowerCase();
  return named(wanted) ?? named(wanted.replace(/^.*:/, ""));
}

/** Those that a name can reach, without the ones that another of the same name hides. */
export function visibleTypes(types: AgentType[]): AgentType[] {
  const byName = new Map<string, AgentType>();
  for (const type of types) if (!byName.has(type.name.toLowerCase())) byName.set(type.name.toLowerCase(), type);
  return [...byName.values()];
}
