import type { AgentType } from "../ports.ts";
import { blankType } from "./definition.ts";

function builtIn(name: string, description: string, prompt: string, tools: string[]): AgentType {
  return { ...blankType(name, "claude"), description, prompt, tools, options: { includeContextFiles: true } };
}

/** Scripts expect a shell in these two types, for commands such as `git log`. */
const FOR_LOOKING = ["read", "grep", "find", "ls", "bash"];
const ONLY_LOOK = "Change nothing, and run only commands that read.";

/** The types that workflow scripts take for granted. A user's file of the same name takes their place. */
export const BUILT_IN_TYPES: AgentType[] = [
  builtIn("general-purpose", "Any task, with the session's tools", "", ["*"]),
  builtIn(
    "Explore",
    "Finds things; has bash, but not edit or write",
    `Search the project for what is asked, and report it with paths and lines. ${ONLY_LOOK}`,
    FOR_LOOKING,
  ),
  builtIn(
    "Plan",
    "Plans a change; has bash, but not edit or write",
    `Study the project, then give the steps that would do the task, with their files and risks. ${ONLY_LOOK}`,
    FOR_LOOKING,
  ),
];
