import { dirname } from "node:path";
import { parseCodemodeSource } from "@earendil-works/pi-codemode/source";
import { needsNode } from "../compile/needs-node.ts";
import { type Shape, shapeSnippet, unfence } from "../compile/shape.ts";
import type { Config } from "../config/settings.ts";
import type { Host } from "../ports.ts";
import type { Source } from "../store/records.ts";

export { compile } from "../compile/compile.ts";
export { explainLine, explainThrown } from "../compile/explain-error.ts";
export { SourceError } from "../compile/parse.ts";

export interface Read {
  shape: Shape;
  timeoutMs?: number;
  maxOutputTokens?: number;
}

/** Throws a SourceError for bad syntax. */
export function readSnippet({ code }: Source): Read {
  const bare = unfence(code.replace(/^\uFEFF/, ""));
  if (bare.trim() === "") throw new Error("The snippet is empty.");
  // The options line is a comment to the parser, so only its values are taken from here.
  const { options } = parseCodemodeSource(bare.trimStart());
  return { shape: shapeSnippet(bare), ...options };
}

/** Node is a shell in all but name, so the model gets it only where it would get a shell. Throws if it is refused. */
export async function engineForModel(
  shape: Shape,
  code: string,
  host: Host,
  config: Config,
  signal: AbortSignal,
): Promise<"sandbox" | "node"> {
  const need = needsNode(shape);
  if (!need) return "sandbox";
  const setting = config.readOnly ? "readOnly is set" : config.node === "never" ? 'node is "never"' : undefined;
  const refusal = setting ? `${setting} in configs/codemode.json` : await host.toolbox.whyNoShell(code, signal);
  if (!refusal) return "node";
  throw new Error(
    `Refused before it started: the snippet ${need}, which needs Node, and ${refusal}. ` +
      "Use plain JavaScript with the injected globals instead: tools.read, tools.grep, tools.find and tools.ls for files, spawn for children, z for schemas.",
  );
}

export function directoryOf({ file }: Source, cwd: string): string {
  return file ? dirname(file) : cwd;
}
