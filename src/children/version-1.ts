// Journals and cache entries of version 1 have other keys and no conversations. This lets them be used all the same.
import { existsSync } from "node:fs";
import { userMessage } from "../agent/transcript.ts";
import type { SpawnCall } from "../engine/protocol.ts";
import type { SpawnSuccess } from "../snippet-api/types.ts";
import { ConversationWriter, conversationPath } from "../store/conversations.ts";
import type { RunServices } from "./child.ts";
import { keyOf, type Plan } from "./plan.ts";

/** The keys that version 1 could have given a request. They held the model, and a revision's prompt quoted its task and draft. */
export function version1Keys(
  { request, parent }: Plan,
  { revision, judges = "" }: SpawnCall,
  models: Set<string>,
): string[] {
  if (models.size === 0) return [];
  const [task, draft] =
    parent?.messages.map(({ content: [block] }) => (block?.type === "text" ? block.text : "")) ?? [];
  const revised = revision && {
    prompt: `${task}\n\n<your_draft>\n${draft}\n</your_draft>\n\nThe draft was not accepted. Revise it:\n${revision.feedback}`,
    from: undefined,
    draft: request.worktree && revision.of,
  };
  return (request.model ? [request.model] : [...models]).map(
    (model) => keyOf({ ...request, model, ...revised }) + judges,
  );
}

/** Gives a result that has no conversation one of its task and its answer, so that others can go on from it. */
export function rebuildConversation(
  { runId, text }: SpawnSuccess,
  plan: Plan,
  call: SpawnCall,
  { places, history }: RunServices,
): void {
  if (existsSync(conversationPath(places, runId))) return;
  const task = (call.revision && plan.parent?.messages[0]) || userMessage(plan.options.prompt);
  const writer = new ConversationWriter(places, runId, history.journal.fail);
  writer.write({ type: "start", setup: plan.setup, askedAt: 0, rebuilt: true });
  writer.write({ type: "message", message: task });
  writer.write({ type: "message", message: { role: "assistant", content: [{ type: "text", text }] } });
  writer.close();
}
