import { join } from "node:path";
import type { RunState } from "../state/run-state.ts";
import type { Journal } from "../store/journal.ts";
import { isGoing } from "../store/owner.ts";
import { type Places, RUN_FILES } from "../store/paths.ts";
import { findRun } from "../store/read-records.ts";
import { isSettled } from "../store/records.ts";
import type { RunRequest } from "./run-request.ts";

/** Gives a run an earlier one's journal, and its code if the request has none. Throws if that one cannot be resumed. */
export async function inherit(
  id: string,
  request: RunRequest,
  state: RunState,
  places: Places,
  journal: Journal,
): Promise<void> {
  const { run } = state;
  const earlier = await findRun(places, id);
  if (!isSettled(earlier) && isGoing(earlier, earlier.id))
    throw new Error(`Run ${earlier.id} is still going; resuming it now would pay for its children twice.`);
  if (earlier.cwd !== run.cwd) throw new Error(`Run ${earlier.id} worked in ${earlier.cwd}. Resume it from there.`);
  const { code, file, args, bindings, label } = earlier;
  if (!request.source) state.update({ code, file, args, bindings, label: request.label ? run.label : label });
  run.resumedFrom = earlier.id;
  await journal.inherit(join(places.runs, earlier.id, RUN_FILES.journal));
}
