import { existsSync, mkdirSync } from "node:fs";
import { realpath, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { messageOf, unlessMissing } from "../base/errors.ts";
import { inSlices, listFolder, makeFolder, writeWhole } from "../base/files.ts";
import { isAlive, isGoing, type Owner, SELF } from "../store/owner.ts";
import type { Places } from "../store/paths.ts";
import { runIdOf } from "../store/read-records.ts";
import { makeChildRepositories } from "./child-repository.ts";
import { claim } from "./claim.ts";
import { copyEntry, type Mirror } from "./copy.ts";
import { findDependencies, lendDependencies } from "./dependencies.ts";
import { filesOnDisk, isInside, removeAll, statOf } from "./disk.ts";
import { findRepository, listParts, type Part, type Repository } from "./git.ts";
import { listIgnored, type Rules, saveRules } from "./ignore-rules.ts";
import { beginMerge, finishMerge } from "./journal.ts";
import { type LinkedWorktree, saveLinkedWorktree, unlinkWorktree } from "./linked-worktree.ts";
import { describeConflicts, planMerge } from "./merge-plan.ts";
import { readChanges } from "./patch.ts";
import { type MayRunPrograms, readSettings, type Settings, trustPrograms } from "./programs.ts";
import { type Changes, LAYOUT, recordStart, saveChanges } from "./save-changes.ts";
import { runSetup } from "./setup-command.ts";

export { removeIdleCopies } from "./dependencies.ts";
export { REPOSITORY_VARIABLES } from "./git.ts";
export type { Changes };

export interface WorktreeOptions {
  childId: string;
  cwd: string;
  mayRunPrograms: MayRunPrograms;
  signal?: AbortSignal;
  /** The patch of the child that this one continues. The new patch includes it. */
  startFrom?: string;
  /** `folders` are looked for at every depth. `setup` is a shell command, run at the root of the copy. */
  dependencies?: { folders: string[]; setup?: string };
}

export interface Worktree {
  root: string;
  cwd: string;
  /** The root of the user's repository. */
  repository: string;
  /** Saves the changes and removes the copy. If they cannot be saved it rejects, and the copy stays. */
  close(): Promise<Changes>;
}

/** Written before the copy is made, so that a later process can finish the job after a crash. */
export type Marker = (LinkedWorktree | { version: 2 }) &
  Owner & {
    childId: string;
    repository: string;
    /** Git may run the repository's filters. */
    trusted?: boolean;
    /** While the copy is being made or removed, its missing files are not the child's deletions. */
    ready: boolean;
    saved?: Changes;
  };

function folderOf(places: Places, { childId }: Marker): string {
  return join(places.worktrees, childId);
}

function saveMarker(places: Places, marker: Marker): void {
  writeWhole(`${folderOf(places, marker)}.json`, JSON.stringify(marker));
}

/** The user's root, also as it is spelled through a linked folder, since their links may use either name. */
async function mirrorsOf(repository: Repository, cwd: string, to: string): Promise<Mirror[]> {
  const spelled = resolve(cwd, repository.prefix.replace(/[^/]+/g, ".."));
  const isRoot = (await realpath(spelled)) === repository.root;
  return [repository.root, ...(isRoot ? [spelled] : [])].map((from) => ({ from, to }));
}

/** Fills `folder` with the copy. Resolves to the function that puts its dependencies aside for the next child. */
async function fill(
  places: Places,
  folder: string,
  repository: Repository,
  settings: Settings,
  options: WorktreeOptions,
) {
  const { signal, dependencies } = options;
  const root = join(folder, LAYOUT.tree);
  const parts: (Part & { settings: Settings })[] = [];
  for (const part of await listParts(repository))
    parts.push({ ...part, settings: part.at ? await readSettings(part.repository) : settings });
  const ignored = await Promise.all(parts.map(listIgnored));
  const rules: Rules[] = [];
  for (const [index, part] of parts.entries())
    rules.push(await saveRules(part, part.settings, ignored[index] ?? [], join(folder, LAYOUT.rules, `${index}`)));
  // Pi's agent directory can be inside the project.
  const ours = dirname(dirname(folder));
  const listed = parts.flatMap((part) => part.files).filter((path) => !isInside(ours, join(repository.root, path)));
  const lent = dependencies ? findDependencies(repository.root, dependencies.folders, listed, ignored.flat()) : [];

  const mirrors = await mirrorsOf(repository, options.cwd, root);
  const files: string[] = [];
  mkdirSync(root);
  await inSlices(listed, async (path) => {
    signal?.throwIfAborted();
    const [from, to] = [join(repository.root, path), join(root, path)];
    const stat = statOf(from);
    if (!stat || lent.includes(path)) return;
    mkdirSync(dirname(to), { recursive: true });
    await copyEntry(from, to, stat, mirrors).then(() => files.push(path), unlessMissing);
  });
  await makeChildRepositories(root, parts, rules, files, lent);
  const putAside = await lendDependencies(places, { from: repository.root, to: root }, lent, mirrors, signal);
  mkdirSync(join(root, repository.prefix), { recursive: true });
  if (dependencies?.setup) await runSetup(dependencies.setup, root, signal);
  await recordStart(folder, parts, rules, await filesOnDisk(root, files), lent);
  return putAside;
}

async function applyEarlierPatch(folder: string, repository: string, patchPath: string, trusted: boolean) {
  const root = join(folder, LAYOUT.tree);
  const plan = await planMerge(root, patchPath, await readChanges(patchPath, repository, async () => trusted));
  if (plan.conflicts.length > 0)
    throw new Error(`The child cannot go on from ${patchPath}. ${describeConflicts(plan)} Start a new child.`);
  beginMerge(join(folder, "earlier"), root, plan.writes);
  await finishMerge(join(folder, "earlier"));
}

/** Copies the user's tree as it is on disk, uncommitted and new files included, and makes the copy a repository. */
export async function openWorktree(places: Places, options: WorktreeOptions): Promise<Worktree> {
  const { childId, cwd, signal, startFrom } = options;
  signal?.throwIfAborted();
  const repository = await findRepository(cwd);
  if (!repository) throw new Error(`worktree: true needs a git repository, and ${cwd} is not in one.`);
  const { trusted, settings } = await trustPrograms(repository, options.mayRunPrograms);
  const marker: Marker = { version: 2, ...SELF, childId, repository: repository.root, trusted, ready: false };
  if (existsSync(folderOf(places, marker))) throw new Error(`${folderOf(places, marker)} is in use already.`);
  saveMarker(places, marker);
  try {
    makeFolder(folderOf(places, marker));
    const folder = await realpath(folderOf(places, marker));
    // If the child deletes its repository, this stops git from finding one of the user's further up.
    writeWhole(join(folder, ".git"), "The copy of the project has no repository. Run git init in it.\n");
    const putAside = await fill(places, folder, repository, settings, options);
    if (startFrom) await applyEarlierPatch(folder, repository.root, startFrom, trusted);
    signal?.throwIfAborted();
    saveMarker(places, { ...marker, ready: true });
    const close = async (): Promise<Changes> => {
      const changes = await save(places, { ...marker, ready: true });
      // The work is safe by now. What cannot be removed keeps its marker, and recovery reports it.
      await Promise.resolve()
        .then(putAside)
        .finally(() => remove(places, marker))
        .catch(() => {});
      return changes;
    };
    let closing: Promise<Changes> | undefined;
    const root = join(folder, LAYOUT.tree);
    return {
      root,
      cwd: resolve(root, repository.prefix),
      repository: repository.root,
      close: () => (closing ??= close()),
    };
  } catch (error) {
    await remove(places, marker);
    throw error;
  }
}

async function save(places: Places, marker: Marker): Promise<Changes> {
  const folder = folderOf(places, marker);
  if (!marker.ready || !existsSync(folder)) return marker.saved ?? { changedFiles: [], kept: [], notKept: [] };
  const patchPath = join(places.patches, `${marker.childId}.patch`);
  try {
    const saved = await (marker.version === 1
      ? saveLinkedWorktree(folder, marker, patchPath)
      : saveChanges(folder, marker.repository, marker.trusted === true, patchPath));
    // A crash during the removal must not turn a half-deleted tree into a second patch.
    saveMarker(places, { ...marker, ready: false, saved });
    return saved;
  } catch (error) {
    throw new Error(`The changes could not be saved as a patch (${messageOf(error)}). They are still in ${folder}.`);
  }
}

async function remove(places: Places, marker: Marker): Promise<void> {
  const folder = folderOf(places, marker);
  await removeAll(folder);
  if (marker.version === 1) await unlinkWorktree(marker.repository, folder);
  await rm(`${folder}.json`, { force: true });
}

/** Closes the worktrees of dead processes. One that fails is reported and left for the next time. */
export async function recoverWorktrees(
  places: Places,
  saved: (worktree: Marker, changes: Changes) => void,
  failed: (error: unknown) => void,
): Promise<void> {
  for (const name of await listFolder(places.worktrees)) {
    if (!name.endsWith(".json")) continue;
    try {
      const isKnown = ({ childId, version }: Marker): boolean => `${childId}.json` === name && version <= 2;
      // A process on another machine shows only through its run's record.
      const isOwned = (found: Marker): boolean =>
        found.hostname === SELF.hostname ? isAlive(found) : isGoing(places, found, runIdOf(found.childId));
      const marker = await claim(join(places.worktrees, name), (found: Marker) => isKnown(found) && !isOwned(found));
      if (!marker) continue;
      saved(marker, await save(places, marker));
      await remove(places, marker);
    } catch (error) {
      failed(error);
    }
  }
}
