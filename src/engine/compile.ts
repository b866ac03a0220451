import type { BuildFailure } from "esbuild";
import { PROGRAM_FILE, type Program } from "../api/protocol.ts";
import { loadEsbuild } from "./libraries.ts";
import { SourceError } from "./parse.ts";
import type { Shape } from "./shape.ts";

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

export async function compile(shape: Shape, directory: string): Promise<Compiled> {
  if (shape.modular) return (await import("./link.ts")).link(shape, directory);
  const plain = { fileName: PROGRAM_FILE, dispose: async (): Promise<void> => {} };
  const script = `(${shape.main})`;
  if (!shape.typescript) return { ...plain, program: { script } };
  try {
    const options = { loader: "ts", target: "es2023", sourcemap: "external", sourcesContent: false } as const;
    // Returned from a call, or esbuild would drop it as unused.
    const { code, map } = await loadEsbuild().transform(`Object${script}`, { ...options, sourcefile: PROGRAM_FILE });
    return { ...plain, program: { script: code }, sourceMap: map };
  } catch (error) {
    throw compileError(error, (_file, line) => line);
  }
}
