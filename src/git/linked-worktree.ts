// Markers of version 1 stand for a real `git worktree` of the user's repository. These are only ever closed.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { removeAll, statOf, walk } from "./disk.ts";
import { findRepository, type Git, git, line, listRepository } from "./git.ts";
import { listIgnored } from "./ignore-rules.ts";
import { keepFiles } from "./kept.ts";
import { writeDiff } from "./patch.ts";
import { readSettings } from "./programs.ts";
import { listPairs, pathOf } from "./raw-repository.ts";
import type { Changes } from "./save-changes.ts";
import { withScratchIndex } from "./scratch-index.ts";

export interface LinkedWorktree {
  version: 1;
  /** A commit of the user's tree as it was. */
  base: string;
  /** The repository's branches before the child began. */
  branches?: string[];
  trusted?: boolean;
}

/** The branches that the child made go, as far as its patch holds their commits. */
async function dropOwnBranches(run: Git, head: string | undefined, { base, branches }: LinkedWorktree): Promise<void> {
  if (!branches || !head) return;
  const args = ["for-each-ref", "--format=%(refname)", `--contains=${base}`, `--merged=${head}`, "refs/heads"];
  for (const branch of line(await run(args)).split("\n"))
    if (branch && !branches.includes(branch)) await run(["update-ref", "-d", branch]);
}

export async function saveLinkedWorktree(root: string, marker: LinkedWorktree, patchPath: string): Promise<Changes> {
  const repository = await findRepository(root);
  // Without its own .git the folder would count as part of whatever repository is around it.
  if (repository?.prefix !== "") throw new Error("it is no longer a git worktree");
  let listing = await listRepository(repository);
  // A package that the child began with `git init` is files like any others.
  for (; listing.nested.length > 0; listing = await listRepository(repository))
    for (const folder of listing.nested) await removeAll(join(root, folder, ".git"));
  const programs = { trusted: marker.trusted === true, settings: await readSettings(repository) };
  const changedFiles = await withScratchIndex(repository, listing, programs, async (run) => {
    const pairs = await listPairs(run, marker.base, []);
    if (pairs.length > 0) await writeDiff(run, ["diff-index", "--cached", marker.base], patchPath);
    return pairs.map(pathOf);
  });
  const others = new Set<string>();
  for (const path of [...(await listIgnored({ at: "", repository })), ...listing.submodules.keys()]) {
    const stat = statOf(join(root, path));
    if (stat?.isDirectory()) for (const name of await walk(join(root, path))) others.add(`${path}/${name}`);
    else if (stat) others.add(path);
  }
  const kept = await keepFiles(root, [...others], patchPath);
  await dropOwnBranches(repository.run, repository.head, marker);
  return { ...(changedFiles.length > 0 && { patchPath }), changedFiles, ...kept };
}

/** Makes the user's repository forget the worktree. */
export async function unlinkWorktree(repository: string, root: string): Promise<void> {
  if (!existsSync(repository)) return;
  await git(repository, ["worktree", "remove", "--force", "--force", root]).catch((error: Error) => {
    if (!/is not a working tree|not a git repository/.test(error.message)) throw error;
  });
}
