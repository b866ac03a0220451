import { type ExtensionContext, getAgentDir, loadProjectContextFiles } from "@mariozechner/pi-coding-agent";
import type { Host } from "../ports.ts";
import { createLibrary } from "./library.ts";
import { createModels } from "./models/choose.ts";
import { parentConversation } from "./parent-conversation.ts";
import type { PiSession } from "./pi-session.ts";
import { release } from "./release/chosen.ts";
import { askToSpend } from "./spend-question.ts";
import { type ParentCall, PiToolbox } from "./tools/toolbox.ts";

/** Walks up from the leaf, since `getBranch` copies the whole branch and on 0.73 takes quadratic time. */
export function* branchEntries(ctx: ExtensionContext, type: string): Generator<unknown> {
  const session = ctx.sessionManager;
  for (
    let entry = session.getLeafEntry();
    entry;
    entry = entry.parentId ? session.getEntry(entry.parentId) : undefined
  ) {
    if (entry.type === "custom" && entry.customType === type) yield entry.data;
  }
}

/** Pi, as one run sees it. */
export function createHost(session: PiSession, ctx: ExtensionContext, parent?: ParentCall): Host {
  const { pi } = session;
  const { cwd, sessionManager } = ctx;
  const agentDir = getAgentDir();
  const sessionId = sessionManager.getSessionId();
  const leafId = sessionManager.getLeafId();
  const settings = release.settings(pi, cwd);

  return {
    agentDir,
    cwd,
    sessionId,
    sessionFile: sessionManager.getSessionFile(),
    toolbox: new PiToolbox(session, ctx, settings, parent),
    models: createModels(session, ctx, settings),
    library: createLibrary(session, ctx),
    contextFiles: (directory) => loadProjectContextFiles({ cwd: directory, agentDir }),
    conversation: () => parentConversation(ctx, session.hooks, leafId),
    askToSpend: (question, signal) => askToSpend(session, ctx, question, signal),
    append(type, data) {
      // Pi also makes a replaced session's `pi` throw.
      if (sessionManager.getSessionId() !== sessionId) throw new Error("The session has been replaced.");
      pi.appendEntry(type, data);
    },
    entries: (type) => [...branchEntries(ctx, type)],
  };
}
