// Rewrites a schema of any draft as JSON Schema 2020-12 with the same meaning, in which each reference is `#/$defs/name`.
import { isObject, isRecord } from "../../base/objects.ts";
import { mapSubschemas, type Schema } from "./subschemas.ts";

const ROOT = "schema://output/";
const REFERENCES = ["$ref", "$dynamicRef", "$recursiveRef"];
/** These name a schema or a dialect, and have no use once the references are resolved. */
const NAMES = [
  "$schema",
  "$id",
  "id",
  "$anchor",
  "$dynamicAnchor",
  "$recursiveAnchor",
  "$defs",
  "definitions",
  "$async",
];

function address(reference: string, base: string): string {
  return URL.canParse(reference, base) ? new URL(reference, base).href.replace(/#$/, "") : reference;
}

/** Finds what the references of one document point to. */
class Targets {
  readonly #byAddress = new Map<string, Schema>();
  readonly #bases = new Map<Schema, string>();

  constructor(root: Schema) {
    this.#byAddress.set(ROOT, root);
    this.#index(root, ROOT);
  }

  #index(schema: Schema, outer: string): void {
    const id = typeof schema.$id === "string" ? address(schema.$id, outer) : undefined;
    const base = id?.split("#")[0] ?? outer;
    if (id) this.#byAddress.set(id, schema);
    for (const anchor of [schema.$anchor, schema.$dynamicAnchor])
      if (typeof anchor === "string") this.#byAddress.set(`${base}#${anchor}`, schema);
    this.#bases.set(schema, base);
    mapSubschemas(schema, (inner) => this.#index(inner, base));
  }

  find(reference: string, from: Schema): unknown {
    const full = address(reference, this.#bases.get(from) ?? ROOT);
    const [document = "", pointer = ""] = full.split("#/");
    let target: unknown = this.#byAddress.get(document);
    for (const step of full.includes("#/") ? pointer.split("/") : []) {
      const key = decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~");
      target = isObject(target) && Object.hasOwn(target, key) ? target[key] : undefined;
    }
    if (isRecord(target) || typeof target === "boolean") return target;
    throw new Error(`the reference "${reference}" points to no schema inside it`);
  }
}

/** Replaces the forms of older drafts and of OpenAPI. TypeBox writes the old tuples. */
function modernize({ additionalItems, nullable, ...schema }: Schema): Schema {
  if (Array.isArray(schema.items)) {
    schema.prefixItems = schema.items;
    schema.items = additionalItems ?? true;
  }
  if (nullable === true && schema.type !== undefined) schema.type = [...new Set([schema.type, "null"].flat())];
  for (const [flag, bound] of Object.entries({ exclusiveMinimum: "minimum", exclusiveMaximum: "maximum" })) {
    if (schema[flag] === true && bound in schema) schema[flag] = schema[bound];
    else if (schema[flag] === false) delete schema[flag];
  }
  return schema;
}

/** Throws for a reference that points nowhere. */
export function standardize(root: Schema): Schema {
  const targets = new Targets(root);
  const names = new Map<unknown, string>();
  const rewrite = (schema: Schema): Schema => {
    const kept = Object.entries(schema).filter(([key]) => !NAMES.includes(key) && !REFERENCES.includes(key));
    const result = modernize(mapSubschemas(Object.fromEntries(kept), rewrite));
    const reference = REFERENCES.map((keyword) => schema[keyword]).find((value) => value !== undefined);
    if (reference === undefined) return result;
    const target = targets.find(String(reference), schema);
    // The number keeps names apart, and the word tells the model what the schema is for.
    if (!names.has(target)) names.set(target, `${/\w{1,40}$/.exec(String(reference))?.[0] ?? "root"}_${names.size}`);
    return { ...result, $ref: `#/$defs/${names.get(target)}` };
  };
  const result = rewrite(root);
  const $defs: Schema = {};
  // Rewriting a target can add further ones, which this loop reaches too.
  for (const [target, name] of names) $defs[name] = isRecord(target) ? rewrite(target) : target;
  return names.size > 0 ? { ...result, $defs } : result;
}
