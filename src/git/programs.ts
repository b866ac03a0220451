// A repository's config can name programs for git to run, and a model with no shell may be able to write that config.
import { type Repository, splitNames } from "./git.ts";

/** Asked at most once, and only where git would have a program to run. */
export type MayRunPrograms = () => Promise<boolean>;

/** Keys are in lower case, apart from the middle of `section.Middle.name`. */
export async function readSettings({ run }: Repository): Promise<Map<string, string>> {
  return new Map(
    splitNames(await run(["config", "--list", "-z"])).map((setting) => {
      const [key = "", ...value] = setting.split("\n");
      return [key, value.join("\n")];
    }),
  );
}

/** Git LFS as it installs itself does not count. */
function filterNames(settings: Map<string, string>): string[] {
  return [...settings].flatMap(([key, command]) => {
    const name = /^filter\.(.+)\.(?:clean|smudge|process)$/.exec(key)?.[1];
    return name === undefined || /^git-lfs [\w-]+( --skip)?( -- %f)?$/.test(command) ? [] : [name];
  });
}

/**
 * Whether git may run filters. `hasOthers` says that the caller knows of more programs to ask about.
 * Throws if it may not and a file needs a filter, since diffs and patches would then be wrong.
 */
export async function trustPrograms(
  repository: Repository,
  mayRun: MayRunPrograms,
  hasOthers = false,
): Promise<boolean> {
  const hasFilters = filterNames(await readSettings(repository)).length > 0;
  if ((hasFilters || hasOthers) && (await mayRun())) return true;
  if (!hasFilters) return false;
  const others = ["!filter", "-filter", "filter=lfs"].map((attribute) => `:(exclude,attr:${attribute})`);
  const [needy] = splitNames(await repository.run(["ls-files", "-zco", "--exclude-standard", "--", ...others]));
  if (needy)
    throw new Error(`${needy} needs a git filter, which is a program, and the model may not run programs here.`);
  return false;
}

/**
 * The environment that switches off filters, and the downloads of a partial clone, unless `trusted`.
 * The settings go in the environment, since `-c` cannot carry every name.
 */
export async function programSettings(repository: Repository, trusted: boolean): Promise<Record<string, string>> {
  if (trusted) return {};
  const keys = filterNames(await readSettings(repository)).flatMap((name) =>
    ["clean", "smudge", "process", "required"].map((key) => `filter.${name}.${key}`),
  );
  const given = Number(process.env.GIT_CONFIG_COUNT ?? 0);
  const settings = keys.flatMap((key, index) => [
    [`GIT_CONFIG_KEY_${given + index}`, key],
    [`GIT_CONFIG_VALUE_${given + index}`, ""],
  ]);
  return { ...Object.fromEntries(settings), GIT_CONFIG_COUNT: `${given + keys.length}`, GIT_ALLOW_PROTOCOL: "none" };
}
