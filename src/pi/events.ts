import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import type { RunHandle } from "../session/run-request.ts";

/** Lets other extensions follow a run and its children on `pi.events`. docs/background.md describes the payloads. */
export function announce(pi: ExtensionAPI, { id: runId, state, on }: RunHandle): void {
  const { run } = state;
  const emit = (type: string, fields: object): void =>
    pi.events.emit(`codemode:${type}`, structuredClone({ version: 1, runId, ...fields }));
  emit("run_start", { entry: run.entry, label: run.label, background: run.background === true });
  on((event) => {
    if (event.type === "run_end")
      emit(event.type, { status: run.status, error: run.error, counts: run.counts, usage: run.usage });
    if (event.type !== "child_start" && event.type !== "child_end") return;
    const { runId: childId, label, stage, status, model, kind, error, usage } = event.child;
    const about = { childId, label, stage: run.stages[stage ?? -1]?.id };
    emit(event.type, event.type === "child_start" ? about : { ...about, status, model, kind, error, usage });
  });
}
