// What the fleet view does on the user's behalf, beyond steering a run.
import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { messageOf } from "../../base/errors.ts";
import { plural } from "../../base/text.ts";
import { mergePatches } from "../../children/merge.ts";
import { loadConfig } from "../../config/load.ts";
import type { Host } from "../../ports.ts";
import { OwnChanges } from "../../reuse/own-changes.ts";
import { appendToJournal, journalPath } from "../../store/journal.ts";
import { runIdOf } from "../../store/read-records.ts";
import type { ChildRecord } from "../../store/records.ts";
import { Grant } from "../../tools/grant.ts";
import { withWholeTree } from "../../workflows/tree-lock.ts";
import { runInConsole } from "../console/run.ts";
import { createHost } from "../host.ts";
import type { PiSession } from "../pi-session.ts";
import { say } from "../say.ts";

export interface Operations {
  /** Resolves to what happened. `tell` hears why it takes a while. */
  merge(children: ChildRecord[], tell: (message: string) => void): Promise<string>;
  followUp(child: ChildRecord, question: string): void;
}

export async function mergeForUser(
  { core, closed }: Pick<PiSession, "core" | "closed">,
  { toolbox, cwd }: Pick<Host, "toolbox" | "cwd">,
  children: ChildRecord[],
  tell: (message: string) => void,
): Promise<string> {
  const { places, consent, fileStates } = core;
  const grant = new Grant({
    by: "user",
    toolbox,
    config: loadConfig(places.config),
    consent,
    revoked: closed,
  });
  const onAsk = (): (() => void) => {
    tell("A guard has a question. Close this view to answer it.");
    return () => {};
  };
  const changesOf = ({ runId }: ChildRecord): OwnChanges =>
    new OwnChanges(
      fileStates,
      () => [],
      (write) => appendToJournal(journalPath(places, runIdOf(runId)), [write]),
    );
  tell(core.tree.used > 0 ? "Waiting until no child is at work in the tree…" : "Applying…");
  const { applied, conflicts } = await withWholeTree(core.tree, closed, () =>
    mergePatches(children, {
      grant,
      caller: { signal: closed, cwd, originOf: (path) => path, onAsk },
      changesOf,
    }),
  );
  const [conflict] = conflicts;
  if (children.length === 1) return conflict?.cause ?? `Applied to ${children[0]?.repository}.`;
  return `Applied ${plural(applied.length, "patch", "patches")}.${conflict ? ` ${conflicts.length} left out, first ${conflict.agent}: ${conflict.cause}` : ""}`;
}

export function operationsOf(session: PiSession, ctx: ExtensionContext): Operations {
  return {
    async merge(children, tell) {
      const said = await mergeForUser(session, createHost(session, ctx), children, tell).catch(messageOf);
      if (!session.fleetOpen && !session.closed.aborted) await say(session.pi, ctx, said);
      return said;
    },
    followUp({ runId }, question) {
      const code = `const child = await spawn({ from: "${runId}", prompt: ${JSON.stringify(question)}, text: true });\nchild.ok ? child.text : child`;
      runInConsole(session, ctx, {
        entry: "console",
        typed: `Follow-up to ${runId}: ${question}`,
        source: { code },
      }).catch((error) => say(session.pi, ctx, messageOf(error), "error"));
    },
  };
}
