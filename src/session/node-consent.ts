import { dirname } from "node:path";
import { link } from "../compile/link.ts";
import type { Shape } from "../compile/shape.ts";
import { PROGRAM_FILE } from "../engine/protocol.ts";
import type { Source } from "../store/records.ts";

/** The files whose code would be bundled with the snippet, at any depth of imports, as paths from `directory`. */
async function importedFiles(shape: Shape, directory: string): Promise<string[]> {
  // What cannot be linked will not run, and the compile that follows the question says why.
  const linked = shape.modular ? await link(shape, directory).catch(() => undefined) : undefined;
  await linked?.dispose();
  const { sources = [] }: { sources?: string[] } = JSON.parse(linked?.sourceMap ?? "{}");
  return sources.filter((path) => path !== `${PROGRAM_FILE}.ts`);
}

/** What the user and the guards are shown before a model's snippet gets Node. */
export async function shownForConsent({ code, file, args = [] }: Source, shape: Shape): Promise<string> {
  if (!file) return code;
  const imported = await importedFiles(shape, dirname(file));
  // Quotes keep a line break in a name or an argument from ending its comment.
  const quoted = (text: string): string => JSON.stringify(text);
  return [
    `// The saved snippet ${quoted(file)}`,
    ...(imported.length > 0 ? [`// It imports ${imported.map(quoted).join(", ")}`] : []),
    ...args.map((word, index) => `// The model's argument ${index + 1}: ${quoted(word)}`),
    code,
  ].join("\n");
}
