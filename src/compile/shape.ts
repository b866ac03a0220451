import type { Node, Program, Statement } from "@babel/types";
import MagicString from "magic-string";
import { LIMITS } from "../config/limits.ts";
import { IMPORT_HELPER } from "../engine/channel.ts";
import { WORKFLOW_NAMES } from "../engine/protocol.ts";
import { survey } from "./free-names.ts";
import { parseSnippet, rangeOf, SourceError } from "./parse.ts";
import { metaOf, type WorkflowMeta } from "./workflow-script.ts";

/** The compiled function stores its results in a parameter of this name; see `Results` in src/guest/program.ts. */
const RESULTS = "__codemode";

/** A snippet as one async function, on the lines that it was written on. */
export interface Shape {
  main: string;
  /** Import statements, which cannot stay inside the function. */
  imports: { text: string; line: number; specifier: string }[];
  typescript: boolean;
  /** It imports or requires something. */
  modular: boolean;
  free: Map<string, number>;
  /** Present if it is a workflow script. `main` is then a function that takes the script's globals and returns it. */
  meta?: WorkflowMeta;
}

/** Drops one surrounding Markdown fence. Its lines stay, empty, so that numbers match what was sent. */
export function unfence(source: string): string {
  const open = /^(\s*)(`{3,}|~{3,})[\w+-]*[ \t]*(?=\r?\n)/.exec(source);
  const trimmed = source.trimEnd();
  if (!open?.[2] || !trimmed.endsWith(open[2])) return source;
  return (open[1] ?? "") + trimmed.slice(open[0].length, -open[2].length);
}

/** `{ a: 1 }` alone means an object, as in a browser's console. */
function parseValue(source: string): { source: string; program: Program } {
  if (/^\s*\{/.test(source) && source.trimEnd().endsWith("}")) {
    const wrapped = `(${source})`;
    try {
      return { source: wrapped, program: parseSnippet(wrapped).program };
    } catch (error) {
      if (!(error instanceof SourceError)) throw error;
    }
  }
  return { source, program: parseSnippet(source).program };
}

export function shapeSnippet(written: string): Shape {
  if (written.length > LIMITS.snippetChars) {
    throw new SourceError(
      `The snippet has ${written.length} characters; the limit is ${LIMITS.snippetChars}. Read data from a file.`,
    );
  }
  const { source, program } = parseValue(written);
  const { free, dynamic, typescript } = survey(program);
  const code = new MagicString(source);
  const imports: Shape["imports"] = [];
  let ending = "";

  const replace = (start: number, end: number, text: string): void => {
    code.update(start, end, text + source.slice(start, end).replace(/[^\n]/g, ""));
  };
  const assign = (slot: string, start: number, value: Node, end: number): void => {
    const valueStart = (value.extra?.parenStart as number | undefined) ?? rangeOf(value)[0];
    if (valueStart > start) replace(start, valueStart, "");
    code.prependRight(start, `;${RESULTS}.${slot} = (`);
    code.appendLeft(source[end - 1] === ";" ? end - 1 : end, ");");
  };

  const reshape = (statement: Statement): void => {
    const [start, end] = rangeOf(statement);
    const line = statement.loc?.start.line ?? 1;
    if (statement.type === "ImportDeclaration") {
      const { importKind, specifiers } = statement;
      const onlyTypes =
        specifiers.length > 0 && specifiers.every((each) => "importKind" in each && each.importKind === "type");
      const text = source.slice(start, end).replace(/\/\/.*(?=\r?\n)|\r?\n/g, " ");
      if (importKind !== "type" && !onlyTypes) imports.push({ text, line, specifier: statement.source.value });
      replace(start, end, ";");
    } else if (statement.type === "ExportDefaultDeclaration") {
      const { declaration } = statement;
      const name = declaration.type.endsWith("Declaration") && "id" in declaration ? declaration.id?.name : undefined;
      if (name === undefined) assign("exported", start, declaration, end);
      else replace(start, rangeOf(declaration)[0], ";");
      if (name !== undefined && !declaration.type.startsWith("TS")) ending = `${RESULTS}.exported = ${name};`;
    } else if (statement.type === "ExportNamedDeclaration" && !statement.source) {
      replace(start, statement.declaration ? rangeOf(statement.declaration)[0] : end, ";");
      for (const each of statement.specifiers) {
        const isDefault = each.exported.type === "Identifier" && each.exported.name === "default";
        if (isDefault && each.type === "ExportSpecifier") ending = `${RESULTS}.exported = ${each.local.name};`;
      }
    } else if (/^(Export|TSExportAssignment|TSImportEquals)/.test(statement.type)) {
      throw new SourceError("SyntaxError: a snippet cannot re-export. Use import, then export default.", line);
    }
  };
  program.body.forEach(reshape);

  for (const node of dynamic) {
    const computed = node.type === "ImportExpression" && node.source.type !== "StringLiteral";
    if (computed)
      code.update(rangeOf(node)[0], rangeOf(node)[0] + "import".length, IMPORT_HELPER, { overwrite: false });
  }
  // A snippet that is only a string is parsed as a directive, like "use strict", and not as a statement.
  const last = program.body.findLast((each) => each.type !== "EmptyStatement") ?? program.directives.at(-1);
  if (last?.type === "ExpressionStatement" || last?.type === "Directive") {
    assign("last", rangeOf(last)[0], last, rangeOf(last)[1]);
  }
  if (program.interpreter) replace(...rangeOf(program.interpreter), "");

  const modular =
    imports.length > 0 || dynamic.length > 0 || ["require", "__dirname", "__filename"].some((name) => free.has(name));
  const main = `async function (${RESULTS}) {${code.toString()}\n;${ending}}`;
  const meta = metaOf(program);
  if (!meta) return { main, imports, typescript, modular, free };
  if (modular) {
    throw new SourceError(
      "export const meta makes this a workflow script, which runs in the sandbox and cannot load modules. To run it as a snippet, remove the export.",
      imports[0]?.line ?? dynamic[0]?.loc?.start.line ?? free.get("require"),
    );
  }
  return { main: `({ ${WORKFLOW_NAMES.join(", ")} }) => ${main}`, imports, typescript, modular, free, meta };
}
