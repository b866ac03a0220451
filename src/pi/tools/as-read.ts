// Text that we put into a prompt ourselves must show no more of a file than the session's `read` would.

import { statSync } from "node:fs";
import { resolve } from "node:path";
import { readUtf8 } from "../../base/files.ts";
import { remember } from "../../base/objects.ts";
import { oneLine } from "../../base/text.ts";
import { type Caller, type Shown, type ToolOutcome, textOf } from "../../ports.ts";
import type { Guards } from "./guards.ts";

export type ReadPage = (offset: number) => Promise<ToolOutcome>;

function withhold(why: string): Shown {
  return { withheld: `the session does not let the model read it: ${oneLine(why, 200)}` };
}

/** An extension's `read` decides inside itself. It has let a file through if its pages hold all the lines of `text`. */
async function whyNotShown(text: string, readPage: ReadPage): Promise<string | undefined> {
  const lines = text.split("\n").map((line) => line.trim());
  if (lines.every((line) => line === "")) return "its read tool cannot be asked about a file that is gone or empty";
  for (let next = 0; next < lines.length; ) {
    const { content, isError, denied } = await readPage(next + 1);
    const page = textOf(content);
    if (isError || denied) return page;
    const first = next;
    for (let at = 0; next < lines.length; next++) {
      const line = lines[next] as string;
      at = page.indexOf(line, at);
      if (at < 0) break;
      at += line.length;
    }
    if (next === first) return `its read tool answers "${page}"`;
  }
  return undefined;
}

/**
 * Puts texts of a file, such as its old and new version, to the guards as if `read` had returned them.
 * `path` is spelled as a model would write it. `replaced` reads it, where an extension has replaced `read`.
 */
export async function showAsRead(
  guards: Guards,
  path: string,
  versions: string[],
  caller: Caller,
  replaced?: ReadPage,
): Promise<Shown> {
  const call = guards.newCall("read", { path });
  const redact = (text: string): ReturnType<Guards["after"]> =>
    guards.after(call, { content: [{ type: "text", text }], isError: false }, caller);
  // Its pages come back redacted, so they are compared with the redacted file.
  const refusal = replaced
    ? await whyNotShown(textOf((await redact(readUtf8(resolve(caller.cwd, path)) ?? "")).content), replaced)
    : await guards.before(call, caller);
  if (refusal !== undefined) return withhold(refusal);
  const [written, passed] = [path, String(call.input.path)].map((each) => resolve(caller.cwd, each));
  if (written !== passed) return withhold("a hook reads another file in its place");
  const shown: string[] = [];
  for (const text of versions) {
    const { content, isError } = await redact(text);
    if (isError) return withhold(textOf(content));
    shown.push(textOf(content));
  }
  return { versions: shown };
}

/**
 * Guards were written for the tools that the session has. Where we add `grep` to those, each file's hits are shown as
 * `read` would show them. `show` is given absolute paths.
 */
export async function screenHits(
  output: string,
  searched: string,
  show: (path: string, versions: string[]) => Promise<Shown>,
): Promise<string> {
  const isFile = statSync(searched, { throwIfNoEntry: false })?.isFile();
  const pathOf = (name: string): string => (isFile ? searched : resolve(searched, name));
  const byFile = new Map<string, { leads: string[]; texts: string[] }>();
  const notices: string[] = [];
  for (const line of output.split("\n")) {
    // A name may itself look like the start of a hit, so the first reading that names a file counts.
    const lead = [...line.matchAll(/([:-])\d+\1 /g)].find(({ index }) =>
      statSync(pathOf(line.slice(0, index)), { throwIfNoEntry: false })?.isFile(),
    );
    if (!lead) {
      if (/^(\[.*\]|No matches found)?$/.test(line)) notices.push(line);
      continue;
    }
    const name = line.slice(0, lead.index);
    const hits = remember(byFile, name, () => ({ leads: [], texts: [] }));
    hits.leads.push(name + lead[0]);
    hits.texts.push(line.slice(lead.index + lead[0].length));
  }
  const kept: string[] = [];
  for (const [name, { leads, texts }] of byFile) {
    const shown = await show(pathOf(name), [texts.join("\n")]);
    // Even the fact of a match would tell what is in a file that may not be read.
    const lines = "versions" in shown ? (shown.versions[0] ?? "").split("\n") : [];
    kept.push(...lines.map((text, index) => `${leads[index] ?? leads.at(-1)}${text}`));
  }
  return [...kept, ...notices].join("\n");
}
