import { join } from "node:path";
import { LIMITS } from "../api/limits.ts";
import { clip } from "../api/text.ts";
import { addAll, findRepository, PLAIN_DIFF, splitNames, withScratchIndex } from "./git.ts";

const CUT = "\n[diff truncated at 64 KB]\n";
const FILES_AT_ONCE = 50;

/**
 * The working tree against HEAD, new files included. Undefined outside a repository.
 * A file that `mayRead` turns down is named, without its content.
 */
export async function treeDiff(cwd: string, mayRead: (path: string) => Promise<boolean>): Promise<string | undefined> {
  const repository = await findRepository(cwd);
  if (!repository) return undefined;
  return withScratchIndex(repository, async (run) => {
    const base = repository.head ?? (await run(["hash-object", "-t", "tree", "/dev/null"])).trim();
    await addAll(run, "--intent-to-add");
    const names = splitNames(await run([...PLAIN_DIFF, "--no-renames", "--name-only", "-z", base]));
    let diff = "";
    while (names.length > 0 && diff.length <= LIMITS.treeDiffBytes) {
      const shown: string[] = [];
      for (const name of names.splice(0, FILES_AT_ONCE)) {
        if (await mayRead(join(repository.root, name))) shown.push(`:(literal)${name}`);
        else diff += `[${name} changed; the session does not let the model read it]\n`;
      }
      if (shown.length > 0) diff += await run([...PLAIN_DIFF, base, "--", ...shown], LIMITS.treeDiffBytes * 2);
    }
    return clip(diff, LIMITS.treeDiffBytes, CUT);
  });
}
