import { messageOf } from "../base/errors.ts";
import type { RunServices } from "../children/child.ts";
import { recoverPatches } from "../fleet/recover.ts";
import { refuseUsersRun } from "../reuse/history.ts";
import { findRun } from "../store/read-records.ts";
import type { RunRequest } from "./run-request.ts";

/** Gives a run the work of an earlier one and of its other resumes, and its code if the request has none. Throws if that cannot be resumed. */
export async function takeUpRun(
  id: string,
  request: RunRequest,
  { state, places, history }: RunServices,
): Promise<void> {
  const { run } = state;
  const earlier = await findRun(places, id);
  refuseUsersRun(run, earlier);
  if (earlier.cwd !== run.cwd) throw new Error(`Run ${earlier.id} worked in ${earlier.cwd}. Resume it from there.`);
  const { code, file, args, stdin, bindings, label, firstRun = earlier.id } = earlier;
  state.update({
    resumedFrom: earlier.id,
    firstRun,
    bindings: request.source && !request.source.file ? undefined : bindings,
  });
  if (!request.source) state.update({ code, file, args, stdin, label: request.label ? run.label : label });
  await history.join(firstRun);
  // A worktree child that was killed goes on from its changes, which are a patch only once somebody has saved them.
  await recoverPatches(places, (error) =>
    state.note("recovery", `A killed child's worktree could not be saved: ${messageOf(error)}`),
  );
}
