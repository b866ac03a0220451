import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { nearest } from "../base/text.ts";
import { argumentsFromModel } from "../snippets/arguments.ts";
import { readSnippetFile, type SnippetFile } from "../snippets/discover.ts";
import { asksForHelp, helpText } from "../snippets/help.ts";
import { sourceOf } from "../snippets/source.ts";
import type { Source } from "../store/records.ts";
import { lookUp, projectSnippets, untrustedNote, usableSnippets } from "./console/snippet-folders.ts";
import type { PiSession } from "./pi-session.ts";

/** A saved snippet or workflow that may run, by its name or its path. Throws if there is none. */
export function savedFile(session: PiSession, ctx: ExtensionContext, name: string): SnippetFile {
  const files = usableSnippets(session, ctx);
  const file = lookUp(files, name, ctx.cwd);
  if (file) return file;
  if (lookUp(projectSnippets(session, ctx), name, ctx.cwd)) throw new Error(untrustedNote(ctx, JSON.stringify(name)));
  const meant = nearest(name, [...files.keys()]);
  throw new Error(
    `There is no saved snippet or workflow "${name}". ${meant ? `Did you mean "${meant}"? ` : ""}api("agents") lists them.`,
  );
}

/** What the tool runs for its `name` and `args`. Rejects with what the model should read. */
export async function findSaved(
  session: PiSession,
  ctx: ExtensionContext,
  name: string,
  args: unknown,
): Promise<{ source: Source; timeoutMs?: number }> {
  const file = savedFile(session, ctx, name.trim());
  const text = readSnippetFile(file);
  const words = argumentsFromModel(args, text.isWorkflow);
  if (asksForHelp(words)) throw new Error(`Nothing was run.\n${helpText(file, text.frontmatter)}`);
  return { source: sourceOf(text, file.path, words), timeoutMs: text.frontmatter.timeoutMs };
}
