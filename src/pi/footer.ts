import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { formatCost } from "../base/text.ts";
import type { Runner } from "../session/session.ts";
import { countChildren } from "../store/records.ts";
import { FLEET_SHORTCUT } from "./names.ts";

const shown = new WeakMap<Runner, string | undefined>();

/** One line in Pi's footer while a run has children. */
export function showFooter(ctx: ExtensionContext, runner: Runner): void {
  // Runs are serialized, so at most one has children.
  const run = [...runner.active].find(({ children }) => children.length > 0)?.record;
  const { running, queued, done, failed } = run?.counts ?? countChildren([]);
  const line =
    run &&
    `${running} running · ${queued} queued · ${done} done · ${failed} failed · ${formatCost(run.usage.cost)} · ${FLEET_SHORTCUT} fleet`;
  if (line !== shown.get(runner)) ctx.ui.setStatus("codemode", line);
  shown.set(runner, line);
}
