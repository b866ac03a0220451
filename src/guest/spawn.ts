import { follow, onAbort } from "../base/abort.ts";
import { messageOf } from "../base/errors.ts";
import type { OverBudget, SpawnCall, SpawnReply } from "../engine/protocol.ts";
import type { SpawnOptions, SpawnResult } from "../snippet-api/types.ts";
import { addUsage } from "../snippet-api/usage.ts";
import { begin, tell } from "./host-calls.ts";
import { isSignal, jsonSchemaOf, plainFields, type Validator, validatorOf } from "./plain-options.ts";
import { currentScope, lineage, type Scope, stageOf } from "./scope.ts";

/** For each spawn with a zod schema: the schema, and what it made of the last answer. */
const checks = new Map<number, { validator: Validator; value?: unknown }>();

export function spawn(options: SpawnOptions): Promise<SpawnResult> {
  if ((options?.outputSchema ?? undefined) === undefined && options?.text !== true) {
    throw new TypeError(
      "spawn({ prompt, … }) needs an output contract: pass outputSchema (JSON Schema or zod) for data, or text: true for prose.",
    );
  }
  return prepareChild(options, currentScope())().then((reply) => (reply as SpawnReply).result);
}

/** Reads the options now, since the snippet may change them while the child waits. The returned call never rejects. */
export function prepareChild(
  options: SpawnOptions,
  scope: Scope,
): (more?: Partial<SpawnCall>) => Promise<SpawnReply | OverBudget> {
  const { signal, outputSchema, from, ...rest } = options;
  const validator = validatorOf(outputSchema);
  const request: SpawnCall = { options: {}, checked: validator !== undefined };
  try {
    if (signal && !isSignal(signal)) throw new TypeError("signal must be an AbortSignal");
    request.options = JSON.parse(
      JSON.stringify(
        plainFields({
          ...rest,
          from: (from as { runId?: string } | undefined)?.runId ?? from,
          outputSchema: jsonSchemaOf(outputSchema),
        }),
      ),
    );
  } catch (error) {
    request.invalid = messageOf(error);
  }
  const scopes = lineage(scope);
  const signals = [signal, ...scopes.map((each) => each.signal)].filter(isSignal);
  request.stage = stageOf(scope);
  request.judges = scopes.find((each) => each.judges)?.judges;

  return async (more) => {
    const linked = signals.length > 0 ? follow(...signals) : undefined;
    const cancelled = linked?.controller.signal.aborted;
    const call = begin<SpawnReply | OverBudget>("spawn", { ...request, ...more, cancelled });
    onAbort(linked?.controller.signal, () => tell({ type: "cancel", id: call.id }));
    if (validator) checks.set(call.id, { validator });
    const reply = await call.reply;
    linked?.release();
    const checked = checks.get(call.id);
    checks.delete(call.id);
    if ("overBudget" in reply) return reply;
    if (checked && reply.result.ok) reply.result.data = checked.value;
    for (const { usage } of scopes) if (usage) addUsage(usage, reply.result.usage);
    return reply;
  };
}

/** Runs the refinements and transforms that JSON Schema cannot carry. */
export async function checkAnswer(id: number, value: unknown): Promise<void> {
  const check = checks.get(id);
  if (!check) return;
  let problems: string[];
  try {
    const parsed = await check.validator.validate(value);
    check.value = parsed.value;
    problems = (parsed.issues ?? []).map(({ path = [], message }) => {
      const keys = path.map((part) => String(typeof part === "object" ? part.key : part));
      return `${keys.join(".") || "the answer"}: ${message}`;
    });
  } catch (error) {
    problems = [`the answer: ${messageOf(error)}`];
  }
  tell({ type: "checked", id, problems });
}
