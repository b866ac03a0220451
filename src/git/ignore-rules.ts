// What the user's repository ignores is written down before the child starts, so that nothing can change it later.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, posix, resolve } from "node:path";
import { makeFolder, readUtf8, writeWhole } from "../base/files.ts";
import { statOf } from "./disk.ts";
import { joinNames, line, MAY_SAY_NO, type Part, partOf, splitNames } from "./git.ts";
import type { Settings } from "./programs.ts";
import { rawGit } from "./raw-repository.ts";

/** The rules of the repository, or of one submodule. */
export interface Rules {
  at: string;
  /** Holds a copy of each .gitignore file. */
  folder: string;
  /** The rules from outside the tree. */
  excludes: string;
  ignoreCase: boolean;
}

/** The ignored files and folders that are on disk, from the outermost root. */
export async function listIgnored({ at, repository }: Pick<Part, "at" | "repository">): Promise<string[]> {
  const names = splitNames(await repository.run(["ls-files", "-zoi", "--exclude-standard", "--directory"]));
  return names.map((name) => at + name.replace(/\/$/, ""));
}

export async function saveRules(part: Part, settings: Settings, ignored: string[], folder: string): Promise<Rules> {
  const { at, repository, files } = part;
  // Only git knows all the ways to spell a path or a truth value.
  const setting = async (type: string, key: string): Promise<string> =>
    settings.has(key) ? line(await repository.run(["config", `--type=${type}`, "--get", key], MAY_SAY_NO)) : "";
  makeFolder(folder);
  // A .gitignore can ignore itself, and its whole folder with it.
  for (const path of [...files, ...ignored, ...ignored.map((name) => `${name}/.gitignore`)]) {
    if (posix.basename(path) !== ".gitignore") continue;
    const original = join(repository.root, path.slice(at.length));
    if (statOf(original)?.isFile()) writeWhole(join(folder, path.slice(at.length)), readFileSync(original));
  }
  const usual = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git/ignore");
  const sources = [
    resolve(repository.root, (await setting("path", "core.excludesfile")) || usual),
    join(repository.commonDir, "info/exclude"),
  ];
  const excludes = sources.map((path) => `${readUtf8(path) ?? ""}\n`).join("");
  return { at, folder, excludes, ignoreCase: (await setting("bool", "core.ignorecase")) === "true" };
}

/** Those of `paths` that the user's rules ignore, or the child's own .gitignore files do. */
export async function findIgnored(gitDir: string, root: string, all: Rules[], paths: string[]): Promise<Set<string>> {
  const ignored = new Set<string>();
  for (const rules of all) {
    const own = paths.filter((path) => partOf(all, path) === rules);
    if (own.length === 0) continue;
    writeWhole(join(gitDir, "info/exclude"), rules.excludes);
    const env = {
      GIT_CONFIG_COUNT: "2",
      GIT_CONFIG_KEY_0: "core.ignoreCase",
      GIT_CONFIG_VALUE_0: `${rules.ignoreCase}`,
      GIT_CONFIG_KEY_1: "core.excludesFile",
      GIT_CONFIG_VALUE_1: "",
    };
    // The "./" keeps a name that starts with a colon from being read as a pattern.
    const names = own.map((path) => `./${path.slice(rules.at.length)}`);
    // A link in the place of an ignored folder, such as node_modules, counts as that folder.
    const links = names.filter((name) => statOf(join(root, rules.at, name))?.isSymbolicLink());
    const questions = new Map([
      [rules.folder, [...names, ...links.map((name) => `${name}/`)]],
      [join(root, rules.at), names],
    ]);
    for (const [folder, asked] of questions) {
      const options = { ...MAY_SAY_NO, env, input: joinNames(asked) };
      const found = await rawGit(gitDir, folder)(["check-ignore", "--no-index", "-z", "--stdin"], options);
      for (const name of splitNames(found)) ignored.add(rules.at + name.slice(2).replace(/\/$/, ""));
    }
  }
  return ignored;
}
