import { basename, dirname } from "node:path";
import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import type { RunRecord } from "../../store/records.ts";
import { TOOL_NAME } from "../names.ts";
import type { PiSession } from "../pi-session.ts";
import { runInConsole } from "./run.ts";
import { projectShelf, projectTrust, untrustedNote } from "./snippet-folders.ts";

/**
 * A model's run keeps the model's limits, and those include the session's hooks, which only a call of the tool can
 * consult. So the model is asked to make that call, and gets the result that it was after.
 */
export async function resumeRun(
  session: PiSession,
  ctx: ExtensionContext,
  { id, entry, file }: RunRecord,
): Promise<void> {
  if (entry !== "tool" && file && dirname(file) === projectShelf(ctx).folder && !projectTrust(session, ctx))
    throw new Error(untrustedNote(ctx, basename(file)));
  if (entry !== "tool") return runInConsole(session, ctx, { entry, resume: id, typed: `/cx --resume ${id}` });
  const request = `Call ${TOOL_NAME} with resume: "${id}" and no code.`;
  if (!session.pi.getActiveTools().includes(TOOL_NAME))
    throw new Error(`Run ${id} is the model's, and resuming it needs the ${TOOL_NAME} tool, which is not active.`);
  if (!ctx.hasUI)
    throw new Error(
      `Run ${id} is the model's and keeps the model's limits, so the model resumes it. Send this prompt: ${request}`,
    );
  session.pi.sendUserMessage(request, { deliverAs: "followUp" });
}
