import { existsSync } from "node:fs";
import { writeWhole } from "../base/files.ts";
import { git } from "./git.ts";

/** Beside a patch that was applied. Only such a patch is ever deleted. */
export const APPLIED_MARK = ".applied";

export function isApplied(patchPath: string): boolean {
  return existsSync(patchPath + APPLIED_MARK);
}

/** Throws with git's words if the patch does not fit the tree as it is now. */
export async function checkPatch(repository: string, patchPath: string): Promise<void> {
  await git(repository, ["apply", "--check", "--whitespace=nowarn", patchPath]);
}

/** Git applies all of a patch or none of it. The index is left alone. */
export async function applyPatch(repository: string, patchPath: string): Promise<void> {
  await git(repository, ["apply", "--whitespace=nowarn", patchPath]);
  writeWhole(patchPath + APPLIED_MARK, "");
}
