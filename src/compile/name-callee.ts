// QuickJS says only "not a function". Its position is that of the last name that it read before the call, which may
// be inside an argument. So in `list.push(out.trim())` either call can be the one that failed, and both are named.
import type { Node } from "@babel/types";
import { isRead } from "./free-names.ts";
import { SANDBOX_GLOBALS } from "./needs-node.ts";
import { childrenOf, parseScript, rangeOf } from "./parse.ts";

/** The callee as V8 prints it. */
function print(node: Node, depth = 0): string {
  if (node.type === "Identifier") return node.name;
  if (node.type === "ThisExpression") return "this";
  if (node.type === "StringLiteral" || node.type === "NumericLiteral") return JSON.stringify(node.value);
  if (depth > 10) return "…";
  if (node.type.endsWith("CallExpression") && "callee" in node) return `${print(node.callee, depth + 1)}(...)`;
  if (node.type !== "MemberExpression" && node.type !== "OptionalMemberExpression") return "(intermediate value)";
  const { object, property, computed, optional } = node;
  const owner = print(object, depth + 1) + (optional ? "?." : "");
  if (computed && property.type !== "StringLiteral") return `${owner}[${print(property, depth + 1)}]`;
  const name = property.type === "StringLiteral" ? property.value : print(property);
  return `${owner}${optional ? "" : "."}${name}`;
}

/** True for `String` or `JSON.stringify`, which cannot be what failed. */
function isBuiltIn(callee: string): boolean {
  const [root = "", ...path] = callee.split(".");
  if (!SANDBOX_GLOBALS.has(root)) return false;
  return typeof path.reduce((owner, key) => owner?.[key], Reflect.get(globalThis, root)) === "function";
}

/** True if QuickJS would have recorded a later position in `node`. It records variables, and methods that are called. */
function readsNameAfter(node: Node, offset: number): boolean {
  if (rangeOf(node)[1] <= offset || "params" in node || ("shorthand" in node && node.shorthand)) return false;
  if (node.type === "Identifier") return rangeOf(node)[0] > offset;
  if ("callee" in node && "property" in node.callee && readsNameAfter(node.callee.property, offset)) return true;
  return childrenOf(node).some((child) => isRead(node, child.key) && readsNameAfter(child.node, offset));
}

/** What the failed call at `offset` in `script` tried to call, or undefined if there is no such call. */
export function nameCallee(script: string, offset: number): string | undefined {
  const holdsOffset = ({ node }: { node: Node }): boolean => rangeOf(node)[0] <= offset && offset < rangeOf(node)[1];
  let callees: string[] = [];
  for (let at = childrenOf(parseScript(script)).find(holdsOffset); at; at = childrenOf(at.node).find(holdsOffset)) {
    const { node } = at;
    // Code inside a function is not part of the calls around that function.
    if ("params" in node && "body" in node && holdsOffset({ node: node.body as Node })) callees = [];
    const callee = "callee" in node ? node.callee : "tag" in node ? node.tag : undefined;
    if (callee && !readsNameAfter(node, offset)) callees.unshift(print(callee));
  }
  const suspects = callees.filter((callee) => !isBuiltIn(callee));
  return (suspects.length > 0 ? suspects : callees).join(" or ") || undefined;
}
