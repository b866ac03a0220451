import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import type { Bindings } from "../../session/console-values.ts";
import { branchEntries } from "../branch.ts";
import { CONSOLE_ENTRY } from "../names.ts";
import type { ConsoleEntry } from "../views/console-block.ts";

/** The console's entries on the current branch, newest first. */
export function history(ctx: ExtensionContext): ConsoleEntry[] {
  return ([...branchEntries(ctx, CONSOLE_ENTRY)] as (ConsoleEntry | undefined)[]).filter(
    (entry): entry is ConsoleEntry => typeof entry?.runId === "string",
  );
}

export function boundValues(ctx: ExtensionContext): ConsoleEntry[] {
  return history(ctx).filter(({ binding }) => binding !== undefined);
}

export function bindingsOf(ctx: ExtensionContext): Bindings {
  const bound = boundValues(ctx);
  const names = Object.fromEntries(bound.map(({ binding, runId }) => [`$${binding}`, runId]));
  if (bound[0]) names.$_ = bound[0].runId;
  const json = (runId: string): string | undefined =>
    ctx.sessionManager
      .getEntries()
      .flatMap((entry) =>
        entry.type === "custom" && entry.customType === CONSOLE_ENTRY ? [entry.data as ConsoleEntry] : [],
      )
      .find((entry) => entry?.runId === runId)?.json;
  return { names, json };
}
