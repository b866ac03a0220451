import { copyFile, mkdtemp, rm, stat, utimes } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { unlessMissing } from "../base/errors.ts";
import { git, type Repository, splitNames } from "./git.ts";
import { filterSettings } from "./programs.ts";

export type Git = (args: string[], maxBytes?: number) => Promise<string>;

/** Runs git commands against a copy of the index, so that the user's stays as it was. */
export async function withScratchIndex<T>(
  repository: Repository,
  trusted: boolean,
  work: (run: Git) => Promise<T>,
): Promise<T> {
  const unfiltered = await filterSettings(repository.root, trusted);
  const folder = await mkdtemp(join(tmpdir(), "pi-codemode-index-"));
  const env = { ...unfiltered, GIT_INDEX_FILE: join(folder, "index") };
  try {
    const original = await stat(repository.index).catch(unlessMissing);
    if (original) {
      await copyFile(repository.index, env.GIT_INDEX_FILE);
      // Git rereads files as new as the index. With a fresh date it would miss an edit made just after `git add`.
      await utimes(env.GIT_INDEX_FILE, original.atime, new Date(original.mtimeMs - 1000));
    }
    return await work((args, maxBytes) => git(repository.root, args, { env, maxBytes }));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Untracked folders that are repositories of their own. Git would add a pointer to each, or fail. */
export async function nestedRepositories(run: Git): Promise<string[]> {
  return splitNames(await run(["ls-files", "-z", "--others", "--exclude-standard"])).filter((name) =>
    name.endsWith("/"),
  );
}

export async function addAll(run: Git, ...options: string[]): Promise<void> {
  const left = (await nestedRepositories(run)).map((folder) => `:(exclude,literal)${folder}`);
  await run(["add", "--all", ...options, "--", ...left]);
}
