import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { oneLine } from "../../base/text.ts";
import type { Content } from "../../ports.ts";
import { resultForModel } from "../../session/report/for-model.ts";
import type { Report } from "../../session/run-request.ts";
import type { Session } from "../../session/session.ts";
import { detailsOf } from "../details.ts";
import { RESULT_NOTICE } from "../names.ts";
import type { BackgroundResults } from "../views/background-result.ts";

/** Runs that end this close together are reported together. */
const BATCH_MS = 200;

export interface Notice extends BackgroundResults {
  customType: string;
  display: true;
}

export function noticeOf(reports: Report[]): Notice {
  const content: Content[] = [];
  const runs = reports.map((report): Notice["details"]["runs"][number] => {
    const { id, label, status } = report.run;
    // Providers have no role for it but the user's, so the words have to say whose they are.
    const heading = `[Background run ${id} ${status === "aborted" ? "was cancelled" : status}: ${JSON.stringify(oneLine(label, 60))}. This is the result of your codemode call, not a message from the user.]\n`;
    const start = content.push({ type: "text", text: heading });
    const end = content.push(...resultForModel(report).content);
    content.push({ type: "text", text: `\n[End of the result of run ${id}.]\n` });
    return { ...detailsOf(report.run), label, blocks: [start, end] };
  });
  const runIds = runs.map(({ runId }) => runId);
  return { customType: RESULT_NOTICE, content, display: true, details: { version: 1, runIds, runs } };
}

/**
 * Tells the model the result of each of its background runs, once. A result waits here and not in Pi's queue,
 * from which it could not be taken back when the model reads it by itself.
 */
export class Notices {
  /** The user has interrupted the model, and has not spoken since. */
  muted = false;
  readonly #pi: ExtensionAPI;
  readonly #ctx: ExtensionContext;
  readonly #core: Session;
  readonly #onWake: () => void;
  readonly #waiting = new Map<string, Report>();
  #timer: NodeJS.Timeout | undefined;

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, core: Session, onWake: () => void) {
    this.#pi = pi;
    this.#ctx = ctx;
    this.#core = core;
    this.#onWake = onWake;
  }

  add(report: Report): void {
    this.#waiting.set(report.run.id, report);
    this.#timer ??= setTimeout(() => this.#tellIfIdle(), BATCH_MS);
  }

  withdraw(id: string): void {
    this.#waiting.delete(id);
  }

  /** All that waits, as one message. A result that a running snippet has read stays back, since that snippet may yet fail. */
  take(): { notice: Notice; isNews: boolean } | undefined {
    const reports = [...this.#waiting.values()].filter(
      ({ run }) => ![...this.#core.runs].some(({ state }) => state.readResults.has(run.id)),
    );
    if (reports.length === 0) return undefined;
    for (const { run } of reports) this.#waiting.delete(run.id);
    return {
      notice: noticeOf(reports),
      // Somebody has stopped a cancelled run on purpose, and a request about that would be spending after a cancel.
      isNews: !this.muted && reports.some(({ run }) => run.status !== "aborted"),
    };
  }

  /** Puts what waits into the session without waking the model, which reads it with the user's next message. */
  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const taken = this.take();
    if (taken) this.#pi.sendMessage(taken.notice, { triggerTurn: false });
  }

  #tellIfIdle(): void {
    const taken = this.#ctx.isIdle() ? this.take() : undefined;
    if (taken?.isNews) this.#onWake();
    if (taken) this.#pi.sendMessage(taken.notice, { triggerTurn: taken.isNews });
    this.#timer = this.#waiting.size > 0 ? setTimeout(() => this.#tellIfIdle(), BATCH_MS) : undefined;
  }
}
