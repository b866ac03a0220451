import { readFile } from "node:fs/promises";
import type { KeyId } from "@mariozechner/pi-tui";
import type { Fleet } from "../../fleet/fleet.ts";
import type { Row } from "../../fleet/tree.ts";
import { applyPatch, checkPatch, isApplied } from "../../git/merge.ts";
import { isSettled, type RunRecord } from "../../store/records.ts";
import { currentChild, type Page, patchPage, timelinePage } from "./pages.ts";

/** What an action can do to the view. */
export interface Screen {
  open(page: Page): void;
  tell(message: string): void;
  ask(prompt: string, answered: (text: string) => string): void;
  closeAndResume(run: RunRecord): void;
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
  const { patchPath, repository } = currentChild(row) ?? {};
  if (!patchPath || !repository) return [];
  if (page?.kind !== "patch") {
    const view = async (): Promise<string> => {
      screen.open(patchPage(row, patchPath, await readFile(patchPath, "utf8")));
      if (isApplied(patchPath)) return "This patch has been applied.";
      const fit = await checkPatch({ repository, patchPath }, { mayRunPrograms: async () => true });
      return fit.ok ? `It applies cleanly to ${repository}.` : `It does not apply: ${fit.cause}`;
    };
    return [action("ctrl+d", "patch", view)];
  }
  const apply = async (): Promise<string> => {
    const result = await applyPatch(
      { repository, patchPath },
      { approve: async () => {}, mayRunPrograms: async () => true },
    );
    return result.ok ? `Applied to ${repository}.` : result.cause;
  };
  return readOnly || isApplied(patchPath) ? [] : [action("ctrl+a", "apply", apply)];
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
  if (live) {
    actions.push(action("ctrl+k", "cancel run", () => live.cancel()));
    actions.push(action("ctrl+p", record.paused ? "continue" : "pause", () => live.setPaused(!record.paused)));
  }
  if (isSettled(record) && record.code !== "" && page?.kind !== "patch")
    actions.push(action("ctrl+r", "resume", () => screen.closeAndResume(record)));
  actions.push(...patchActions(row, page, screen, !live && !isSettled(record)));
  if (page?.kind !== "timeline" && page?.kind !== "patch")
    actions.push(action("ctrl+t", "timeline", () => screen.open(timelinePage(row.run, row))));
  return actions;
}
