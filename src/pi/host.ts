import { type ExtensionContext, getAgentDir, loadProjectContextFiles } from "@mariozechner/pi-coding-agent";
import type { Host } from "../ports.ts";
import { branchEntries } from "./branch.ts";
import { createLibrary } from "./library.ts";
import { createModels } from "./models/choose.ts";
import { parentConversation } from "./parent-conversation.ts";
import type { PiSession } from "./pi-session.ts";
import { release } from "./release/chosen.ts";
import { askToSpend } from "./spend-question.ts";
import { type ParentCall, PiToolbox } from "./tools/toolbox.ts";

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
