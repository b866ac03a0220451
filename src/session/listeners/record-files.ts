import { join } from "node:path";
import { messageOf } from "../../base/errors.ts";
import type { Listener, RunEvent, RunState } from "../../state/run-state.ts";
import { DelayedWriter } from "../../store/delayed-writer.ts";
import { HEARTBEAT_MS } from "../../store/owner.ts";
import { childPath, type Places, RUN_FILES } from "../../store/paths.ts";
import type { RunRecord } from "../../store/records.ts";

/** Keeps the records of a run, its children and its workflows on disk. */
export class RecordFiles implements Listener {
  readonly #run: RunRecord;
  readonly #places: Places;
  readonly #path: string;
  readonly #writer: DelayedWriter;
  readonly #heartbeat: NodeJS.Timeout;

  constructor(state: RunState, places: Places) {
    this.#run = state.run;
    this.#places = places;
    this.#path = join(places.runs, state.run.id, RUN_FILES.record);
    this.#heartbeat = setInterval(() => this.on({ type: "changed" }), HEARTBEAT_MS).unref();
    this.#writer = new DelayedWriter((error) =>
      state.note("records", `Some records could not be saved: ${messageOf(error)}`),
    );
  }

  on(event: RunEvent): void {
    const { workflows } = this.#places;
    if (event.type === "changed") this.#writer.save(this.#path, this.#run);
    else if (event.type === "child_changed") this.#writer.save(childPath(this.#places, event.child.runId), event.child);
    else if (event.type === "workflow_changed")
      this.#writer.save(join(workflows, event.workflow.id, RUN_FILES.workflow), event.workflow);
    else if (event.type === "stage_end") {
      const { workflow, stage, outcome } = event;
      // An id can be any string, so the number makes the name unique and the rest is only a hint.
      const file = `${workflow.stages.indexOf(stage) + 1}-${stage.id.slice(0, 40).replace(/[^\w-]/g, "_")}.json`;
      this.#writer.save(join(workflows, workflow.id, file), { version: 1, id: stage.id, outcome });
    }
  }

  flush(): Promise<void> {
    return this.#writer.flush();
  }

  /** The run's own record goes last, so that a reader who finds it settled finds its children settled too. */
  async close(end: Partial<RunRecord>): Promise<void> {
    clearInterval(this.#heartbeat);
    await this.flush();
    this.#writer.save(this.#path, Object.assign(this.#run, end));
    await this.flush();
  }
}
