import type { ThinkingLevel } from "../snippet-api/types.ts";

/** Whose folder a file is in. Claude Code's files and Pi's have different defaults for what they leave out. */
export type Dialect = "pi" | "claude";

/** An agent file in our terms, or a built-in type. Tools and the model are still spelled as the file spells them. */
export interface AgentType {
  name: string;
  /** Other names that it answers to. */
  aliases: string[];
  description: string;
  /** Absent for a built-in type. */
  path?: string;
  inProject: boolean;
  dialect: Dialect;
  prompt: string;
  /** `*` stands for the tools that a child inherits. */
  tools: string[];
  excludedTools: string[];
  readOnly?: boolean;
  model?: string;
  skills: string[];
  /** These mean the same as the options of `spawn`. */
  options: {
    thinkingLevel?: ThinkingLevel;
    maxTurns?: number;
    maxToolCalls?: number;
    timeoutMs?: number;
    worktree?: boolean;
    includeContextFiles?: boolean;
    from?: string;
  };
  /** Settings that have no effect here, and that restrict nothing. */
  ignored: string[];
  /** Why no child may be made from it. */
  refusal?: string;
}

export interface Skill {
  name: string;
  path: string;
}

/** A snippet or a workflow script that can be run by its name. */
export interface SavedProgram {
  name: string;
  argumentHint?: string;
  description?: string;
}

/** What the user keeps for runs to use, as it is at the moment of asking. */
export interface Library {
  /** Of two with one name, the first counts. It includes a project's files even if they are not trusted. */
  agentTypes(): AgentType[];
  /** What to tell whoever wanted a project's file, if those are not trusted. May throw. */
  whyUntrusted(): string | undefined;
  skills(): Skill[];
  /** A skill's instructions, and whether only the user may call on it. May throw. */
  readSkill(skill: Skill): { text: string; userOnly: boolean };
  /** Only those that may run. May throw. */
  savedPrograms(): SavedProgram[];
  /** The source of a saved workflow script, by its name or its path. Throws if there is none that may run. */
  workflowScript(nameOrPath: string): string;
  /** The tools that the session's model is offered directly. */
  parentTools(): string[];
  /** The providers that have credentials, with the session's own first. */
  providers(): string[];
}
