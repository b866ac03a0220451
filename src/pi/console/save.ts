import { writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { makeFolder, readText } from "../../base/files.ts";
import { readSnippet } from "../../session/prepare.ts";
import type { PiSession } from "../pi-session.ts";
import type { ConsoleEntry } from "../views/console-block.ts";
import { history } from "./history.ts";
import { lookUp, usableSnippets } from "./snippet-folders.ts";

/** A file is copied with its placeholders, and relative imports are made to work from the new folder. */
function portable({ code, file }: ConsoleEntry, cwd: string): string {
  let text = (file && readText(file)) || code;
  for (const { specifier } of readSnippet(code).shape.imports.filter((each) => each.specifier.startsWith("."))) {
    const path = JSON.stringify(resolve(file ? dirname(file) : cwd, specifier));
    for (const quote of ['"', "'"]) text = text.replaceAll(`from ${quote}${specifier}${quote}`, () => `from ${path}`);
  }
  return text.trim();
}

export function save(session: PiSession, ctx: ExtensionContext, typed: string | undefined): string {
  const name = typed?.replace(/\.ts$/, "") ?? "";
  if (!/^[\p{L}\p{N}][\p{L}\p{N}_-]{0,63}$/u.test(name))
    throw new Error("/cx --save <name>: a name is letters, digits, - and _.");
  const entry = history(ctx).find(({ neverStarted }) => !neverStarted);
  if (!entry) throw new Error("There is no console run to save yet.");
  const taken = lookUp(usableSnippets(session, ctx), name);
  if (taken) throw new Error(`${taken.path} already has that name. Choose another.`);
  const { snippets } = session.core.places;
  const path = join(snippets, `${name}.ts`);
  makeFolder(snippets);
  writeFileSync(path, `${portable(entry, ctx.cwd)}\n`, { flag: "wx" });
  return `Saved ${path}. Run it with /cx ${name}.`;
}
