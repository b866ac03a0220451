// Nothing tells us who changed a file while a shell command was going: the command, one beside it, or the user.

import { basename } from "node:path";
import type { Write } from "../store/journal.ts";
import { ABSENT } from "./file-states.ts";

/** A command that is over this soon leaves the user next to no time to save a file meanwhile. */
const BRIEF_MS = 1000;

/** A child, or a call of the snippet, and when it began. */
export interface Writer {
  by: string;
  since: number;
}

/** A call that is going and may change files. */
export interface Activity {
  writer: Writer;
  began: number;
  /** The files that it writes, if they are known. */
  paths?: string[];
  /** Its arguments, as text. */
  text: string;
}

type Change = Pick<Write, "path" | "before" | "after">;

/** Whether a command must have made a change, although none of them names the file. */
function isCommandsWork({ before, after }: Change, commands: Activity[], earlier: Write[]): boolean {
  const takesBack = earlier.some((write) => write.before === after);
  // A formatter goes over what the run has just written.
  const buildsOn = earlier.at(-1)?.after === before && !earlier.at(-1)?.unsure;
  return (
    before === ABSENT || (!takesBack && (buildsOn || commands.every(({ began }) => Date.now() - began < BRIEF_MS)))
  );
}

/** `test_parser.py` does not name `parser.py`. */
function names(text: string, file: string): boolean {
  const around = text.replaceAll("\\n", " ").split(file);
  return around.slice(1).some((after, index) => !/[\w.-]$/.test(around[index] as string) && !/^[\w.-]/.test(after));
}

/** Who may have made a change. Undefined if it was none of the run's calls. `earlier` are the run's writes to that file. */
export function authorsOf(
  change: Change,
  going: Activity[],
  earlier: Write[],
): Pick<Write, "by" | "since" | "others" | "unsure"> | undefined {
  const exact = going.find(({ paths }) => paths?.includes(change.path));
  if (exact) return exact.writer;
  const commands = going.filter(({ paths }) => !paths);
  const naming = commands.filter(({ text }) => names(text, basename(change.path)));
  const [first, ...others] = (naming.length > 0 ? naming : commands).map(({ writer }) => writer);
  if (!first) return undefined;
  const isSure = naming.length > 0 || isCommandsWork(change, commands, earlier);
  return { ...first, others: others.length > 0 ? others : undefined, unsure: !isSure || undefined };
}
