import { transform } from "esbuild";
import { PROGRAM_FILE } from "../engine/protocol.ts";
import { type Compiled, compileError } from "./compiled.ts";
import { link } from "./link.ts";
import type { Shape } from "./shape.ts";

export async function compile(shape: Shape, directory: string): Promise<Compiled> {
  if (shape.modular) return link(shape, directory);
  const plain = { fileName: PROGRAM_FILE, dispose: async (): Promise<void> => {} };
  const script = `(${shape.main})`;
  if (!shape.typescript) return { ...plain, program: { script } };
  try {
    const options = { loader: "ts", target: "es2023", sourcemap: "external", sourcesContent: false } as const;
    // Returned from a call, or esbuild would drop it as unused.
    const { code, map } = await transform(`Object${script}`, { ...options, sourcefile: PROGRAM_FILE });
    return { ...plain, program: { script: code }, sourceMap: map };
  } catch (error) {
    throw compileError(error, (_file, line) => line);
  }
}
