export type ThinkingLevel = "off" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";

/** `inputTokens` includes cached tokens. `cost` is in US dollars. */
export interface Usage {
  inputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  outputTokens: number;
  totalTokens: number;
  cost: number;
  /** Tokens of models that have no prices, which `cost` leaves out. */
  unpricedTokens?: number;
}

/** JSON Schema (so TypeBox too) or zod 4. */
export type OutputSchema<T = unknown> = { readonly _zod: { output: T } } | object;

export interface ChildOptions<T = unknown> {
  /** A label for the fleet view. */
  agent?: string;
  /** An agent file, for its prompt, tools, model and limits. Options here win. `api("agents")` lists them. */
  agentType?: string;
  /** Pi's skills, by name, to put into the system prompt. */
  skills?: string[];
  /** `provider/id`. Default: the configured `childModel`, else the session's. */
  model?: string;
  thinkingLevel?: ThinkingLevel;
  /** Default: read, grep, find, ls. Any tool that the session can call; `[]` for none. */
  tools?: string[];
  /** Appended to the child's short system prompt. */
  systemPrompt?: string;
  /** The answer is checked against it and arrives as `data`. */
  outputSchema?: OutputSchema<T>;
  /** Accept prose. `spawn` needs this or `outputSchema`. */
  text?: boolean;
  cwd?: string;
  /** Default 15 minutes, not counting waits for a slot or a rate limit. */
  timeoutMs?: number;
  /** Default 200. The last one asks for the answer. */
  maxTurns?: number;
  maxToolCalls?: number;
  signal?: AbortSignal;
  /** Add AGENTS.md files to the system prompt. */
  includeContextFiles?: boolean;
  /** Reuse an earlier run's answer while all that its child read is unchanged. Read-only built-in tools only. */
  cache?: boolean;
  /** Work in a private copy of the repository. The changes come back as a patch, for `merge`. */
  worktree?: boolean;
  /**
   * Go on from a copy of an earlier child's conversation: its result, its `runId`, or "parent" for the session's.
   * Model, tools, system prompt, directory and worktree are inherited. In a stage, another stage's id.
   */
  from?: string | { runId: string };
}

export interface SpawnOptions<T = unknown> extends ChildOptions<T> {
  /** The whole task: without `from`, a child sees nothing of the conversation. */
  prompt: string;
  /** Put into the first message, text with line numbers and images as images. It saves the child a turn. */
  files?: string[];
}

/** crashed: bad options or a provider failure. aborted: cancelled, timed out or past a limit. */
export type FailureKind = "crashed" | "empty" | "schema_invalid" | "aborted";

export interface Provenance {
  /** Taken from the resumed run, at no cost. */
  replayed?: true;
  /** Taken from the cache, at no cost. */
  cached?: true;
  /** With `worktree`: a patch for `merge` or `git apply`, absent when nothing changed. */
  patchPath?: string;
  changedFiles?: string[];
  /** With `worktree`: a folder with what the child made in ignored paths. */
  keptPath?: string;
}

/** A tool call that the user's guards did not allow. */
export interface Denial {
  tool: string;
  call: string;
  reason: string;
}

export interface ChildFacts extends Provenance {
  /** Present if any of its calls were denied. The child may then not have done its task, even with `ok: true`. */
  denied?: Denial[];
  runId: string;
  /** The last message; for a valid answer to a schema, its JSON. */
  text: string;
  /** What it wrote before its last message, if it failed or if that is the longer part. */
  earlierText?: string;
  /** How many tool results were dropped to fit its context, after and before it had seen them. */
  dropped?: { seen: number; unseen: number };
  /** The model that answered. */
  model: string;
  usage: Usage;
  durationMs: number;
}

export interface SpawnSuccess<T = unknown> extends ChildFacts {
  ok: true;
  /** Present with `outputSchema`. */
  data: T;
  /** Set when the first answer missed the schema: fixed without loss, or by a second try. */
  repaired?: "normalized" | "corrected";
  /** It answered because `maxTurns` was up, so the answer may be partial. */
  outOfTurns?: boolean;
}

export interface SpawnFailure extends ChildFacts {
  ok: false;
  kind: FailureKind;
  error: string;
}

export type SpawnResult<T = unknown> = SpawnSuccess<T> | SpawnFailure;

export interface StageContext {
  /** Outcomes of the stages that have ended, by id. */
  results: Record<string, StageOutcome>;
  /** By `sharesTree` stage: the tree's diff against HEAD, new files included, up to 64 KB. Current inside its gate. */
  treeDiffs: Record<string, string>;
  /** Likewise, but only what that stage changed. */
  changes: Record<string, string>;
  cwd: string;
  runDir: string;
}

export type Verdict = true | { revise: string };

/** Without `outputSchema` a stage is in text mode. */
export interface Stage extends ChildOptions {
  id: string;
  /** In a `foreach`, a string gets the item appended. */
  prompt: string | ((ctx: StageContext, item: unknown, index: number) => string | Promise<string>);
  files?: string[] | ((item: unknown, index: number, ctx: StageContext) => string[] | Promise<string[]>);
  /** With `foreach`: a count, or below 1 a fraction, of items that may fail. `output` and `data` then hold only the others. */
  maxFailures?: number;
  /** Default: the previous stage. A failure skips the stages that need it. */
  needs?: string[];
  /** A child per item. `from` implies the need; `pick` defaults to that stage's `data`. */
  foreach?:
    | readonly unknown[]
    | { from: string; pick?: (outcome: StageSuccess, ctx: StageContext) => unknown[] | Promise<unknown[]> };
  /** Judges each answer, replayed ones too. It may spawn or call tools. */
  gate?: (outcome: StageSuccess, ctx: StageContext) => Verdict | Promise<Verdict>;
  /** Attempts in all. Default 2. */
  maxGateAttempts?: number;
  /** Repeats `crashed` and `empty`. Default 0. */
  retries?: number;
  /** For a stage that edits the working tree: it overlaps no other child, and its items run one at a time. */
  sharesTree?: boolean;
}

export interface StageFacts extends Provenance, Pick<SpawnSuccess, "denied" | "dropped" | "outOfTurns"> {
  /** Of its last child. */
  runId?: string;
  /** Includes what its gate spawned. */
  usage: Usage;
  durationMs: number;
  attempts: number;
  /** With `foreach`: each item's outcome. `output` is then a JSON array and `data` an array. */
  items?: StageOutcome[];
}

export interface StageSuccess extends StageFacts {
  ok: true;
  output: string;
  data?: unknown;
}

export interface StageFailure extends StageFacts {
  ok: false;
  kind: FailureKind | "gate_failed" | "skipped" | "budget_exceeded";
  error: string;
  output?: string;
  data?: unknown;
}

export type StageOutcome = StageSuccess | StageFailure;

export interface WorkflowSpec {
  name: string;
  stages: Stage[];
  concurrency?: number;
  /** Checked before each child starts. */
  tokenBudget?: number;
}

export interface WorkflowProgress {
  kind: "stage_start" | "stage_end" | "gate_result";
  stage: string;
  outcome?: StageOutcome;
  passed?: boolean;
  usage: Usage;
}

export interface WorkflowOptions {
  cwd?: string;
  /** An earlier result's `runDir`: its finished children are replayed. */
  resumeFrom?: string;
  signal?: AbortSignal;
  onProgress?: (event: WorkflowProgress) => unknown;
}

export interface WorkflowResult {
  /** Every stage is ok. */
  ok: boolean;
  outcomes: Record<string, StageOutcome>;
  usage: Usage;
  runDir: string;
  /** What is wrong with the spec. Nothing ran. */
  error?: string;
}

export interface MergedPatch {
  runId: string;
  agent: string;
  files: string[];
  patchPath?: string;
}

export interface MergeConflict extends MergedPatch {
  cause: string;
}

export interface MergeResult {
  /** Every child succeeded, every patch is in, and the check passes. */
  ok: boolean;
  applied: MergedPatch[];
  /** Left out whole, with their patches kept: those that do not fit, break the check, are denied or are a failed child's. */
  conflicts: MergeConflict[];
  /** The output of a check that failed before the merge and still does. */
  checkOutput?: string;
  /** Why the merge could not be done. */
  error?: string;
}

export interface GitDiff {
  /** The repository's root, from which the paths start. */
  root: string;
  files: {
    path: string;
    status: "added" | "modified" | "deleted" | "renamed";
    from?: string;
    binary: boolean;
    diff: string;
  }[];
  /** Changed files that a guard keeps back, or that are untracked and look like secrets. */
  leftOut: { path: string; why: string }[];
}

/** `route` comes from the user's calibration. Only "auto" may be handled without a person. */
export interface Classification {
  taxonomy: string;
  label: string | null;
  confidence: number;
  route: "auto" | "human";
}
