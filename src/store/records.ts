import type { EngineName } from "../engine/protocol.ts";
import type { ChildFacts, Denial, FailureKind, Provenance, Usage } from "../snippet-api/types.ts";
import type { Owner } from "./owner.ts";

// These are stored formats: see docs/formats.md before changing one.

export type Status = "queued" | "running" | "completed" | "failed" | "aborted";

export function isSettled({ status }: { status: Status }): boolean {
  return status !== "queued" && status !== "running";
}

export interface Counts {
  queued: number;
  running: number;
  done: number;
  failed: number;
}

/** `tool` is the model's; the other two are the user's. */
export type Entry = "tool" | "console" | "snippet";

export interface Source {
  code: string;
  /** For `/cx`: the file that it came from, and its arguments. */
  file?: string;
  args?: string[];
  /** What was piped into `pi -p`. */
  stdin?: string;
}

export interface StageRecord {
  workflow: string;
  workflowName: string;
  id: string;
  needs: string[];
  status: Status;
  startedAt?: number;
  endedAt?: number;
  /** Items of a `foreach` that have no child yet. They count as queued. */
  waiting?: number;
  /** Items that never got a child. */
  notStarted?: number;
  /** Failed items that `maxFailures` let the workflow go on without. */
  leftOut?: number;
  kind?: string;
  error?: string;
}

/** A workflow's `status.json`. */
export interface WorkflowRecord {
  version: 1;
  id: string;
  name: string;
  run: string;
  /** The first workflow of those that take each other up with `resumeFrom`. */
  first?: string;
  status: Status;
  startedAt: number;
  endedAt?: number;
  stages: StageRecord[];
}

export interface RunRecord extends Owner, Source {
  version: 1;
  id: string;
  entry: Entry;
  label: string;
  status: Status;
  cwd: string;
  sessionId: string;
  ownerSession?: string;
  engine?: EngineName;
  resumedFrom?: string;
  /** For a resume: the original run, at the start of its chain of resumes. */
  firstRun?: string;
  /** Other runs whose journals or conversations it needs. They are kept for as long as it is. */
  uses?: string[];
  /** The tools with effects that the snippet itself has called. A resume calls them again. */
  effects?: string[];
  /** It has left the queue, and goes on beside other runs. */
  background?: boolean;
  /** It has run into a budget. */
  limited?: boolean;
  /** Its value is an object with `ok: false`. */
  notOk?: boolean;
  /** The console's values that its code names, each by the run that made it. */
  bindings?: Record<string, string>;
  /** Calls of `classify` that failed. */
  failedCalls?: number;
  /** Calls of the snippet and its children that a guard denied. */
  deniedCalls?: number;
  paused?: boolean;
  /** A question for the user is open. */
  asking?: boolean;
  queuedAt: number;
  startedAt?: number;
  endedAt?: number;
  /** When it last changed, which after a crash is the best guess at its end. */
  changedAt?: number;
  counts: Counts;
  usage: Usage;
  stages: StageRecord[];
  logs: string[];
  /** Up to 64 KB. */
  result?: string;
  error?: string;
}

export interface ChildRecord extends Owner, Provenance {
  version: 1;
  /** The run's id, a dash and the child's number. */
  runId: string;
  namespace: "codemode";
  agent: string;
  model: string;
  status: Status;
  promptPreview: string;
  /** When it was asked for. */
  startedAt: number;
  /** When its stage began to wait for a slot for it, which is before it was asked for. */
  readyAt?: number;
  /** When it left the queue. */
  workAt?: number;
  activeAt?: number;
  endedAt?: number;
  usage: Usage;
  error?: string;
  kind?: FailureKind;
  ownerSession?: string;
  output?: string;
  label: string;
  /** An index into the run's stages. */
  stage?: number;
  /** The phase of a workflow script that it belongs to. */
  phase?: string;
  tool?: string;
  waiting?: "rate limit" | "retry" | "user";
  denied?: Denial[];
  dropped?: ChildFacts["dropped"];
  outOfTurns?: boolean;
  allCallsFailed?: boolean;
  /** For a replayed or cached child: the one that was paid for, which has the conversation. */
  origin?: string;
  /** The child whose unfinished or outdated conversation it took up. */
  continues?: string;
  /** The call whose result no longer held, so that finished work could not be replayed. */
  outdated?: string;
  /** A later child's patch has taken the place of this one's. */
  superseded?: boolean;
  /** The repository that `patchPath` applies to. */
  repository?: string;
}

export type TranscriptEvent =
  | { type: "prompt" | "text" | "steer" | "rejected" | "retry"; text: string }
  | { type: "call"; id: string; tool: string; text: string }
  | { type: "result"; id: string; tool: string; text: string; isError: boolean };

export function countChildren(children: readonly { status: Status }[]): Counts {
  const counts = { queued: 0, running: 0, done: 0, failed: 0 };
  for (const { status } of children) counts[COUNTED_AS[status]]++;
  return counts;
}

export const COUNTED_AS: Record<Status, keyof Counts> = {
  queued: "queued",
  running: "running",
  completed: "done",
  failed: "failed",
  aborted: "failed",
};
