import { messageOf } from "../../base/errors.ts";
import { pick } from "../../base/objects.ts";
import type { Revision, SpawnReply } from "../../engine/protocol.ts";
import type {
  SpawnOptions,
  SpawnSuccess,
  Stage,
  StageFailure,
  StageOutcome,
  StageSuccess,
} from "../../snippet-api/types.ts";
import { noUsage } from "../../snippet-api/usage.ts";
import { show } from "../json-form.ts";
import type { Scope } from "../scope.ts";
import { prepareChild } from "../spawn.ts";
import { callBack, cancelled, type Flow, failure, notify, step } from "./state.ts";

/** What an outcome takes over from its last child's result. */
const OF_ANSWER = ["data", "runId", "denied", "dropped", "outOfTurns", "replayed", "cached"] as const;
const OF_WORKTREE = ["patchPath", "changedFiles", "keptPath"] as const;

export interface Item {
  value: unknown;
  index: number;
}

/** What the items of a `sharesTree` stage share. */
export interface Edits {
  /** Brings `ctx.treeDiffs` and `ctx.changes` up to date. `point` names this moment of the stage across resumed runs. */
  readDiff(point: string): Promise<void>;
  /** When its latest child ended. */
  lastAt: number;
}

/** Neither field is set when the gate passes. */
interface Ruling {
  feedback?: string;
  error?: string;
}

/** One child's work for a stage, with its retries and revisions. Never rejects. */
export async function runItem(
  flow: Flow,
  stage: Stage,
  scope: Scope,
  item: Item | undefined,
  edits?: Edits,
): Promise<StageOutcome> {
  const {
    id,
    prompt,
    needs,
    foreach,
    gate,
    maxGateAttempts,
    retries,
    maxFailures,
    sharesTree,
    files,
    from,
    ...options
  } = stage;
  const started = Date.now();
  const usage = noUsage();
  scope.usage = usage;
  let attempts = 0;
  let last: SpawnReply | undefined;

  const finish = (verdict: { ok: true } | StageFailure): StageOutcome => {
    const facts = { usage: { ...usage }, durationMs: Date.now() - started, attempts };
    if (!last) return { ...verdict, ...facts } as StageOutcome;
    const result = last.result as SpawnSuccess;
    return { ...verdict, output: result.text, ...pick(result, [...OF_ANSWER, ...OF_WORKTREE]), ...facts };
  };

  const refusal = (): StageFailure | undefined => {
    if (flow.signal?.aborted) return cancelled();
    return flow.limit ? failure("aborted", flow.limit) : undefined;
  };

  /** Resolves to why no answer came, or leaves the answer in `last`. */
  const answer = async (
    ask: Pick<SpawnOptions, "prompt" | "from" | "files">,
    revision?: Revision,
  ): Promise<StageFailure | undefined> => {
    // `sharesTree` is the stage's own option, so it wins over an agent file that asks for a worktree.
    const inTree = sharesTree && options.agentType ? { worktree: false } : {};
    const send = prepareChild({ ...options, ...ask, ...inTree, text: true }, scope);
    const more = { own: true, base: flow.ctx.cwd, revision };
    for (let left = retries ?? 0; ; left--) {
      const reply = refusal() ?? (await send({ ...more, opensItem: attempts === 0 }));
      if ("overBudget" in reply) return failure("budget_exceeded", reply.overBudget);
      if (!("result" in reply)) return reply;
      attempts++;
      const { result } = reply;
      last = reply;
      if (edits) edits.lastAt = Math.max(edits.lastAt, reply.at);
      if (result.ok) return undefined;
      if (reply.limited) flow.limit = result.error;
      const worthRetry = !reply.final && (result.kind === "crashed" || result.kind === "empty");
      if (left <= 0 || !worthRetry) return failure(result.kind, result.error);
    }
  };

  try {
    const refused = refusal();
    if (refused) return finish(refused);
    let ask: Pick<SpawnOptions, "prompt" | "from" | "files"> = {
      prompt: await render(flow, stage, scope, item),
      from: sourceOf(flow, from, item),
      files:
        typeof files === "function"
          ? await callBack(flow, scope, () => files(item?.value, item?.index ?? 0, flow.ctx))
          : files,
    };
    let revision: Revision | undefined;
    for (let round = 1; ; round++) {
      const failed = await answer(ask, revision);
      if (failed || !gate) return finish(failed ?? { ok: true });
      const { origin, revisedWith, wrote, result } = last as SpawnReply;
      const outcome = finish({ ok: true }) as StageSuccess;
      const isFinal = round >= (maxGateAttempts ?? 2);
      // The tree holds a replayed draft's revision by now, so the gate judges that one.
      let ruling: Ruling = { feedback: revisedWith };
      if (revisedWith === undefined || isFinal) {
        await edits?.readDiff(origin);
        scope.judges = sharesTree || wrote ? origin : undefined;
        ruling = await judge(flow, stage, scope, () => gate(outcome, flow.ctx));
        scope.judges = undefined;
      }
      const { feedback, error } = ruling;
      if (error) return finish(flow.signal?.aborted ? cancelled() : failure("gate_failed", error));
      if (feedback === undefined) return finish({ ok: true });
      if (isFinal) {
        return finish(failure("gate_failed", `The gate still objected after attempt ${round}: ${feedback}`));
      }
      revision = { of: origin, feedback };
      ask = { from: result.runId, prompt: `Your answer was not accepted. Revise it:\n${feedback}` };
    }
  } catch (error) {
    return finish(flow.signal?.aborted ? cancelled() : failure("crashed", messageOf(error)));
  }
}

/** A stage goes on from another stage's child. Where both have a `foreach`, each item goes on from its counterpart. */
function sourceOf({ ctx }: Flow, from: Stage["from"], item: Item | undefined): Stage["from"] {
  if (typeof from !== "string" || !Object.hasOwn(ctx.results, from)) return from;
  const { runId, items } = ctx.results[from] as StageOutcome;
  const source = runId ?? (item && items?.filter(({ ok }) => ok)[item.index]?.runId);
  if (source) return source;
  throw new Error(`from: stage "${from}" has a child for each item, so this one needs a foreach with as many items.`);
}

async function render(flow: Flow, { prompt }: Stage, scope: Scope, item: Item | undefined): Promise<string> {
  if (typeof prompt === "string") return item ? `${prompt}\n\n${show(item.value)}` : prompt;
  const text = await callBack(flow, scope, () => prompt(flow.ctx, item?.value, item?.index ?? 0));
  if (typeof text !== "string") throw new Error(`The prompt function returned ${typeof text}, not a string.`);
  return text;
}

async function judge(flow: Flow, stage: Stage, scope: Scope, gate: () => unknown): Promise<Ruling> {
  let ruling: Ruling;
  try {
    const verdict = await callBack(flow, scope, gate);
    const revise = (verdict as { revise?: unknown } | undefined)?.revise;
    if (verdict === true) ruling = {};
    else if (revise !== undefined) ruling = { feedback: show(revise) };
    else ruling = { error: `The gate returned ${show(verdict)}; it must return true or { revise: feedback }.` };
  } catch (error) {
    ruling = { error: `The gate threw: ${messageOf(error)}` };
  }
  const passed = ruling.feedback === undefined && ruling.error === undefined;
  void step({ step: "gate", stage: { workflow: flow.id, id: stage.id }, passed, feedback: ruling.feedback });
  notify(flow, { kind: "gate_result", stage: stage.id, passed });
  return ruling;
}
