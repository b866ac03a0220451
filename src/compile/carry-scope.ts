import type { Node } from "@babel/types";
import MagicString from "magic-string";
import { SCOPE_HELPER, type ScopeHelper } from "../engine/scope-helper.ts";
import { childrenOf, parseScript, rangeOf } from "./parse.ts";

type Helper = keyof ScopeHelper;
type Kind = "plain" | "async" | "async generator";

const ENDS_IN_SEMICOLON = /^((Expression|Return|Throw)Statement|VariableDeclaration|Class(Private)?Property)$/;

function kindOf(node: Node, outer: Kind): Kind {
  if (!("params" in node && "async" in node)) return outer;
  if (!node.async) return "plain";
  return node.generator ? "async generator" : "async";
}

/** The value that `node` waits for, if any, and the helper that it has to pass through. */
function awaitedBy(node: Node, kind: Kind): [Helper, Node | null | undefined] | undefined {
  if (node.type === "AwaitExpression") return ["wait", node.argument];
  if (node.type === "ForOfStatement" && node.await) return ["iterate", node.right];
  if (kind === "plain") return undefined;
  if (node.type === "YieldExpression") return [node.delegate ? "iterate" : "wait", node.argument];
  if (node.type === "ReturnStatement" && node.argument) return [kind === "async" ? "adopt" : "wait", node.argument];
  if (node.type === "ArrowFunctionExpression" && node.body.type !== "BlockStatement") return ["adopt", node.body];
  return undefined;
}

/**
 * Passes every value that a script waits for through the sandbox's scope helper, so that `await x` becomes
 * `await helper.wait(x)`. QuickJS has no hook that could do this at run time. No line moves.
 */
export function carryScope(script: string): MagicString {
  const code = new MagicString(script);
  const pending: [string, Node, Kind][] = [["", parseScript(script), "plain"]];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [key, node, outer] = next;
    const kind = kindOf(node, outer);
    const end = rangeOf(node)[1];
    const [helper, value] = awaitedBy(node, kind) ?? [];
    if (value) code.appendLeft(rangeOf(value)[0], ` ${SCOPE_HELPER}.${helper}((`).appendLeft(rangeOf(value)[1], "))");
    else if (helper) code.prependLeft(end, ` ${SCOPE_HELPER}.${helper}()`);
    // Without its semicolon, a statement that now ends in ")" could run on into the next line.
    const inLoopHead = key === "init" || key === "left";
    if (ENDS_IN_SEMICOLON.test(node.type) && !inLoopHead && script[end - 1] !== ";") code.appendRight(end, ";");
    for (const child of childrenOf(node)) pending.push([child.key, child.node, kind]);
  }
  return code;
}
