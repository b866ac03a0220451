import type { ChildRecord } from "../store/records.ts";
import { TranscriptReader } from "../store/transcripts.ts";
import type { Fleet, FleetRun } from "./fleet.ts";

function pick<T extends object>(record: T, keys: string): Partial<T> {
  return Object.fromEntries(keys.split(" ").map((key) => [key, Reflect.get(record, key)])) as Partial<T>;
}

const RUN_FACTS = "id entry status engine resumedFrom queuedAt startedAt endedAt counts usage";
const CHILD_FACTS = "runId model status kind startedAt endedAt usage replayed cached waiting";

/**
 * Answers `fleet.list` and `fleet.get`. For the model, `modelSession` is its session: it gets the words of its own
 * runs there, and only the figures of the user's console and of other sessions.
 */
export async function queryFleet(
  fleet: Fleet,
  method: string,
  argument: unknown,
  modelSession: string | undefined,
): Promise<unknown> {
  const isOpen = ({ record }: FleetRun): boolean =>
    modelSession === undefined || (record.entry === "tool" && record.sessionId === modelSession);
  const showRun = (run: FleetRun, more = ""): object =>
    pick(run.record, isOpen(run) ? `${RUN_FACTS} label error${more}` : RUN_FACTS);
  const showChild = (run: FleetRun, child: ChildRecord, more = ""): object =>
    pick(child, isOpen(run) ? `${CHILD_FACTS} label tool error denied patchPath changedFiles${more}` : CHILD_FACTS);

  if (method === "get") {
    if (typeof argument !== "string" || argument === "")
      throw new Error("fleet.get(id) needs the id of a run or a child.");
    const { run, child } = await fleet.find(argument);
    if (child) {
      const reader = new TranscriptReader(fleet.places, child.runId, Number.POSITIVE_INFINITY);
      if (isOpen(run)) await reader.read();
      return { ...showChild(run, child, " promptPreview output"), transcript: isOpen(run) ? reader.lines : undefined };
    }
    return { ...showRun(run, " code logs result stages"), children: run.children.map((each) => showChild(run, each)) };
  }
  const scope = (argument as { scope?: unknown } | null | undefined)?.scope ?? "session";
  if (scope !== "session" && scope !== "all") throw new Error('fleet.list({ scope }): scope is "session" or "all".');
  // The asking run is itself active, so the view's "active runs" would show nothing else.
  const session = fleet.list("session")[0]?.record.sessionId;
  await fleet.scanRuns();
  return fleet
    .list("all")
    .flatMap((run) => (scope === "all" || run.record.sessionId === session ? [showRun(run)] : []));
}
