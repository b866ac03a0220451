import type { SpawnResult } from "../snippet-api/types.ts";

// Everything between the guest and the host crosses as JSON text.

export type EngineName = "sandbox" | "node";

/** A function expression, or a bundled module whose default export is that function. */
export type Program = { script: string } | { moduleUrl: string };

/** The name under which a program's frames appear in stacks. */
export const PROGRAM_FILE = "codemode-snippet";

/** What a workflow script can name besides a snippet's globals. Its program is a function that takes these. */
export const WORKFLOW_NAMES = ["agent", "parallel", "pipeline", "phase", "workflow", "budget", "args"] as const;

export interface Start {
  type: "start";
  program: Program;
  cwd: string;
  /** Where `require` and `import()` resolve from. */
  directory: string;
  runId: string;
  args: string[];
  stdin?: string;
  /** Present if the program is a workflow script, whose `args` is any JSON value. */
  workflowScript?: { args?: unknown };
  /** In the console: the run that made each `$N`. */
  bindings?: Record<string, string>;
}

export type ToGuest =
  | Start
  | { type: "reply"; id: number; value?: unknown; error?: string }
  /** Asks the zod schema of spawn `id` what JSON Schema cannot say. */
  | { type: "check"; id: number; value: unknown }
  | { type: "timer"; id: number }
  | { type: "stop" };

export type OutputItem = { type: "text" | "console"; text: string } | { type: "image"; data: string; mimeType: string };

export interface Thrown {
  message: string;
  stack: string;
}

export interface Done {
  type: "done";
  /** The JSON form of the result; absent without one. */
  json?: string;
  error?: Thrown;
  /** `store` writes as key and JSON; null deletes. */
  writes: [string, string | null][];
  /** Calls that failed with nothing waiting for them. */
  ignored: string[];
  /** Commands that failed, and whose exit code the snippet never looked at. */
  uncheckedCommands?: string[];
}

export type ToHost =
  | { type: "call"; id: number; name: CallName; args: unknown }
  /** The guest's thread blocks until the answer comes. */
  | { type: "ask"; name: AskName; args: unknown }
  | { type: "cancel"; id: number }
  | { type: "checked"; id: number; problems: string[] }
  /** The snippet holds the working tree, and can do nothing until one of its calls is answered. */
  | { type: "idle"; calls: number }
  | { type: "log"; text: string }
  | { type: "output"; item: OutputItem }
  | { type: "subprocess"; pid?: number }
  | Done
  | { type: "stopped"; reusable: boolean };

export type CallName =
  "spawn" | "tool" | "discover" | "models" | "fleet" | "workflow" | "treeDiff" | "gitDiff" | "glob" | "merge";
export type AskName = "toolNames" | "allTools" | "missingTool" | "load" | "binding";

export interface Answer {
  value?: unknown;
  error?: string;
}

export interface StageRef {
  workflow: string;
  id: string;
}

export interface Revision {
  of: string;
  feedback: string;
}

export interface TreeDiffCall {
  cwd: string;
  stage: StageRef;
  /** Names this point of the stage across resumed runs. */
  point: string;
}

/** The tree against HEAD, and against what it was when the stage began. */
export interface StageDiffs {
  tree: string;
  own: string;
}

export interface MergeCall {
  /** `error` is set for a child that failed, and an item that never started has no `runId`. */
  results: { runId?: string; error?: string }[];
  options: unknown;
  stage?: StageRef;
}

export interface SpawnCall {
  options: unknown;
  /** Why the guest could not send the options. */
  invalid?: string;
  /** Its signal had fired before the call. */
  cancelled?: boolean;
  /** The guest holds a zod schema and answers `check`. */
  checked?: boolean;
  stage?: StageRef;
  /** It is the stage's own child, not one that its gate or prompt function spawned. */
  own?: boolean;
  /** The first child for a stage, or for an item of its `foreach`. */
  opensItem?: boolean;
  /** In a gate whose draft is in the tree: that draft's `origin`. The same question about another draft is another request. */
  judges?: string;
  /** The draft that a gate sent back, by its `origin`, and why. */
  revision?: Revision;
  /** What `cwd` is relative to. Default: the session's directory. */
  base?: string;
  /** It is a workflow script's `agent()`, whose model may be one that the session lacks. */
  script?: { phase?: string; ownPrompt?: string };
}

export interface SpawnReply {
  result: SpawnResult;
  /** When the answer was made; for a replayed one, in the earlier run. */
  at: number;
  /** The id of the child that made the answer. Replays keep it. */
  origin: string;
  /** For a stage's own child: it has changed the tree. */
  wrote?: boolean;
  /** It is replayed, and the revision that got this feedback has since written over it. */
  revisedWith?: string;
  /** Trying again cannot help. */
  final?: boolean;
  /** One of the run's budgets is spent. */
  limited?: boolean;
}

/** In place of a reply to a stage's own child, which was not started. */
export interface OverBudget {
  overBudget: string;
}

export interface WorkflowPlan {
  id: string;
  runDir: string;
  cwd: string;
  concurrency: number;
  /** For each stage, the ids that it waits for. */
  needs: string[][];
}

export type WorkflowCall =
  | { step: "open"; spec: unknown; options: unknown; within?: StageRef }
  | { step: "start" | "drain"; stage: StageRef }
  | { step: "hold"; stage: StageRef; cwd: string }
  | { step: "items"; stage: StageRef; count: number }
  | { step: "gate"; stage: StageRef; passed: boolean; feedback?: string }
  | { step: "end"; stage: StageRef; outcome: { ok: boolean; kind?: string; error?: string; items?: { ok: boolean }[] } }
  | { step: "close"; workflow: string };

/** Stands for a function, which JSON would silently drop. */
export const FUNCTION_MARK = { "[function]": true } as const;

export interface ToolNames {
  names: string[];
  /** Namespaces whose tools may still arrive. */
  pending: string[];
}
