import type { Usage } from "../snippet-api/types.ts";
import type { Content } from "./content.ts";

export interface ToolOutcome {
  content: Content[];
  structured?: unknown;
  isError: boolean;
  /** A guard, or a change of the session's tools, kept the call from being made. */
  denied?: boolean;
  /** What the tool itself spent on models. Already in the session's totals. */
  usage?: Usage;
  /** More fields for the call's audit line. */
  audit?: object;
}

export interface Namespace {
  name: string;
  description?: string;
}

/** What a model is told of a tool. */
export interface ToolSpec {
  name: string;
  description: string;
  parameters: object;
  /** How Pi asks a provider to constrain the tool's arguments. It is passed on as it is. */
  constrainedSampling?: unknown;
}

/** What a tool does with the project's files: reads one, searches many, writes one, runs a command, or is not known to. */
export type ToolKind = "read" | "search" | "write" | "shell" | "other";

/** A worktree at `path`, which is a copy of the repository at `of`. */
export interface Copy {
  path: string;
  of: string;
  /** Variables of Pi's environment that a command must not inherit there. */
  hiddenVariables: string[];
}

/** Who makes a call, and where. */
export interface Caller {
  signal: AbortSignal;
  cwd: string;
  /** The worktree that the caller works in. */
  copy?: Copy;
  /** A child's name, for dialogs. */
  label?: string;
  /** The result goes to code, so it has to be whole, in a fixed order, and free of notices meant for a model. */
  wantsData?: boolean;
  /** Gives the `NAME=value` that a command exports so that its background jobs end with the run. */
  markJobs?(): string;
  /** For a path in a worktree, the path that it is a copy of. Any other path stays as it is. */
  originOf(path: string): string;
  /** Called when the call has a question for the user. What it returns is called with the answer. Neither may throw. */
  onAsk?(): () => void;
}

export interface Tool extends ToolSpec {
  outputSchema?: object;
  guidelines?: readonly string[];
  namespace?: Namespace;
  kind: ToolKind;
  readOnly: boolean;
  /** Pi's own implementation, not an extension's. */
  builtin: boolean;
  /** The file or folder that a call means. May throw. */
  target?(args: unknown, cwd: string): string | undefined;
  /** For a search: the lines of its output that are hits, and whether it stopped at a limit. */
  hitsOf?(output: string): { lines: string[]; cut: boolean };
  /** Passes the session's guards. A failed or denied call is an outcome; a rejection means that the call was not made. */
  call(args: unknown, caller: Caller): Promise<ToolOutcome>;
  /** Asks the guards about a call without making it. May throw. */
  whyDenied?(args: unknown, caller: Caller): Promise<string | undefined>;
}

/** Texts of a file as the guards leave them, or why the file is kept back. */
export type Shown = { versions: string[] } | { withheld: string };

export type NodeAnswer = "once" | "session" | "no" | "nobody";

/** The session's tools and guards, as they are at the moment of asking. Each method throws if the guards are out of reach. */
export interface Toolbox {
  tools(): Tool[];
  /** Why the session knows this tool but does not offer it, if it does. */
  whyAbsent(name: string): string | undefined;
  /** Namespaces whose tools are still coming. `ready` rejects with why they will not. */
  pending(): { namespace: Namespace; ready: Promise<void> }[];
  /** Whether another extension has hooks on tool calls or their results. */
  hasGuards(): boolean;
  /** Treats each of `versions` as if the session's `read` had found it at `path`. */
  showAsRead(path: string, versions: string[], caller: Caller): Promise<Shown>;
  /** Why the session's `write` would not put this content there. */
  whyNoWrite(path: string, content: string, caller: Caller): Promise<string | undefined>;
  /** Why the session would not run a shell command that holds this code. */
  whyNoShell(code: string, caller: Caller): Promise<string | undefined>;
  askForNode(code: string, caller: Caller): Promise<NodeAnswer>;
}

export function failedCall(text: string): ToolOutcome {
  return { content: [{ type: "text", text }], isError: true };
}
