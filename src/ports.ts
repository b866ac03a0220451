// What a run needs from the agent around it. src/pi implements this, and nothing else knows Pi.
import type { Library } from "./ports/library.ts";
import type { Message, ModelSource } from "./ports/models.ts";
import type { SpendAnswer, SpendQuestion } from "./ports/spend-question.ts";
import type { Toolbox } from "./ports/tools.ts";

export * from "./ports/cache-plan.ts";
export * from "./ports/content.ts";
export * from "./ports/library.ts";
export * from "./ports/models.ts";
export * from "./ports/spend-question.ts";
export * from "./ports/tools.ts";

export interface ContextFile {
  path: string;
  content: string;
}

export interface Host {
  agentDir: string;
  cwd: string;
  sessionId: string;
  sessionFile: string | undefined;
  toolbox: Toolbox;
  models: ModelSource;
  /** Without it there are no agent files, skills or saved programs. */
  library?: Library;
  contextFiles(cwd: string): ContextFile[];
  /** The session's conversation up to the moment when the run was asked for. */
  conversation(): Promise<Message[]>;
  askToSpend(question: SpendQuestion, signal: AbortSignal): Promise<SpendAnswer>;
  /** Appends a custom entry to the session. May throw. */
  append(type: string, data: unknown): void;
  /** The data of the current branch's custom entries of a type, newest first. */
  entries(type: string): unknown[];
}
