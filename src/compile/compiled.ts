import type { BuildFailure } from "esbuild";
import type MagicString from "magic-string";
import type { Program } from "../engine/protocol.ts";
import { SourceError } from "./parse.ts";

export interface Compiled {
  program: Program;
  /** How the program's file appears in stacks. */
  fileName: string;
  /** Maps esbuild's output back to the snippet and its imports. It is absent if esbuild was not needed. */
  sourceMap?: string;
  /** A script as it was before `carryScope`, and the edits that made the program from it. */
  edited?: MagicString;
  /** Removes any temporary file. */
  dispose(): Promise<void>;
}

/** Turns esbuild's report into the snippet's own error. */
export function compileError(error: unknown, lineOf: (file: string, line: number) => number | undefined): unknown {
  const first = (error as Partial<BuildFailure>).errors?.[0];
  if (!first) return error;
  const { location, text } = first;
  const line = location ? lineOf(location.file, location.line) : undefined;
  const place = location && line === undefined ? ` (${location.file}:${location.line})` : "";
  return new SourceError(text + place, line);
}
