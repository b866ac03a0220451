import { findNodeAtLocation, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";

function toValue(node: Node, fail: (offset: number, problem: string) => Error): unknown {
  if (node.type === "array") return (node.children ?? []).map((child) => toValue(child, fail));
  if (node.type !== "object") return node.value;
  const fields = (node.children ?? []).map(({ children: [key, value] = [], offset }) => {
    if (findNodeAtLocation(node, [key?.value]) !== value) throw fail(offset, `"${key?.value}" is set twice`);
    return [key?.value, value && toValue(value, fail)];
  });
  return Object.fromEntries(fields);
}

/** Parses a JSON file that a person edits: comments and trailing commas are fine. Undefined if it is empty. */
export function parseUserJson(text: string, path: string): unknown {
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const fail = (offset: number, problem: string): Error =>
    new Error(`${path}, line ${text.slice(0, offset).split("\n").length}: ${problem}.`);
  if (text.includes("\0")) throw new Error(`${path} is not UTF-8 text. Save it as UTF-8.`);
  const [first] = errors;
  if (!first) return tree && toValue(tree, fail);
  const problem = printParseErrorCode(first.error)
    .replace(/\B[A-Z]/g, " $&")
    .toLowerCase();
  throw fail(
    first.offset,
    `not valid JSON (${problem} at ${JSON.stringify(text.slice(first.offset, first.offset + 20))})`,
  );
}
