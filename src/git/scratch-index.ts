import { copyFile, utimes } from "node:fs/promises";
import { join } from "node:path";
import { filesOnDisk, statOf, withFolder } from "./disk.ts";
import { type Git, type Listing, type Repository, withEnv } from "./git.ts";
import { type Programs, programSettings } from "./programs.ts";
import { borrow, objectsOf, stage } from "./raw-repository.ts";

/** An index that is not there is an empty one. */
export async function copyIndex(from: string, to: string): Promise<void> {
  const original = statOf(from);
  if (!original) return;
  await copyFile(from, to);
  // Git rereads files as new as the index. With a fresh date it would miss an edit made just after `git add`.
  await utimes(to, original.atime, new Date(original.mtimeMs - 1000));
}

/**
 * Lends git with the user's settings, and an index that holds the listed files as `git add` would store them.
 * The index and the new objects are in a private folder, so the user's stay as they were.
 */
export function withScratchIndex<T>(
  repository: Repository,
  listing: Listing,
  programs: Programs,
  work: (run: Git, folder: string) => Promise<T>,
): Promise<T> {
  return withFolder(async (folder) => {
    const env = {
      ...programSettings(programs),
      GIT_INDEX_FILE: join(folder, "index"),
      GIT_OBJECT_DIRECTORY: join(folder, "objects"),
    };
    const run = withEnv(repository.run, env);
    borrow(env.GIT_OBJECT_DIRECTORY, [objectsOf(repository)]);
    await copyIndex(join(repository.gitDir, "index"), env.GIT_INDEX_FILE);
    const files = new Set(await filesOnDisk(repository.root, [...listing.tracked, ...listing.untracked]));
    const gone = listing.tracked.filter((path) => !files.has(path) && !listing.skipped.has(path));
    await stage(run, [...listing.submodules.keys(), ...files], gone);
    return work(run, folder);
  });
}
