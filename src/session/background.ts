import * as z from "zod";
import { waitAtMost } from "../base/abort.ts";
import { LONGEST_TIMER_MS } from "../base/countdown.ts";
import { validate } from "../base/validate.ts";
import { textOf } from "../ports.ts";
import type { Places } from "../store/paths.ts";
import { findRun } from "../store/read-records.ts";
import { isSettled, type RunRecord } from "../store/records.ts";
import { resultForModel } from "./report/for-model.ts";
import type { RunHandle } from "./run-request.ts";

const KEPT_RUNS = 50;
const waitOptions = z.strictObject({ timeoutMs: z.number().min(0).default(LONGEST_TIMER_MS) });

export interface Waited {
  id: string;
  done: boolean;
  status: string;
  text?: string;
}

/** The session's background runs, the latest ended ones too, for `fleet.wait` and `fleet.cancel`. */
export class BackgroundRuns {
  readonly #places: Places;
  readonly #runs = new Map<string, RunHandle>();

  constructor(places: Places) {
    this.#places = places;
  }

  add(run: RunHandle): void {
    this.#runs.set(run.id, run);
    const ended = [...this.#runs.values()].filter(({ state }) => isSettled(state.run));
    for (const { id } of ended.slice(0, -KEPT_RUNS)) this.#runs.delete(id);
  }

  /** Throws unless `id` is a background run, or one that has ended, which the asking run may see. */
  async answer(
    method: "wait" | "cancel",
    [id, options]: unknown[],
    asker: RunRecord,
    signal: AbortSignal,
  ): Promise<Waited> {
    if (typeof id !== "string" || id === "") throw new Error(`fleet.${method}(id) needs the id of a run.`);
    const { timeoutMs } = validate(waitOptions, options ?? {}, `fleet.${method}() options`);
    const handle = this.#runs.get(id) ?? this.#runs.get((await findRun(this.#places, id)).id);
    const run = handle?.state.run ?? (await findRun(this.#places, id));
    if (asker.entry === "tool" && (run.entry !== "tool" || run.sessionId !== asker.sessionId))
      throw new Error(`Run ${run.id} is not one of the model's runs in this session.`);
    if (run.id === asker.id) throw new Error(`Run ${run.id} is this very run.`);
    if (!handle && !isSettled(run))
      throw new Error(`Run ${run.id} is not in this session's background. If its Pi was killed, resume it.`);
    if (!handle) return { id: run.id, done: true, status: run.status, text: run.error ?? run.result };

    if (method === "cancel") handle.cancel(asker.entry === "tool" ? "Cancelled by the model." : undefined);
    const report = await waitAtMost(handle.done, Math.min(timeoutMs, LONGEST_TIMER_MS), signal);
    signal.throwIfAborted();
    return {
      id: run.id,
      done: Boolean(report),
      status: run.status,
      text: report ? textOf(resultForModel(report).content) : undefined,
    };
  }
}
