// A repository's config can name programs for git to run, and a model with no shell may be able to write that config.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { git, splitNames } from "./git.ts";

/** Git LFS as it installs itself does not count. */
async function filterNames(cwd: string): Promise<string[]> {
  return splitNames(await git(cwd, ["config", "--list", "-z"])).flatMap((setting) => {
    const [, name, command = ""] = /^filter\.(.+)\.(?:clean|smudge|process)\n([\s\S]*)$/.exec(setting) ?? [];
    return name === undefined || /^git-lfs [\w-]+( --skip)?( -- %f)?$/.test(command) ? [] : [name];
  });
}

/**
 * Whether git may run filters and look into submodules. `mayRun` is asked only where there are any.
 * Throws if it may not and a file needs a filter, since diffs and patches would then be wrong.
 */
export async function trustPrograms(root: string, mayRun: () => Promise<boolean>): Promise<boolean> {
  const hasFilters = (await filterNames(root)).length > 0;
  if ((hasFilters || existsSync(join(root, ".gitmodules"))) && (await mayRun())) return true;
  if (!hasFilters) return false;
  const others = ["!filter", "-filter", "filter=lfs"].map((attribute) => `:(exclude,attr:${attribute})`);
  const [needy] = splitNames(await git(root, ["ls-files", "-zco", "--exclude-standard", "--", ...others]));
  if (needy)
    throw new Error(`${needy} needs a git filter, which is a program, and the model may not run programs here.`);
  return false;
}

/** Switches filters off unless `trusted`. The settings go in the environment, since `-c` cannot carry every name. */
export async function filterSettings(cwd: string, trusted: boolean): Promise<Record<string, string>> {
  const names = trusted ? [] : await filterNames(cwd);
  const keys = names.flatMap((name) =>
    ["clean", "smudge", "process", "required"].map((key) => `filter.${name}.${key}`),
  );
  const given = Number(process.env.GIT_CONFIG_COUNT ?? 0);
  const settings = keys.flatMap((key, index) => [
    [`GIT_CONFIG_KEY_${given + index}`, key],
    [`GIT_CONFIG_VALUE_${given + index}`, ""],
  ]);
  return { ...Object.fromEntries(settings), GIT_CONFIG_COUNT: `${given + keys.length}` };
}
