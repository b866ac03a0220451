// A repository's config can name programs for git to run, and a model with no shell may be able to write that config.
import { type Repository, splitNames } from "./git.ts";

/** Asked at most once, and only where git would have a program to run. */
export type MayRunPrograms = () => Promise<boolean>;

/** Keys are in lower case, apart from the middle of `section.Middle.name`. */
export type Settings = Map<string, string>;

/** Whether git may run programs, and the settings that name them. */
export interface Programs {
  trusted: boolean;
  settings: Settings;
}

export async function readSettings({ run }: Repository): Promise<Settings> {
  return new Map(
    splitNames(await run(["config", "--list", "-z"])).map((setting) => {
      const [key = "", ...value] = setting.split("\n");
      return [key, value.join("\n")];
    }),
  );
}

/** Git LFS as it installs itself does not count. */
function filterNames(settings: Settings): string[] {
  return [...settings].flatMap(([key, command]) => {
    const name = /^filter\.(.+)\.(?:clean|smudge|process)$/.exec(key)?.[1];
    return name === undefined || /^git-lfs [\w-]+( --skip)?( -- %f)?$/.test(command) ? [] : [name];
  });
}

/**
 * Whether git may run filters. `hasOthers` tells whether the caller knows of more programs to ask about.
 * Throws if it may not and a file needs a filter, since diffs and patches would then be wrong.
 */
export async function trustPrograms(
  repository: Repository,
  mayRun: MayRunPrograms,
  hasOthers?: (settings: Settings) => boolean,
): Promise<Programs> {
  const settings = await readSettings(repository);
  const hasFilters = filterNames(settings).length > 0;
  if (!hasFilters && !hasOthers?.(settings)) return { trusted: false, settings };
  if (await mayRun()) return { trusted: true, settings };
  const others = ["!filter", "-filter", "filter=lfs"].map((attribute) => `:(exclude,attr:${attribute})`);
  const args = ["ls-files", "-zco", "--exclude-standard", "--", ...others];
  const [needy] = hasFilters ? splitNames(await repository.run(args)) : [];
  if (needy)
    throw new Error(`${needy} needs a git filter, which is a program, and the model may not run programs here.`);
  // The config may have been rewritten while the question was open.
  return { trusted: false, settings: await readSettings(repository) };
}

/**
 * The environment that switches off filters, and the downloads of a partial clone, unless `trusted`.
 * Use it at once, since it misses a filter that is added after `settings` were read.
 * The settings go in the environment, since `-c` cannot carry every name.
 */
export function programSettings({ trusted, settings }: Programs): Record<string, string> {
  if (trusted) return {};
  const keys = filterNames(settings).flatMap((name) =>
    ["clean", "smudge", "process", "required"].map((key) => `filter.${name}.${key}`),
  );
  const given = Number(process.env.GIT_CONFIG_COUNT ?? 0);
  const variables = keys.flatMap((key, index) => [
    [`GIT_CONFIG_KEY_${given + index}`, key],
    [`GIT_CONFIG_VALUE_${given + index}`, ""],
  ]);
  return { ...Object.fromEntries(variables), GIT_CONFIG_COUNT: `${given + keys.length}`, GIT_ALLOW_PROTOCOL: "none" };
}
