import { existsSync } from "node:fs";
import { basename } from "node:path";
import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { readSnippetFile } from "../../snippets/discover.ts";
import { sourceOf } from "../../snippets/source.ts";
import type { RunRecord } from "../../store/records.ts";
import { TOOL_NAME } from "../names.ts";
import type { PiSession } from "../pi-session.ts";
import { say } from "../say.ts";
import { type ConsoleRequest, runInConsole } from "./run.ts";
import { isProjectFile, projectTrust, untrustedNote } from "./snippet-folders.ts";

/** The snippet's file as it is now, so that a mistake in it can be mended before resuming. Undefined if it is gone. */
function readAgain({ file, args = [], stdin }: RunRecord): Pick<ConsoleRequest, "source" | "timeoutMs"> | undefined {
  if (!file || !existsSync(file)) return undefined;
  const text = readSnippetFile({ path: file });
  return { source: { ...sourceOf(text, file, args), stdin }, timeoutMs: text.frontmatter.timeoutMs };
}

/** The result of a model's run is the model's to read, so the model is asked to resume that. */
export async function resumeRun(
  session: PiSession,
  ctx: ExtensionContext,
  run: RunRecord,
  background = false,
): Promise<void> {
  const { id, entry, file } = run;
  if (entry !== "tool" && file && isProjectFile(session, ctx, file) && !projectTrust(session, ctx))
    throw new Error(untrustedNote(ctx, basename(file)));
  if (run.effects) {
    const warning = `Resuming runs the snippet again, and so repeats its own calls of ${run.effects.join(", ")}.`;
    await say(session.pi, ctx, warning, "warning");
  }
  if (entry !== "tool")
    return runInConsole(session, ctx, {
      ...readAgain(run),
      entry,
      resume: id,
      typed: `/cx --resume ${id}`,
      background,
    });
  const request = `Call ${TOOL_NAME} with resume: "${id}" and no code${background || run.background ? ", in the background" : ""}.`;
  if (!session.pi.getActiveTools().includes(TOOL_NAME))
    throw new Error(`Run ${id} is the model's, and resuming it needs the ${TOOL_NAME} tool, which is not active.`);
  if (!ctx.hasUI)
    throw new Error(
      `Run ${id} is the model's and keeps the model's limits, so the model resumes it. Send this prompt: ${request}`,
    );
  session.core.budgets.renew();
  session.pi.sendUserMessage(request, { deliverAs: "followUp" });
}
