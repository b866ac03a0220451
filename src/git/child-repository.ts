import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { readUtf8, writeWhole } from "../base/files.ts";
import { obstacleTo, statOf } from "./disk.ts";
import { line, MAY_SAY_NO, type Part, partOf } from "./git.ts";
import type { Rules } from "./ignore-rules.ts";
import type { Settings } from "./programs.ts";
import { makeRepository, objectsOf, quoted, rawGit, stage, stageEntries, writeTree } from "./raw-repository.ts";

/**
 * Gives the copy at `root` a repository of its own, and one for each submodule. They have the user's history and
 * branches, but no remotes, hooks or stash. The current branch has one more commit, which holds the tree as it is,
 * so `git diff` shows only the child's work and `git reset --hard` does not take the user's away.
 */
export async function makeChildRepositories(
  root: string,
  parts: (Part & { settings: Settings })[],
  rules: Rules[],
  files: string[],
  dependencies: string[],
): Promise<void> {
  const commits = new Map<string, string>();
  for (const part of parts.toReversed()) {
    const { at, repository, listing, settings } = part;
    const own = (paths: string[]): string[] =>
      paths.filter((path) => partOf(parts, path) === part).map((path) => path.slice(at.length));
    const format = "--format=%(HEAD)%(objectname) %(refname)";
    const refs = await repository.run(["for-each-ref", format, "refs/heads", "refs/remotes", "refs/tags"]);
    // A branch that has no commit yet is not in the list.
    const branch =
      /(?:^|\n)\*\w+ ([^\n]+)/.exec(String(refs))?.[1] ??
      line(await repository.run(["symbolic-ref", "--quiet", "HEAD"], MAY_SAY_NO));
    const gitDir = join(root, at, ".git");
    const name = quoted(settings.get("user.name") || "codemode");
    const email = quoted(settings.get("user.email") || "codemode@localhost");
    const more = `[user]\nname = ${name}\nemail = ${email}\n[commit]\ngpgSign = false`;
    mkdirSync(join(root, at), { recursive: true });
    makeRepository(gitDir, repository.objectFormat, [objectsOf(repository)], more);
    writeWhole(join(gitDir, "packed-refs"), Buffer.from(refs.toString("latin1").replace(/^[* ]/gm, ""), "latin1"));
    const lent = own(dependencies).map((path) => `/${path.replace(/[\\*?[ ]/g, "\\$&")}\n`);
    writeWhole(join(gitDir, "info/exclude"), partOf(rules, at)?.excludes + lent.join(""));
    const shallow = readUtf8(join(repository.commonDir, "shallow"));
    if (shallow) writeWhole(join(gitDir, "shallow"), shallow);

    const run = rawGit(gitDir, join(root, at));
    await stage(run, own(files));
    const submodules = [...listing.submodules]
      .filter(([path]) => !obstacleTo(repository.root, path) && statOf(join(repository.root, path))?.isDirectory())
      .map(([path, id]) => ({ path, mode: "160000", id: commits.get(`${at}${path}/`) ?? id }));
    for (const { path } of submodules) mkdirSync(join(root, at, path), { recursive: true });
    await stageEntries(run, submodules);
    const parent = repository.head ? ["-p", repository.head] : [];
    const message = "The project as it was when this copy was made";
    const commit = line(await run(["commit-tree", "-m", message, ...parent, await writeTree(run)]));
    if (branch) writeWhole(join(gitDir, branch), `${commit}\n`);
    writeWhole(join(gitDir, "HEAD"), `${branch ? `ref: ${branch}` : commit}\n`);
    commits.set(at, commit);
  }
}
