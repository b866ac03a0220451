import { messageOf } from "../../base/errors.ts";
import type { SpawnReply } from "../../engine/protocol.ts";
import type { SpawnOptions, SpawnResult, ThinkingLevel } from "../../snippet-api/types.ts";
import { call } from "../host-calls.ts";
import { print } from "../output.ts";
import { currentScope } from "../scope.ts";
import { prepareChild } from "../spawn.ts";

export interface AgentOptions {
  label?: string;
  phase?: string;
  schema?: object;
  model?: string;
  effort?: ThinkingLevel;
  isolation?: string;
  agentType?: string;
  /** A shell command that has to succeed after the child. */
  gate?: string;
  /** The label of an earlier child to go on from. */
  resume?: string;
}

const GATE_OUTPUT_CHARS = 4000;

/** Resolves to the end of the command's output if it fails. */
async function whyGateFails(command: string, { patchPath }: SpawnResult): Promise<string | undefined> {
  // An agent file can ask for a worktree too, and then the command would judge a tree without the child's changes.
  if (patchPath) return `\`${command}\` was not run: the child's changes are in a patch, not in the project.`;
  const outcome = await call<{ exit_code?: number; output?: string }>("tool", {
    name: "bash",
    args: { command },
  }).catch((error) => ({ exit_code: 1, output: messageOf(error) }));
  return outcome.exit_code ? `\`${command}\` failed:\n${outcome.output?.slice(-GATE_OUTPUT_CHARS) ?? ""}` : undefined;
}

/** The children of a script, and of the scripts that it runs. */
export class Agents {
  outputTokens = 0;
  /** The latest child under each label, and what its gate had against it. */
  readonly #labelled = new Map<string, { runId: string; objection?: string }>();

  /** Resolves to the text, the validated object, or null if the child failed. Rejects once a budget is spent. */
  async run(prompt: string, given: AgentOptions): Promise<unknown> {
    const { label, phase, schema, model, effort, isolation, agentType, gate, resume, ...others } = given;
    if (isolation && isolation !== "worktree") throw new TypeError('agent(): isolation can only be "worktree".');
    if (isolation && gate) throw new TypeError("agent(): a gate cannot run in a child's worktree. Leave one out.");
    const earlier = resume ? this.#labelled.get(resume) : undefined;
    if (resume && !earlier) throw new Error(`agent(): no child with the label "${resume}" has ended yet.`);

    // Other keys go on to `spawn`, which takes its own options and names any that it does not know.
    const options: SpawnOptions = {
      ...others,
      prompt: earlier?.objection ? `${earlier.objection}\n\n${prompt}` : prompt,
      agent: label === undefined || label === null ? resume : String(label),
      agentType: agentType || (earlier ? undefined : "general-purpose"),
      model: model || undefined,
      thinkingLevel: effort || undefined,
      outputSchema: schema,
      text: true,
      worktree: isolation ? true : undefined,
      from: earlier?.runId,
    };
    const { result, limited } = (await prepareChild(
      options,
      currentScope(),
    )({ script: { phase, ownPrompt: prompt } })) as SpawnReply;
    this.outputTokens += result.usage.outputTokens;
    if (!result.ok && limited) throw new Error(result.error);
    const objection = result.ok && gate ? await whyGateFails(gate, result) : undefined;
    if (objection)
      print({ type: "console", text: `agent(): ${options.agent ?? "a child"} became null, as its gate ${objection}` });
    if (options.agent) this.#labelled.set(options.agent, { runId: result.runId, objection });
    if (!result.ok || objection) return null;
    return schema ? result.data : result.text;
  }
}
