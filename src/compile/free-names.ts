import type { Node } from "@babel/types";
import { childrenOf } from "./parse.ts";

/** What a snippet uses. */
export interface Survey {
  /** Names that it reads and does not declare, each with its first line. A name that it tests with `typeof` is left out. */
  free: Map<string, number>;
  /** `import(…)` and `import.meta`. */
  dynamic: Node[];
  /** It has syntax that only a TypeScript compiler takes. */
  typescript: boolean;
}

interface Scope {
  parent?: Scope;
  names: Set<string>;
  isFunction: boolean;
}

const FUNCTIONS = /^(Function(Declaration|Expression)|ArrowFunctionExpression|(Object|Class|ClassPrivate)Method)$/;
const BLOCKS = /^(BlockStatement|For(In|Of)?Statement|CatchClause|SwitchStatement|ClassExpression|StaticBlock)$/;
/** The TypeScript nodes that hold values. All others are only types. */
const TS_VALUES =
  /^TS((As|Satisfies|NonNull|Instantiation)Expression|TypeAssertion|ParameterProperty|Enum\w+|Module\w+)$/;
const TS_FLAGS = ["declare", "abstract", "accessibility", "readonly", "override", "definite"];

function declaredBy(pattern: Node | null | undefined): string[] {
  if (pattern && "local" in pattern) return [pattern.local.name];
  switch (pattern?.type) {
    case "VariableDeclarator":
      return declaredBy(pattern.id);
    case "Identifier":
      return [pattern.name];
    case "ObjectPattern":
      return pattern.properties.flatMap((each) => declaredBy(each.type === "ObjectProperty" ? each.value : each));
    case "ArrayPattern":
      return pattern.elements.flatMap(declaredBy);
    case "AssignmentPattern":
      return declaredBy(pattern.left);
    case "RestElement":
      return declaredBy(pattern.argument);
    case "TSParameterProperty":
      return declaredBy(pattern.parameter);
    default:
      return [];
  }
}

function isTypeScript(node: Node): boolean {
  if (node.type.startsWith("TS") || TS_FLAGS.some((flag) => Reflect.get(node, flag))) return true;
  if (Reflect.get(node, "importKind") === "type" || Reflect.get(node, "exportKind") === "type") return true;
  return Reflect.get(node, "optional") === true && !node.type.startsWith("Optional");
}

/** Adds what `node` declares, and returns the scope of its children. */
function declare(node: Node, scope: Scope): Scope {
  const add = (target: Scope, patterns: (Node | null | undefined)[]): void => {
    for (const name of patterns.flatMap(declaredBy)) target.names.add(name);
  };
  const isFunction = FUNCTIONS.test(node.type);
  const inner = isFunction || BLOCKS.test(node.type) ? { parent: scope, names: new Set<string>(), isFunction } : scope;
  if (node.type === "VariableDeclaration") {
    let target = scope;
    while (node.kind === "var" && !target.isFunction && target.parent) target = target.parent;
    add(target, node.declarations);
  } else if (node.type === "CatchClause") add(inner, [node.param]);
  else if (node.type === "ImportDeclaration") add(scope, node.specifiers);
  else if ("id" in node && node.type !== "VariableDeclarator") {
    add(node.type.endsWith("Declaration") ? scope : inner, [node.id]);
  }
  if (isFunction && "params" in node) add(inner, node.params);
  return inner;
}

/** False if a name under this key of `parent` is no variable, like the `b` in `a.b`. */
export function isRead(parent: Node, key: string): boolean {
  if (key === "property" || key === "key") return Reflect.get(parent, "computed") === true;
  return !["label", "id", "imported", "exported", "meta"].includes(key);
}

export function survey(program: Node): Survey {
  const reads: { name: string; line: number; scope: Scope }[] = [];
  const probed = new Set<string>();
  const dynamic: Node[] = [];
  let typescript = false;

  // Recursion would overflow the stack, because a long chain of `+` nests as deep as it is long.
  const pending: [Node, Scope][] = [[program, { names: new Set(), isFunction: true }]];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [node, outer] = next;
    typescript ||= isTypeScript(node);
    if ((node.type.startsWith("TS") && !TS_VALUES.test(node.type)) || Reflect.get(node, "declare")) continue;
    if (node.type === "ImportExpression" || (node.type === "MetaProperty" && node.meta.name === "import"))
      dynamic.push(node);
    if (node.type === "UnaryExpression" && node.operator === "typeof" && node.argument.type === "Identifier") {
      probed.add(node.argument.name);
    }
    const scope = declare(node, outer);
    for (const { key, node: child } of childrenOf(node)) {
      if (child.type === "Identifier" && isRead(node, key))
        reads.push({ name: child.name, line: child.loc?.start.line ?? 1, scope });
      pending.push([child, scope]);
    }
  }

  const free = new Map<string, number>();
  for (const { name, line, scope } of reads) {
    let owner: Scope | undefined = scope;
    while (owner && !owner.names.has(name)) owner = owner.parent;
    if (!owner && !probed.has(name)) free.set(name, Math.min(line, free.get(name) ?? line));
  }
  return { free, dynamic, typescript };
}
