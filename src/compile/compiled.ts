import type { BuildFailure } from "esbuild";
import type { Program } from "../engine/protocol.ts";
import { SourceError } from "./parse.ts";

export interface Compiled {
  program: Program;
  /** How the program's file appears in stacks. */
  fileName: string;
  /** From the program back to the snippet and its imports; absent when the lines are the same. */
  sourceMap?: string;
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
