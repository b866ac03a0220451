import { existsSync } from "node:fs";
import { chmod, mkdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, unlessMissing } from "../base/errors.ts";
import { listFolder, makeFolder, readJson, writeWhole } from "../base/files.ts";
import { Slots } from "../base/slots.ts";
import { isAlive, type Owner, SELF } from "../store/owner.ts";
import type { Places } from "../store/paths.ts";
import { findRepository, git, PLAIN_DIFF, splitNames } from "./git.ts";
import { filterSettings, trustPrograms } from "./programs.ts";
import { addAll, type Git, nestedRepositories, withScratchIndex } from "./scratch-index.ts";

/** Written before the worktree is made, so that a later process can finish the job after a crash. */
export interface Worktree extends Owner {
  version: 1;
  childId: string;
  repository: string;
  /** A commit of the user's tree as it was; patches are made against it. */
  base: string;
  /** The repository's branches before the child began. */
  branches?: string[];
  /** Git may run the repository's filters. */
  trusted?: boolean;
  /** Until the checkout is whole, its missing files are not the child's deletions. */
  ready: boolean;
}

export interface Changes {
  patchPath?: string;
  changedFiles: string[];
  /** What the child made and no patch can hold. */
  ignored?: string[];
}

/** Git reads the other worktrees' half-written files while it adds or removes one. */
const administration = new Slots(1);

const IDENTITY = ["-c", "user.name=codemode", "-c", "user.email=codemode@localhost"];

export function worktreePath(places: Places, worktree: Worktree): string {
  return join(places.worktrees, worktree.childId);
}

function saveMarker(places: Places, worktree: Worktree): void {
  writeWhole(`${worktreePath(places, worktree)}.json`, JSON.stringify(worktree));
}

async function listBranches(cwd: string, ...filters: string[]): Promise<string[]> {
  return (await git(cwd, ["for-each-ref", "--format=%(refname)", ...filters, "refs/heads"]))
    .split("\n")
    .filter(Boolean);
}

/** A worktree's branches are the user's. Those that the child made go, as far as its patch holds their commits. */
async function dropOwnBranches(path: string, { base, branches }: Worktree): Promise<void> {
  const commit = (await findRepository(path))?.head;
  if (!branches || !commit) return;
  for (const branch of await listBranches(path, `--contains=${base}`, `--merged=${commit}`))
    if (!branches.includes(branch)) await git(path, ["update-ref", "-d", branch]);
}

/** Copies the user's tree as it is now, uncommitted and new files included. `draft` is a patch to start from. */
export async function openWorktree(
  places: Places,
  childId: string,
  cwd: string,
  mayRun: () => Promise<boolean>,
  draft?: string,
): Promise<{ worktree: Worktree; cwd: string }> {
  const repository = await findRepository(cwd);
  if (!repository) throw new Error(`worktree: true needs a git repository, and ${cwd} is not in one.`);
  const trusted = await trustPrograms(repository.root, mayRun);
  const base = await withScratchIndex(repository, trusted, async (run) => {
    await addAll(run);
    const tree = (await run(["write-tree"])).trim();
    const parent = repository.head ? ["-p", repository.head] : [];
    return (
      await run([...IDENTITY, "commit-tree", "--no-gpg-sign", "-m", `The tree of ${childId}`, ...parent, tree])
    ).trim();
  });
  const branches = await listBranches(repository.root);
  const worktree: Worktree = {
    version: 1,
    ...SELF,
    childId,
    repository: repository.root,
    base,
    branches,
    trusted,
    ready: false,
  };
  const path = worktreePath(places, worktree);
  saveMarker(places, worktree);
  try {
    await administration.run(undefined, () =>
      git(repository.root, ["worktree", "add", "--detach", "--no-checkout", path, base]),
    );
    const env = await filterSettings(path, trusted);
    await git(path, ["reset", "--hard", "--quiet", "--no-recurse-submodules"], { env });
    if (draft) await git(path, ["apply", "--whitespace=nowarn", draft], { env });
    await mkdir(join(path, repository.prefix), { recursive: true });
    worktree.ready = true;
    saveMarker(places, worktree);
  } catch (error) {
    await closeWorktree(places, { ...worktree, ready: false });
    throw error;
  }
  return { worktree, cwd: join(path, repository.prefix) };
}

/** What a patch cannot hold: ignored files, and whatever is in the folder of a submodule. */
async function leftOut(path: string, run: Git): Promise<string[]> {
  const left = splitNames(await run(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]));
  for (const entry of splitNames(await run(["ls-files", "-z", "--stage"]))) {
    const name = entry.slice(entry.indexOf("\t") + 1);
    if (entry.startsWith("160000") && (await listFolder(join(path, name))).length > 0) left.push(`${name}/`);
  }
  return left;
}

async function savePatch(places: Places, worktree: Worktree): Promise<Changes> {
  const path = worktreePath(places, worktree);
  const repository = await findRepository(path);
  // Without its own .git the folder would count as part of whatever repository is around it.
  if (repository?.prefix !== "") throw new Error("it is no longer a git worktree");
  // A scratch index, since a killed git may have left the real one locked.
  return withScratchIndex(repository, worktree.trusted === true, async (run) => {
    // A package that the child began with `git init` is files like any others.
    for (const folder of await nestedRepositories(run)) await rm(join(path, folder, ".git"), { recursive: true });
    await run(["add", "--all"]);
    const ignored = await leftOut(path, run);
    const staged = [...PLAIN_DIFF, "--cached", "--no-renames", worktree.base];
    const changedFiles = splitNames(await run([...staged, "--name-only", "-z"]));
    if (changedFiles.length === 0) return { changedFiles, ignored };
    const patchPath = join(places.patches, `${worktree.childId}.patch`);
    makeFolder(places.patches);
    await run([...staged, "--binary", `--output=${patchPath}`]);
    await chmod(patchPath, 0o600);
    return { patchPath, changedFiles, ignored };
  });
}

/** Saves the changes as a patch and removes the worktree. If the patch cannot be saved, the worktree stays. */
export async function closeWorktree(places: Places, worktree: Worktree): Promise<Changes> {
  const path = worktreePath(places, worktree);
  let changes: Changes = { changedFiles: [] };
  if (worktree.ready && existsSync(path)) {
    changes = await savePatch(places, worktree).catch((error) => {
      throw new Error(`The changes could not be saved as a patch (${messageOf(error)}). They are still in ${path}.`);
    });
    // A crash during the removal must not turn a half-deleted tree into a second patch.
    saveMarker(places, { ...worktree, ready: false });
    await dropOwnBranches(path, worktree);
  }
  await rm(path, { recursive: true, force: true, maxRetries: 3 });
  if (existsSync(worktree.repository)) {
    await administration
      .run(undefined, () => git(worktree.repository, ["worktree", "remove", "--force", "--force", path]))
      .catch((error: Error) => {
        if (!/is not a working tree|not a git repository/.test(error.message)) throw error;
      });
  }
  await rm(`${path}.json`, { force: true });
  return changes;
}

/** Closes the worktrees of dead processes. One that fails is reported and left for the next time. */
export async function recoverWorktrees(
  places: Places,
  saved: (worktree: Worktree, changes: Changes) => void,
  failed: (error: unknown) => void,
): Promise<void> {
  for (const name of await listFolder(places.worktrees)) {
    if (!name.endsWith(".json")) continue;
    try {
      const marker = join(places.worktrees, name);
      const found = readJson(marker) as Worktree | undefined;
      if (!found || `${found.childId}.json` !== name || isAlive(found)) continue;
      // Only one process can win the rename.
      const claim = `${marker}.${process.pid}.tmp`;
      if (!(await rename(marker, claim).then(() => true, unlessMissing))) continue;
      const worktree = { ...found, ...SELF };
      saveMarker(places, worktree);
      saved(worktree, await closeWorktree(places, worktree));
    } catch (error) {
      failed(error);
    }
  }
}
