import { ANSWER_TOOL } from "../agent/loop.ts";
import type { Tool } from "../ports.ts";

/** Nothing here varies by child, not even the directory, so that siblings share a prefix in providers' prompt caches. */
export function childSystemPrompt(tools: Tool[], hasSchema: boolean): string {
  return [
    "You are a subagent and nobody can answer questions. Do the task, and say so if you cannot.",
    ...(tools.length > 0 ? ["Paths are relative to the project."] : []),
    hasSchema ? `End by calling ${ANSWER_TOOL}.` : "Your last message is the result.",
  ].join(" ");
}
