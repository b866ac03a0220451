import { join } from "node:path";
import { clip } from "../base/text.ts";
import { LIMITS } from "../config/limits.ts";
import { findRepository, PLAIN_DIFF, splitNames } from "./git.ts";
import { trustPrograms } from "./programs.ts";
import { addAll, withScratchIndex } from "./scratch-index.ts";

const CUT = "\n[diff truncated at 64 KB]\n";
const FILES_AT_ONCE = 50;

/**
 * The working tree against HEAD, new files included. Undefined outside a repository.
 * A file that `mayRead` turns down is named, without its content.
 */
export async function treeDiff(
  cwd: string,
  mayRead: (path: string) => Promise<boolean>,
  mayRun: () => Promise<boolean>,
): Promise<string | undefined> {
  const repository = await findRepository(cwd);
  if (!repository) return undefined;
  const trusted = await trustPrograms(repository.root, mayRun);
  const command = trusted ? PLAIN_DIFF : [...PLAIN_DIFF, "--ignore-submodules=dirty"];
  return withScratchIndex(repository, trusted, async (run) => {
    const base = repository.head ?? (await run(["hash-object", "-t", "tree", "/dev/null"])).trim();
    await addAll(run, "--intent-to-add");
    const names = splitNames(await run([...command, "--no-renames", "--name-only", "-z", base]));
    let diff = "";
    while (names.length > 0 && diff.length <= LIMITS.treeDiffBytes) {
      const shown: string[] = [];
      for (const name of names.splice(0, FILES_AT_ONCE)) {
        if (await mayRead(join(repository.root, name))) shown.push(`:(literal)${name}`);
        else diff += `[${name} changed; the session does not let the model read it]\n`;
      }
      if (shown.length > 0) diff += await run([...command, base, "--", ...shown], LIMITS.treeDiffBytes * 2);
    }
    return clip(diff, LIMITS.treeDiffBytes, CUT);
  });
}
