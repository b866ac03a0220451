import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { inert, oneLine, plural } from "../../base/text.ts";
import type { Report, RunHandle } from "../../session/run-request.ts";
import type { Session } from "../../session/session.ts";
import { FLEET_SHORTCUT } from "../names.ts";
import { type Notice, Notices } from "./notices.ts";

function listed(runs: RunHandle[]): string {
  return inert(runs.map(({ id, state }) => `${id} (${oneLine(state.run.label, 30)})`).join(", "));
}

/** A snippet can wait for a run and then drop its text, and with it what failed. */
function shows({ error, json = "", output }: Report, text: string): boolean {
  return !error && (json + JSON.stringify(output)).includes(JSON.stringify(text).slice(1, -1));
}

/** What becomes of background runs as the conversation goes on: their results, Esc, and leaving the session or the branch. */
export class Background {
  readonly #ctx: ExtensionContext;
  readonly #core: Session;
  readonly #notices: Notices;
  /** For each run that is going, the session's last entry when it was asked for. */
  readonly #anchors = new WeakMap<RunHandle, string | null>();
  /** The runs that the model has started since it was last prompted or woken. */
  readonly #ofThisTurn = new Set<RunHandle>();

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, core: Session) {
    this.#ctx = ctx;
    this.#core = core;
    this.#notices = new Notices(pi, ctx, core, () => this.turnBegan());
  }

  /** Is told of every run as it starts. */
  watch(run: RunHandle): void {
    this.#anchors.set(run, this.#ctx.sessionManager.getLeafId());
    if (run.state.run.entry !== "tool") return;
    this.#ofThisTurn.add(run);
    void run.done.then((report) => {
      this.#ofThisTurn.delete(run);
      for (const [id, text] of run.state.readResults) if (shows(report, text)) this.#notices.withdraw(id);
    });
  }

  /** The model's call has returned without the run's result. */
  reportLater(run: RunHandle): void {
    void run.done.then((report) => this.#notices.add(report));
  }

  runs(): RunHandle[] {
    return [...this.#core.runs].filter(({ state }) => state.run.background);
  }

  /** Sends the run that holds the queue to the background. */
  detachCurrent(): void {
    const run = [...this.#core.runs].find(({ state: { run } }) => !run.background && run.status === "running");
    run?.detach();
    if (!run) this.#ctx.ui.notify("No run is in the foreground.", "info");
  }

  turnBegan(): void {
    this.#ofThisTurn.clear();
    this.#notices.muted = false;
  }

  /** Esc means "stop spending", for what this turn began and for the model itself. */
  interrupted(): void {
    if (this.#notices.muted && this.#ofThisTurn.size === 0) return;
    this.#notices.muted = true;
    const stopped = [...this.#ofThisTurn];
    this.#ofThisTurn.clear();
    for (const run of stopped) run.cancel();
    this.tellWhatGoesOn(stopped);
  }

  tellWhatGoesOn(stopped: RunHandle[] = []): void {
    const others = this.runs().filter((run) => !stopped.includes(run));
    if (others.length > 0)
      this.#ctx.ui.notify(
        `Still going in the background: ${listed(others)}. ${FLEET_SHORTCUT} shows and cancels them.`,
        "warning",
      );
  }

  /** The results to give the model between two of its requests. With `waitForAll`, Pi is about to exit, so its runs get to end first. */
  async due(waitForAll: boolean): Promise<{ notice: Notice; isNews: boolean } | undefined> {
    if (waitForAll)
      await Promise.all(this.runs().flatMap(({ state, done }) => (state.run.entry === "tool" ? [done] : [])));
    return this.#notices.take();
  }

  /** Asks before the session is left, or with `targetId` its branch. Resolves to whether to go ahead. */
  async mayLeave(targetId?: string): Promise<boolean> {
    const { sessionManager, hasUI, ui } = this.#ctx;
    const branch = targetId === undefined || this.runs().length === 0 ? [] : sessionManager.getBranch(targetId);
    // Going to a message of the user's goes to just before it.
    const last = branch.at(-1);
    const kept = last?.type === "message" && last.message.role === "user" ? branch.slice(0, -1) : branch;
    const left = this.runs().filter(
      (run) =>
        targetId === undefined ||
        !(this.#anchors.get(run) === null || kept.some(({ id }) => id === this.#anchors.get(run))),
    );
    const question = [
      `Stop ${plural(left.length, "background run")}?`,
      `${listed(left)}\nFinished work is kept, and each can be resumed.`,
    ] as const;
    if (left.length > 0 && hasUI && !(await ui.confirm(...question))) return false;
    // Leaving the session stops its runs by itself, and another extension may still prevent that.
    if (targetId === undefined) return true;
    for (const run of left) run.cancel("Cancelled: the user left its branch.");
    await Promise.allSettled(left.map(({ done }) => done));
    this.#notices.flush();
    return true;
  }

  /** Once every run has ended. */
  close(): void {
    this.#notices.flush();
  }
}
