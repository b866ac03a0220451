// The rule for resuming, which this file alone decides:
//
//   Finished work is reused only while what it read is unchanged, other than by the run's own children,
//   and what it wrote is still in place.
//
// Each tool result is stored with evidence of what the call saw or left behind. The evidence still holds if the same is
// there now, or would be once the run's own later writes are undone. Three kinds of write are not undone:
//
// - That of a child which began after the work had ended, and which the snippet has waited for before it asks for the
//   work again. That is a builder that ran again, and the checker after it has to see the new tree.
// - That of a resume which did not use the work, for instance because its code or its input was different.
// - One that the user may have made, while a command of the run was going.

import { basename, sep } from "node:path";
import { callAnsweredAt } from "../agent/transcript.ts";
import { pathWithin, sha256 } from "../base/files.ts";
import { remember } from "../base/objects.ts";
import { type Message, type Tool, type ToolCall, type ToolOutcome, textOf } from "../ports.ts";
import type { Conversation, Evidence } from "../store/conversations.ts";
import type { Write } from "../store/journal.ts";
import type { RunCaller, ToolCalls } from "../tools/tool-calls.ts";
import { listProject, realPath } from "./file-states.ts";
import type { OwnChanges } from "./own-changes.ts";

/** The digest of a result. Searches run in parallel and list their hits in any order, so lines are sorted. */
export function digestOf(tool: Tool, { content, isError }: Pick<ToolOutcome, "content" | "isError">): string {
  const seen = tool.kind === "search" ? textOf(content).split("\n").sort() : content;
  return sha256(JSON.stringify([isError, seen]));
}

/** Some finished work, as a snippet asks for it again. */
export interface Question {
  changes: OwnChanges;
  /** The directory that it worked in, or whose copy it worked in. */
  cwd: string;
  endedAt: number;
  askedAt: number;
  /** Whether a write belongs to turns of this very work that are being given up. */
  isDiscarded?(write: Write): boolean;
  standingOf?(write: Write): Standing;
}

/**
 * What an earlier run's write is to some work. It is `foreign` if that run did not use the work, and `accepted` if the
 * same code as now used the work and made the write, in whatever order the replies came.
 */
export type Standing = "foreign" | "accepted" | undefined;

function isUndone({ changes, endedAt, askedAt, isDiscarded, standingOf }: Question): (write: Write) => boolean {
  return (write) => {
    if (isDiscarded?.(write) || (write.unsure && write.at > endedAt)) return false;
    const standing = standingOf?.(write);
    return standing === undefined ? !changes.supersedes(write, endedAt, askedAt) : standing === "accepted";
  };
}

/** For work that may have read anything. `now` is the tree's present state. */
export function treeHolds(question: Question, then: { tree: string; at: number }, now: string): boolean {
  const { changes, cwd } = question;
  return then.tree === now || changes.treesBackTo(cwd, then.at, isUndone(question)).includes(then.tree);
}

/** For work of which no evidence was kept: at least the run itself must not have outdated it. */
export function isNotSuperseded(question: Question): boolean {
  return question.changes.writes().every(isUndone(question));
}

/** Checks the evidence of one conversation. It looks at each thing once, however often it is asked. */
export class Examination {
  readonly #conversation: Conversation;
  readonly #tools: Tool[];
  readonly #calls: ToolCalls;
  readonly #caller: RunCaller;
  /** Files that a worktree child changed in its copy, so that its searches there differ from the project's. Undefined for other children. */
  readonly #ownFiles: string[] | undefined;
  readonly #repeated = new Map<string, Promise<ToolOutcome>>();
  #tree: Promise<string> | undefined;

  constructor(conversation: Conversation, tools: Tool[], calls: ToolCalls, caller: RunCaller, ownFiles?: string[]) {
    this.#conversation = conversation;
    this.#tools = tools;
    this.#calls = calls;
    this.#caller = caller;
    this.#ownFiles = ownFiles;
  }

  /** The positions, from the child's own prompt up to `end`, of the messages whose evidence no longer holds. */
  async stale(question: Question, end: number): Promise<number[]> {
    const { messages, evidence, askedAt } = this.#conversation;
    const found: number[] = [];
    for (let index = askedAt; index < end; index++) {
      const message = messages[index] as Message;
      const call = callAnsweredAt(messages, index);
      for (const each of evidence[index] ?? []) {
        if (!found.includes(index) && !(await this.#holds(question, each, message, call))) found.push(index);
      }
    }
    return found;
  }

  async #holds(question: Question, evidence: Evidence, message: Message, call: ToolCall | undefined): Promise<boolean> {
    const { at, digest, path, state, tree, denied } = evidence;
    const { changes, cwd } = question;
    const tool = this.#tools.find(({ name }) => name === call?.name);
    if (denied) return (await tool?.whyDenied?.(call?.arguments, this.#caller)) !== undefined;
    if (digest !== undefined && tool && call) {
      const now = await this.#repeat(tool, call);
      if (digestOf(tool, now) === digest) return true;
      if (tool.kind === "search" && (await this.#explains(question, at, tool, call, textOf(message.content), now)))
        return true;
    }
    if (path !== undefined) {
      const states = changes.statesBackTo(path, at, isUndone(question));
      // If the same file now reads differently, a guard has changed.
      return states.slice(digest === undefined ? 0 : 1).includes(state as string);
    }
    if (tree === undefined) return false;
    this.#tree ??= changes.scan(cwd);
    return treeHolds(question, { tree, at }, await this.#tree);
  }

  #repeat(tool: Tool, call: ToolCall): Promise<ToolOutcome> {
    const key = JSON.stringify([tool.name, call.arguments]);
    return remember(this.#repeated, key, () => this.#calls.call(tool, call.arguments, this.#caller));
  }

  /** Whether a search gives other hits than it did only in files that the run has written since, or that no copy has. */
  async #explains(
    question: Question,
    at: number,
    tool: Tool,
    call: ToolCall,
    then: string,
    now: ToolOutcome,
  ): Promise<boolean> {
    const { changes, cwd } = question;
    const searched = tool.target?.(call.arguments, cwd);
    if (searched === undefined || now.denied) return false;
    const folder = realPath(searched);
    const namesOf = (paths: string[]): string[] =>
      paths.flatMap((path) => {
        const inner = pathWithin(folder, path);
        return inner === undefined ? [] : [(inner || basename(path)).replaceAll(sep, "/")];
      });
    const written = [...changes.writtenPaths()].filter(
      (path) => changes.statesBackTo(path, at, isUndone(question)).length > 1,
    );
    const names = namesOf([...written, ...(this.#ownFiles ?? [])]);
    const [before, after] = [then, textOf(now.content)].map(
      (text) => new Set(tool.hitsOf?.(text).lines ?? text.split("\n").filter(Boolean)),
    ) as [Set<string>, Set<string>];
    const differing = [...before, ...after].filter((hit) => before.has(hit) !== after.has(hit));
    const unexplained = differing.filter((hit) => !names.some((name) => isAbout(hit, name)));
    if (unexplained.length === 0) return names.length > 0;
    // A copy lacks what git ignores, so such hits show only now.
    const copied = namesOf((this.#ownFiles && (await listProject(cwd))) ?? []);
    return (
      copied.length > 0 && unexplained.every((hit) => after.has(hit) && !copied.some((name) => isAbout(hit, name)))
    );
  }
}

/** A hit is a file's name, that name before a line's number, or a folder on the way to the file. */
function isAbout(hit: string, name: string): boolean {
  return (
    (hit.startsWith(name) && /^($|[:-]\d)/.test(hit.slice(name.length))) || name.startsWith(hit.replace(/\/?$/, "/"))
  );
}
