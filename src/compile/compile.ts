import { transform } from "esbuild";
import { PROGRAM_FILE } from "../engine/protocol.ts";
import { carryScope } from "./carry-scope.ts";
import { type Compiled, compileError } from "./compiled.ts";
import { link } from "./link.ts";
import { needsNode } from "./needs-node.ts";
import type { Shape } from "./shape.ts";

export async function compile(shape: Shape, directory: string): Promise<Compiled> {
  if (shape.modular) return link(shape, directory);
  const { code, map } = await toJavaScript(shape);
  const edited = needsNode(shape) ? undefined : carryScope(code);
  const program = { script: edited?.toString() ?? code };
  return { program, fileName: PROGRAM_FILE, sourceMap: map, edited, dispose: async () => {} };
}

async function toJavaScript({ main, typescript }: Shape): Promise<{ code: string; map?: string }> {
  // `await using` hides an `await` from `carryScope`, and esbuild spells it out.
  if (!typescript && !/\bawait\s+using\b/.test(main)) return { code: `(${main})` };
  try {
    const options = {
      loader: typescript ? "ts" : "js",
      target: "es2023",
      sourcemap: "external",
      sourcesContent: false,
    } as const;
    // esbuild would drop a lone function as unused, so it is passed through a call.
    return await transform(`Object(${main})`, { ...options, sourcefile: PROGRAM_FILE });
  } catch (error) {
    throw compileError(error, (_file, line) => line);
  }
}
