// What providers refuse in a tool's schema, all in one. It walks the JSON, so it shares no code with the product.

function problemIn(node, root) {
  if (typeof node !== "object" || node === null) return "a schema is not an object";
  if (Array.isArray(node.items) || "additionalItems" in node) return "a tuple is not in the form of 2020-12";
  if ([node.type].flat().includes("array") && !node.items) return "an array has no items";
  if (typeof node.exclusiveMinimum === "boolean" || "nullable" in node) return "a keyword is of another dialect";
  if (node.$ref && !root.$defs?.[node.$ref.replace("#/$defs/", "")]) return "a reference points nowhere";
  const named = [node.properties, node.$defs].flatMap((members) => Object.values(members ?? {}));
  const inner = [
    node.items,
    node.prefixItems,
    node.anyOf,
    node.allOf,
    node.oneOf,
    node.additionalProperties || undefined,
  ];
  return [...named, ...inner.flat().filter((each) => each !== undefined && each !== true)]
    .map((each) => problemIn(each, root))
    .find(Boolean);
}

/** Undefined if every provider takes this schema. */
export function schemaProblem(root) {
  if (root.type !== "object" || !root.properties) return "the top is not an object with properties";
  if (["anyOf", "oneOf", "allOf", "enum", "not"].some((keyword) => keyword in root)) return "the top has alternatives";
  if (Object.keys(root.properties).some((name) => !/^[\w.-]{1,64}$/.test(name)))
    return "a property's name is not allowed";
  return problemIn(root, root);
}
