import { existsSync } from "node:fs";
import { type Ending, Halt } from "../agent/ending.ts";
import { unlessAborted } from "../base/abort.ts";
import { messageOf } from "../base/errors.ts";
import { closeWorktree, openWorktree, worktreePath } from "../git/worktree.ts";
import type { SpawnSuccess } from "../snippet-api/types.ts";
import type { Claim } from "../store/journal.ts";
import { cachePath, digestOf, type Look, readCache } from "./cache.ts";
import type { Child, RunServices } from "./child.ts";
import { converse } from "./converse.ts";
import type { Plan } from "./plan.ts";

// The three ways to an answer, cheapest first: the journal, the cache, a model.

/** A kept answer must still pass the parts of a zod schema that its key cannot see. */
async function stillValid(child: Child, result: SpawnSuccess): Promise<boolean> {
  return !child.refine || (await unlessAborted(child.refine(result.data), child.controller.signal)).length === 0;
}

export async function replay(child: Child, claims: Claim[], after: number): Promise<Claim["earlier"]> {
  const [newest] = claims.flatMap(({ earlier }) => earlier ?? []).sort((a, b) => b.at - a.at);
  if (!newest || newest.at < after) return undefined;
  const { patchPath } = newest.result;
  return (!patchPath || existsSync(patchPath)) && (await stillValid(child, newest.result)) ? newest : undefined;
}

export async function fromCache(
  child: Child,
  plan: Plan,
  occurrence: number,
  { calls, state, places }: RunServices,
): Promise<SpawnSuccess | undefined> {
  const lookAgain = async ({ tool: name, args }: Look): Promise<string | undefined> => {
    const tool = plan.tools.find((each) => each.name === name);
    return (
      tool &&
      digestOf(name, await calls.call(tool, args, calls.caller(child.controller.signal, child.record, plan.cwd)))
    );
  };
  const result = await readCache(cachePath(places.cache, plan.key, occurrence), lookAgain).catch((error) => {
    state.note("cache", `The cache could not be read: ${messageOf(error)}`);
    return undefined;
  });
  return result && (await stillValid(child, result)) ? result : undefined;
}

/** `draft` is the patch that a revision starts from. */
export async function fromModel(child: Child, plan: Plan, services: RunServices, draft?: string): Promise<Ending> {
  const { state, places, limits, calls } = services;
  const limit = await limits.budget.admitChild(child.controller.signal);
  if (limit) throw new Halt({ kind: "aborted", error: limit, final: true, limited: true });
  if (!plan.options.worktree) return converse(child, plan, services, plan.cwd);

  const { worktree, cwd } = await openWorktree(
    places,
    child.record.runId,
    plan.cwd,
    () => calls.grant.mayRunPrograms(calls.caller(child.controller.signal, child.record)),
    draft,
  );
  const copy = { path: worktreePath(places, worktree), of: worktree.repository, hiddenVariables: [] };
  calls.copies.add(copy);
  const ending = await converse(child, plan, services, cwd, copy);
  try {
    const { ignored = [], ...changes } = await closeWorktree(places, worktree);
    calls.copies.delete(copy);
    state.updateChild(child.record, { ...changes, repository: worktree.repository });
    if (ignored.length > 0)
      state.note(
        "worktree",
        `Files that git ignores or that are in a submodule are in no patch, and went with their worktree: ${ignored.join(", ")}`,
      );
    return ending;
  } catch (error) {
    return { kind: "crashed", error: messageOf(error), final: true, text: ending.text };
  }
}
