import { type ParseResult, type ParserOptions, parse } from "@babel/parser";
import type { File, Node } from "@babel/types";

export class SourceError extends Error {
  readonly line: number | undefined;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
  }
}

const LENIENT: ParserOptions = {
  allowAwaitOutsideFunction: true,
  allowReturnOutsideFunction: true,
  allowUndeclaredExports: true,
  attachComment: false,
  createImportExpressions: true,
  strictMode: false,
};

const SCRIPT: ParserOptions = { sourceType: "script" };
const TYPESCRIPT: ParserOptions = { sourceType: "module", plugins: ["typescript"] };

/** TypeScript goes first, since `spawn<Finding>(…)` is valid JavaScript too. Sloppy scripts get the second try. */
export function parseSnippet(source: string): ParseResult<File> {
  const failures: unknown[] = [];
  for (const dialect of [TYPESCRIPT, SCRIPT]) {
    try {
      return parse(source, { ...LENIENT, ...dialect });
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures[0] instanceof RangeError) throw new SourceError("SyntaxError: the snippet is nested too deeply.");
  const { message, loc } = failures[0] as Error & { loc?: { line: number } };
  throw new SourceError(`SyntaxError: ${message.replace(/ \(\d+:\d+\)$/, "")}`, loc?.line);
}

/** Parses compiled code. Whatever is wrong with it is left for the engine to report. */
export function parseScript(script: string): Node {
  return parse(script, { ...SCRIPT, attachComment: false, errorRecovery: true }).program;
}

export function childrenOf(parent: Node): { key: string; node: Node }[] {
  const children: { key: string; node: Node }[] = [];
  for (const key of Object.keys(parent)) {
    const value = parent[key as keyof Node] as Node | Node[] | null;
    if (typeof value !== "object" || key === "loc" || key === "extra") continue;
    for (const node of Array.isArray(value) ? value : [value])
      if (typeof node?.type === "string") children.push({ key, node });
  }
  return children;
}

export function rangeOf(node: Node): [number, number] {
  return [node.start ?? 0, node.end ?? 0];
}
