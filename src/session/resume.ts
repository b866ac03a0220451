import { join } from "node:path";
import type { Journal } from "../store/journal.ts";
import { isGoing } from "../store/owner.ts";
import { RUN_FILES } from "../store/paths.ts";
import { findRun } from "../store/read-records.ts";
import type { Recorder } from "../store/recorder.ts";
import { isSettled } from "../store/records.ts";
import type { RunRequest } from "./run-request.ts";

/** Gives a run an earlier one's journal, and its code if the request has none. Throws if that one cannot be resumed. */
export async function inherit(id: string, request: RunRequest, recorder: Recorder, journal: Journal): Promise<void> {
  const { places, run } = recorder;
  const earlier = await findRun(places, id);
  if (!isSettled(earlier) && isGoing(earlier, earlier.id))
    throw new Error(`Run ${earlier.id} is still going; resuming it now would pay for its children twice.`);
  if (earlier.cwd !== run.cwd) throw new Error(`Run ${earlier.id} worked in ${earlier.cwd}. Resume it from there.`);
  const { code, file, args, bindings, label } = earlier;
  if (!request.source) recorder.update({ code, file, args, bindings, label: request.label ? run.label : label });
  run.resumedFrom = earlier.id;
  await journal.inherit(join(places.runs, earlier.id, RUN_FILES.journal));
}
