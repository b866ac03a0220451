import type { AgentToolResult } from "@mariozechner/pi-agent-core";
import type { ToolDefinition } from "@mariozechner/pi-coding-agent";
import { resultForModel } from "../session/report/for-model.ts";
import type { RunHandle } from "../session/run-request.ts";
import type { ToolParams } from "./description.ts";
import { detailsOf } from "./details.ts";
import { createHost } from "./host.ts";
import type { PiSession } from "./pi-session.ts";
import { followProgress } from "./progress.ts";
import { release } from "./release/chosen.ts";
import { findSaved } from "./saved.ts";
import type { ToolDetails } from "./views/status.ts";

/** Never resolves for a run that cannot start, since the model had better hear of that at once. */
function whenInBackground({ started, state, on }: RunHandle): Promise<undefined> {
  return new Promise((resolve) => {
    const check = (): unknown => state.run.background && started.then((isRunning) => isRunning && resolve(undefined));
    const stopListening = on(() => check() && stopListening());
    check();
  });
}

/** The `codemode` tool's `execute`. */
export async function executeTool(
  session: PiSession,
  ...[callId, params, signal, onUpdate, ctx]: Parameters<ToolDefinition["execute"]>
): Promise<AgentToolResult<ToolDetails>> {
  const { code, label, timeoutMs, resume, background, name, args } = params as ToolParams;
  if (code === undefined && resume === undefined && name === undefined)
    throw new Error("Give code, the name of a saved program, or resume with the id of an earlier run.");
  if (code !== undefined && name !== undefined) throw new Error("Give code or name, not both.");
  if (args !== undefined && name === undefined) throw new Error("args go with name. Write the values into your code.");
  if (timeoutMs !== undefined && !(timeoutMs > 0))
    throw new Error("timeoutMs must be a positive number of milliseconds.");
  const parent = { id: callId, open: true };
  const saved = name === undefined ? undefined : await findSaved(session, ctx, name, args);
  const run = session.core.start(
    {
      entry: "tool",
      source: code === undefined ? saved?.source : { code },
      label: label ?? name,
      timeoutMs: timeoutMs ?? saved?.timeoutMs,
      resume,
      signal,
      background: background && (ctx.hasUI || release.waitsForBackground),
    },
    createHost(session, ctx, parent),
  );
  followProgress(session, ctx, run, () => {
    if (parent.open) onUpdate?.({ content: [], details: detailsOf(run.state.run) });
  });
  const report = await Promise.race([run.done, whenInBackground(run)]);
  parent.open = false;
  if (!report) {
    session.background.reportLater(run);
    const text = `Run ${run.id} goes on in the background. Its result will come to you as a message, so do not poll: go on with other work, or end your turn. In a snippet, fleet.wait("${run.id}") waits for it and fleet.cancel("${run.id}") stops it.`;
    return { content: [{ type: "text", text }], details: detailsOf(run.state.run) };
  }
  const { content, fullOutputPath } = resultForModel(report);
  // Children's usage went to the session as it came in. Returning it here too would count it twice.
  return { content, details: { ...detailsOf(report.run), fullOutputPath }, isError: report.error !== undefined };
}
