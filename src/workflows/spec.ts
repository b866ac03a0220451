import * as z from "zod";
import { isObject } from "../base/objects.ts";
import { nearest } from "../base/text.ts";
import { validate } from "../base/validate.ts";
import { childOptions } from "../config/check-child-options.ts";
import { LIMITS } from "../config/limits.ts";
import { FUNCTION_MARK } from "../engine/protocol.ts";
import { CHILD_ID } from "../store/paths.ts";

const [MARK = ""] = Object.keys(FUNCTION_MARK);
const aFunction = z.custom((value) => isObject(value) && MARK in value, "expected a function");

const stageShape = z.strictObject({
  id: z.string(),
  prompt: z.union([z.string().regex(/\S/, "must not be empty"), aFunction], "expected text or a function"),
  needs: z.array(z.string()).optional(),
  foreach: z
    .union(
      [z.array(z.unknown()), z.strictObject({ from: z.string(), pick: aFunction.optional() })],
      "expected an array or { from, pick? }",
    )
    .optional(),
  gate: aFunction.optional(),
  maxGateAttempts: z.int().min(1).optional(),
  retries: z.int().min(0).optional(),
  sharesTree: z.boolean().optional(),
  maxFailures: z.number().min(0).optional(),
  ...childOptions.shape,
  files: z.union([childOptions.shape.files.unwrap(), aFunction], "expected an array of paths or a function").optional(),
});

const specShape = z.strictObject({
  name: z.string(),
  stages: z.array(stageShape),
  concurrency: z.int().min(1).optional(),
  tokenBudget: z.number().min(0).optional(),
});

const optionsShape = z
  .strictObject({
    cwd: z.string(),
    resumeFrom: z.string(),
    signal: z.never("expected an AbortSignal"),
    onProgress: aFunction,
  })
  .partial();

const BAD = "Bad workflow spec";

export interface Graph {
  name: string;
  concurrency?: number;
  tokenBudget?: number;
  stages: { id: string; needs: string[] }[];
}

export function checkOptions(options: unknown): z.infer<typeof optionsShape> {
  return validate(optionsShape, options, "Bad workflow options");
}

/** Throws an error that names the place. */
export function checkSpec(given: unknown): Graph {
  const count = (given as { stages?: unknown[] } | undefined)?.stages?.length ?? 0;
  if (count > LIMITS.stages)
    throw new Error(`${BAD}: it has ${count} stages; the limit is ${LIMITS.stages}. Use foreach.`);
  const spec = validate(specShape, given, BAD);
  const ids = new Set(spec.stages.map(({ id }) => id));
  const seen = new Set<string>();
  const stages = spec.stages.map(({ id, needs, foreach, from, maxFailures, sharesTree, worktree }, index) => {
    const fail = (problem: string): Error => new Error(`${BAD}: stages[${index}] ("${id}") ${problem}.`);
    if (seen.has(id)) throw fail("has a duplicate id");
    seen.add(id);
    if (sharesTree && worktree) throw fail("cannot have both sharesTree and worktree");
    if (maxFailures !== undefined && !foreach) throw fail("has maxFailures, which needs foreach");
    const isOutside = from === undefined || (!ids.has(from) && (from === "parent" || CHILD_ID.test(from)));
    const previous = spec.stages[index - 1];
    const wanted = new Set(needs ?? (previous ? [previous.id] : []));
    if (foreach && "from" in foreach) wanted.add(foreach.from);
    if (!isOutside) wanted.add(from);
    const all = [...wanted];
    const unknown = all.find((need) => !ids.has(need));
    if (unknown === undefined) return { id, needs: all };
    const meant = nearest(unknown, [...ids]);
    throw fail(`needs the unknown stage "${unknown}"${meant === undefined ? "" : `; did you mean "${meant}"`}`);
  });
  const cycle = findCycle(stages);
  if (cycle)
    throw new Error(
      `${BAD}: a cycle of needs: ${cycle.map((id) => `"${id}"`).join(" → ")}. A stage without needs follows the one before it.`,
    );
  return { name: spec.name, concurrency: spec.concurrency, tokenBudget: spec.tokenBudget, stages };
}

function findCycle(stages: Graph["stages"]): string[] | undefined {
  const unmet = new Map(stages.map(({ id, needs }) => [id, new Set(needs)]));
  const dependents = new Map(stages.map(({ id }): [string, string[]] => [id, []]));
  for (const { id, needs } of stages) for (const need of needs) dependents.get(need)?.push(id);
  const ready = stages.filter(({ needs }) => needs.length === 0).map(({ id }) => id);
  for (const id of ready) {
    unmet.delete(id);
    for (const dependent of dependents.get(id) ?? []) {
      const left = unmet.get(dependent);
      if (left?.delete(id) && left.size === 0) ready.push(dependent);
    }
  }
  // Each stage that is left needs another that is left, so following their needs leads into a cycle.
  const path = new Set<string>();
  let [id] = unmet.keys();
  for (; id !== undefined && !path.has(id); [id] = unmet.get(id) ?? []) path.add(id);
  return id === undefined ? undefined : [...[...path].slice([...path].indexOf(id)), id];
}
