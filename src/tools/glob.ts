import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, relative, resolve, sep } from "node:path";
import picomatch from "picomatch";
import { unlessMissing } from "../base/errors.ts";
import { pathWithin } from "../base/files.ts";
import { git, joinNames, listFiles } from "../git/git.ts";
import type { SnippetTools } from "./snippet-tools.ts";

/** Folders such as `(shop)` are common, and only after one of `?*+@!` does a parenthesis mean anything in a glob. */
function matcher(pattern: string): (path: string) => boolean {
  return picomatch(pattern.replace(/(?<![?*+@!\\])\(([^()|]*)\)/g, "\\($1\\)"), { dot: true });
}

/** Splits a pattern into the folder that holds all of its matches, and the rest. */
function split(pattern: string): { base: string; rest: string } {
  const parts = pattern.split("/");
  const wild = parts.findIndex((part, index) => index === parts.length - 1 || /[*?[{\\]|[+@!]\(/.test(part));
  return { base: wild === 0 ? "." : parts.slice(0, wild).join("/") || "/", rest: parts.slice(wild).join("/") };
}

/** False where there is no git or no repository. */
async function isIgnored(folder: string): Promise<boolean> {
  const options = { input: joinNames([`./${basename(folder)}`]), accepts: () => true };
  const answer = await git(dirname(folder), ["check-ignore", "--no-index", "-z", "--stdin"], options).catch(
    unlessMissing,
  );
  return Boolean(answer?.length);
}

async function matches(pattern: string, tools: SnippetTools, signal: AbortSignal): Promise<string[]> {
  const { cwd, entry } = tools.state.run;
  const wantsFolders = pattern.endsWith("/");
  const { base, rest } = split(pattern.replace(/(?<=.)\/+$/, ""));
  const find = await tools.offered.find("find", signal).catch((error: Error) => error);
  if (find instanceof Error) {
    // The user's own snippet could read the disk anyway, and the bundled ones have to work in such a session too.
    const folder = resolve(cwd, base);
    if (entry !== "tool" && !existsSync(folder)) return [];
    const listed = entry !== "tool" && !wantsFolders && (await listFiles(folder));
    if (!listed) throw new Error(`glob() works through the find tool. ${find.message}`);
    const [real, isWanted] = [realpathSync(folder), matcher(rest)];
    const inside = listed.flatMap((path) => (existsSync(path) && pathWithin(real, path)) || []);
    return inside
      .filter((path) => isWanted(path))
      .map((path) => relative(cwd, resolve(folder, path)).replaceAll(sep, "/"));
  }
  const folder = find.target?.({ path: base }, cwd) ?? resolve(cwd, base);
  if (rest === "" || (find.builtin && !existsSync(folder))) return [];
  // The releases of Pi read a pattern with a slash differently, so `find` is only asked for the name.
  const name = /(?:^|\/)([\w.*?-]+)$/.exec(rest)?.[1]?.replace(/\*+/g, "*") ?? "*";
  const listing = String(await tools.call(find, { pattern: name, ...(base !== "." && { path: base }) }, signal));
  const isMatch = matcher(rest);
  const hits = listing
    .split("\n")
    .filter((hit) => hit && !/(^|\/)\.git(\/|$)/.test(hit) && isMatch(hit.replace(/\/$/, "")));
  // `find` lists the folder that it starts in even if that is ignored.
  if (hits.length > 0 && base !== "." && (await isIgnored(folder)) && !(await isIgnored(cwd))) {
    tools.state.note("glob", `glob() left out ${base}, which git ignores. tools.find with that path lists its files.`);
    return [];
  }
  const wanted = hits.filter((hit) => hit.endsWith("/") === wantsFolders);
  if (!wantsFolders && wanted.length === 0 && hits.length > 0 && !rest.includes("**")) {
    throw new Error(
      `glob() gives files, and ${JSON.stringify(pattern)} matches only folders. End it with / for those, or with /** for their files.`,
    );
  }
  return wanted.map((hit) => relative(cwd, resolve(folder, hit)).replaceAll(sep, "/"));
}

/** Answers `glob(pattern)`. In a list, a pattern that starts with `!` leaves out what it matches. */
export async function glob(given: unknown, tools: SnippetTools, signal: AbortSignal): Promise<string[]> {
  const patterns = [given].flat();
  if (!patterns.every((each): each is string => typeof each === "string" && each !== "" && each !== "!"))
    throw new Error('glob() takes a pattern such as "src/**/*.ts", or an array of patterns.');
  const wanted = patterns.filter((each) => !each.startsWith("!"));
  const unwanted = patterns.filter((each) => each.startsWith("!")).map((each) => each.slice(1).replace(/\/$/, ""));
  if (wanted.length === 0 && unwanted.length > 0)
    throw new Error('glob() needs a pattern to leave files out of, as in ["**", "!*.md"].');
  // To picomatch, `**` does not stand for `..`.
  const leftOut = unwanted
    .flatMap((each) => [each, `${each}/**`])
    .map((each) => {
      const isMatch = matcher(each);
      return (path: string) => isMatch(each.startsWith("**") ? path.replace(/^(\.\.\/)+/, "") : path);
    });
  const found = await Promise.all(wanted.map((pattern) => matches(pattern, tools, signal)));
  return [...new Set(found.flat())].filter((path) => !leftOut.some((isMatch) => isMatch(path))).sort();
}
