import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf, unlessMissing } from "../base/errors.ts";
import { readText } from "../base/files.ts";
import { type Frontmatter, splitFrontmatter } from "./frontmatter.ts";

export interface Shelf {
  origin: "project" | "user" | "bundled";
  folder: string;
}

export interface SnippetFile {
  name: string;
  path: string;
  origin: Shelf["origin"];
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    return unlessMissing(error) ?? [];
  }
}

/** By name; the first shelf wins, and within one `.ts` wins over `.js`. A name is only ever matched, never joined to a path. */
export function findSnippets(shelves: Shelf[]): Map<string, SnippetFile> {
  const found = new Map<string, SnippetFile>();
  for (const { origin, folder } of shelves) {
    for (const file of namesIn(folder).sort().reverse()) {
      const name = /^([^.].*?)(?<!\.d)\.[tj]s$/i.exec(file)?.[1];
      const path = join(folder, file);
      if (name && !found.has(name) && statSync(path, { throwIfNoEntry: false })?.isFile())
        found.set(name, { name, path, origin });
    }
  }
  return new Map([...found].sort(([a], [b]) => a.localeCompare(b)));
}

export function readSnippetFile({ path }: SnippetFile): { frontmatter: Frontmatter; code: string } {
  const text = readText(path) ?? "";
  if (text.includes("\0")) throw new Error(`${path} is not UTF-8 text. Save it as UTF-8.`);
  return splitFrontmatter(text.replace(/\r\n?/g, "\n"));
}

/** For lists, where one unreadable file must not hide the others. */
export function describeSnippet(file: SnippetFile): Frontmatter {
  try {
    return readSnippetFile(file).frontmatter;
  } catch (error) {
    return { description: messageOf(error) };
  }
}
