import { formatDuration } from "../base/text.ts";
import type { SnippetFile } from "./discover.ts";
import type { Frontmatter } from "./frontmatter.ts";

/** `-h` counts only alone, since it is also a common word in a command or a question. */
export function asksForHelp(args: string[]): boolean {
  return args.includes("--help") || (args.length === 1 && args[0] === "-h");
}

/** What `/cx <name> --help` shows. None of the snippet runs for it. */
export function helpText(
  { name, path }: SnippetFile,
  { argumentHint, description, timeoutMs, flaw }: Frontmatter,
): string {
  return [
    `Usage: /cx ${name.includes(" ") ? `"${name}"` : name} ${argumentHint ?? ""}`.trimEnd(),
    description ?? "It has no description. Add one to its frontmatter.",
    timeoutMs && `It is stopped after ${formatDuration(timeoutMs)}.`,
    flaw,
    `File: ${path}`,
  ]
    .filter(Boolean)
    .join("\n");
}
