import { readFile } from "node:fs/promises";
import type { KeyId } from "@mariozechner/pi-tui";
import { plural } from "../../base/text.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import { patchState } from "../../fleet/patch-state.ts";
import type { Row } from "../../fleet/tree.ts";
import { checkPatch, isApplied } from "../../git/merge.ts";
import { isSettled, type RunRecord } from "../../store/records.ts";
import type { Operations } from "./operations.ts";
import { currentChild, type Page, patchPage, timelinePage } from "./pages.ts";

/** What an action can do to the view. */
export interface Screen {
  open(page: Page): void;
  tell(message: string): void;
  ask(prompt: string, answered: (text: string) => string): void;
  /** With a run, that is then resumed. */
  close(resume?: RunRecord): void;
  operations: Operations;
}

export interface Action {
  key: KeyId;
  label: string;
  /** What it returns or throws is shown. */
  run(): Promise<string | undefined>;
}

function action(key: KeyId, label: string, work: () => unknown): Action {
  return {
    key,
    label,
    async run() {
      const said = await work();
      return typeof said === "string" ? said : undefined;
    },
  };
}

function patchActions(row: Row, page: Page | undefined, screen: Screen, readOnly: boolean): Action[] {
  const child = currentChild(row);
  const { patchPath, repository } = child ?? {};
  if (!child || !patchPath || !repository) return [];
  if (page?.kind !== "patch") {
    const view = async (): Promise<string> => {
      screen.open(patchPage(row, patchPath, await readFile(patchPath, "utf8")));
      if (isApplied(patchPath)) return "This patch has been applied.";
      const fit = await checkPatch({ repository, patchPath }, { mayRunPrograms: async () => true });
      return fit.ok ? `It applies cleanly to ${repository}.` : `It does not apply: ${fit.cause}`;
    };
    return [action("ctrl+d", "patch", view)];
  }
  const apply = (): Promise<string> => screen.operations.merge([child], (message) => screen.tell(message));
  return readOnly || isApplied(patchPath) ? [] : [action("ctrl+a", "apply", apply)];
}

/** For a run's own row: all of its finished children's waiting patches, after a yes. */
function applyAllAction({ run, child, stage }: Row, screen: Screen): Action[] {
  const waiting =
    child || stage
      ? []
      : run.children.filter((each) => each.status === "completed" && patchState(each, Date.now()) === "waiting");
  const count = plural(waiting.length, "patch", "patches");
  const apply = (answer: string): string => {
    if (!/^y(es)?$/i.test(answer)) return "Nothing was applied.";
    void screen.operations.merge(waiting, (message) => screen.tell(message)).then((said) => screen.tell(said));
    return "Applying…";
  };
  return waiting.length > 0
    ? [action("ctrl+a", `apply ${count}`, () => screen.ask(`Apply ${count} to your files? (y/n) `, apply))]
    : [];
}

/** What can be done with a row right now. A run that another process is still working on can only be looked at. */
export function actionsFor(fleet: Fleet, row: Row, page: Page | undefined, screen: Screen): Action[] {
  const { record } = row.run;
  const live = isSettled(record) ? undefined : fleet.live(record.id);
  const child = currentChild(row);
  const actions: Action[] = [];
  if (live && child && !isSettled(child)) {
    actions.push(action("ctrl+x", "cancel child", () => live.controls?.cancel(child.runId)));
    const send = (text: string): string =>
      live.controls?.steer(child.runId, text)
        ? "Sent. The child reads it before its next turn."
        : "Not sent: the child is not at work.";
    if (child.status === "running") actions.push(action("ctrl+s", "message", () => screen.ask("Message: ", send)));
  }
  if (child && isSettled(child) && (child.workAt || child.origin) && page?.kind !== "patch") {
    const ask = (question: string): string => {
      screen.close();
      screen.operations.followUp(child, question);
      return "";
    };
    actions.push(action("ctrl+s", "follow up", () => screen.ask("Follow-up: ", ask)));
  }
  if (live || isSettled(record)) actions.push(...applyAllAction(row, screen));
  if (live) {
    actions.push(action("ctrl+k", "cancel run", () => live.cancel()));
    actions.push(action("ctrl+p", record.paused ? "continue" : "pause", () => live.setPaused(!record.paused)));
  }
  if (isSettled(record) && record.code !== "" && page?.kind !== "patch")
    actions.push(action("ctrl+r", "resume", () => screen.close(record)));
  actions.push(...patchActions(row, page, screen, !live && !isSettled(record)));
  if (page?.kind !== "timeline" && page?.kind !== "patch")
    actions.push(action("ctrl+t", "timeline", () => screen.open(timelinePage(row))));
  return actions;
}
