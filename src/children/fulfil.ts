import { existsSync } from "node:fs";
import type { Ending } from "../agent/loop.ts";
import { Halt } from "../agent/retry.ts";
import { unlessAborted } from "../base/abort.ts";
import { messageOf } from "../base/errors.ts";
import { closeWorktree, openWorktree, worktreePath } from "../git/worktree.ts";
import type { SpawnSuccess } from "../snippet-api/types.ts";
import type { Claim } from "../store/journal.ts";
import { cachePath, digestOf, type Look, readCache } from "./cache.ts";
import type { Plan } from "./plan.ts";
import { type Child, type Services, work } from "./work.ts";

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
  { gate, recorder }: Services,
): Promise<SpawnSuccess | undefined> {
  const lookAgain = async ({ tool: name, args }: Look): Promise<string | undefined> => {
    const tool = plan.tools.find((each) => each.name === name);
    return tool && digestOf(name, await gate.call(tool, args, child.controller.signal, plan.cwd, child.record.runId));
  };
  const result = await readCache(cachePath(recorder.places.cache, plan.key, occurrence), lookAgain).catch((error) => {
    recorder.note("cache", `The cache could not be read: ${messageOf(error)}`);
    return undefined;
  });
  return result && (await stillValid(child, result)) ? result : undefined;
}

/** `draft` is the patch that a revision starts from. */
export async function fromModel(child: Child, plan: Plan, services: Services, draft?: string): Promise<Ending> {
  const { recorder, budget, gate } = services;
  const limit = budget.admitChild();
  if (limit) throw new Halt({ kind: "aborted", error: limit, final: true, limited: true });
  if (!plan.options.worktree) return work(child, plan, plan, services);

  const { places } = recorder;
  const { worktree, cwd } = await openWorktree(
    places,
    child.record.runId,
    plan.cwd,
    () => gate.mayRunPrograms(child.controller.signal),
    draft,
  );
  const copy = { path: worktreePath(places, worktree), of: worktree.repository };
  gate.copies.add(copy);
  const ending = await work(child, plan, { cwd, copy }, services);
  try {
    const { ignored = [], ...changes } = await closeWorktree(places, worktree);
    gate.copies.delete(copy);
    recorder.updateChild(child.record, { ...changes, repository: worktree.repository });
    if (ignored.length > 0)
      recorder.note(
        "worktree",
        `Files that git ignores or that are in a submodule are in no patch, and went with their worktree: ${ignored.join(", ")}`,
      );
    return ending;
  } catch (error) {
    return { kind: "crashed", error: messageOf(error), final: true, text: ending.text };
  }
}
