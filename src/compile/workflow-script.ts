// Claude Code's workflow scripts. They are told from snippets by `export const meta`.
import type { Node, Program } from "@babel/types";
import { messageOf } from "../base/errors.ts";
import { parseSnippet, SourceError } from "./parse.ts";

export interface WorkflowMeta {
  name?: string;
  description?: string;
}

function literalText(node: Node): string | undefined {
  if (node.type === "StringLiteral") return node.value;
  if (node.type === "TemplateLiteral") return node.quasis.map(({ value }) => value.cooked).join("…");
  if (node.type !== "BinaryExpression" || node.operator !== "+") return undefined;
  return (literalText(node.left) ?? "…") + (literalText(node.right) ?? "…");
}

/** Undefined unless the program is a workflow script. Nothing of it runs. */
export function metaOf({ body }: Program): WorkflowMeta | undefined {
  const declarator = body
    .flatMap((statement) =>
      statement.type === "ExportNamedDeclaration" && statement.declaration?.type === "VariableDeclaration"
        ? statement.declaration.declarations
        : [],
    )
    .find(({ id }) => id.type === "Identifier" && id.name === "meta");
  if (!declarator) return undefined;
  const properties = declarator.init?.type === "ObjectExpression" ? declarator.init.properties : [];
  const field = (name: string): string | undefined =>
    properties.flatMap((property) => {
      if (property.type !== "ObjectProperty") return [];
      const key = property.key.type === "Identifier" ? property.key.name : literalText(property.key);
      return key === name ? [literalText(property.value)] : [];
    })[0];
  return { name: field("name"), description: field("description") };
}

/** As `metaOf`, for a file's text. A script that does not parse still counts, so that running it shows its error. */
export function readMeta(source: string): WorkflowMeta | undefined {
  if (!/(^|;|\*\/)[ \t]*export\s+(const|let|var)\s+meta\b/m.test(source)) return undefined;
  try {
    return metaOf(parseSnippet(source).program);
  } catch (error) {
    if (error instanceof SourceError) return { description: `${error.message} (line ${error.line ?? 1})` };
    throw error;
  }
}

/** A script's `args`: the value if the text is JSON, and otherwise the text. Throws if it is JSON with a mistake. */
export function workflowArgs(words: string[]): unknown {
  const text = words.join(" ").trim();
  if (text === "") return undefined;
  try {
    const value: unknown = JSON.parse(text);
    // As numbers, a version such as 1.10 or a commit such as 123e456 would come out changed.
    return typeof value === "number" && String(value) !== text ? text : value;
  } catch (error) {
    // A script that expects an object would take text for no arguments, and spend money on its defaults.
    if (!/^(\{|\[\s*["'“‘{[])/.test(text)) return text;
    throw new Error(
      `The argument begins like JSON but is not valid (${messageOf(error)}). Mend it, or pass text as a JSON string.`,
    );
  }
}
