import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { listFolderSync, readText } from "../base/files.ts";
import { oneLine } from "../base/text.ts";
import { readMeta } from "../compile/workflow-script.ts";
import { LIMITS } from "../config/limits.ts";
import { type Frontmatter, splitFrontmatter } from "./frontmatter.ts";

export interface Shelf {
  origin: "project" | "user" | "bundled";
  folder: string;
  /** Other programs keep files there too, so only workflow scripts count. */
  onlyWorkflows?: boolean;
  /** What the names of its files begin with. */
  prefix?: string;
}

export interface SnippetFile {
  name: string;
  path: string;
  origin: Shelf["origin"];
}

export interface SnippetText {
  frontmatter: Frontmatter;
  code: string;
  isWorkflow: boolean;
}

/** A workflow script goes by the name in its `meta`. Undefined if the file is something else. */
function workflowName(path: string, fileName: string): string | undefined {
  try {
    const meta = statSync(path).size > LIMITS.snippetChars ? {} : readMeta(readText(path) ?? "");
    return meta && (oneLine(meta.name ?? "", 200) || fileName);
  } catch {
    // It stays on the list, which shows why it cannot be read.
    return fileName;
  }
}

/** By name; the first shelf wins, and within one `.ts` wins over `.js`. A name is only ever matched, never joined to a path. */
export function findSnippets(shelves: Shelf[]): Map<string, SnippetFile> {
  const found = new Map<string, SnippetFile>();
  for (const { origin, folder, onlyWorkflows, prefix = "" } of shelves) {
    for (const file of listFolderSync(folder).sort().reverse()) {
      const fileName = (onlyWorkflows ? /^([^.].*)\.m?js$/i : /^([^.].*?)(?<!\.d)\.[tj]s$/i).exec(file)?.[1];
      const path = join(folder, file);
      if (!fileName || !statSync(path, { throwIfNoEntry: false })?.isFile()) continue;
      const own = onlyWorkflows ? workflowName(path, fileName) : fileName;
      if (own === undefined) continue;
      const twin = found.get(prefix + own);
      // A copy that kept its original's `meta` must neither hide the original nor be hidden by it.
      const isCopy = own !== fileName && (twin ? dirname(twin.path) === folder : existsSync(join(folder, `${own}.js`)));
      const name = prefix + (isCopy ? fileName : own);
      if (!found.has(name)) found.set(name, { name, path, origin });
    }
  }
  return new Map([...found].sort(([a], [b]) => a.localeCompare(b)));
}

export function readSnippetFile({ path }: Pick<SnippetFile, "path">): SnippetText {
  const text = readText(path) ?? "";
  if (text.includes("\0")) throw new Error(`${path} is not UTF-8 text. Save it as UTF-8.`);
  const { frontmatter, code } = splitFrontmatter(text.replace(/\r\n?/g, "\n"));
  const meta = readMeta(code);
  const description = frontmatter.description ?? meta?.description;
  return { frontmatter: { ...frontmatter, description }, code, isWorkflow: meta !== undefined };
}

/** For lists, where one unreadable file must not hide the others. */
export function describeSnippet(file: SnippetFile): Frontmatter {
  try {
    return readSnippetFile(file).frontmatter;
  } catch (error) {
    return { description: messageOf(error) };
  }
}
