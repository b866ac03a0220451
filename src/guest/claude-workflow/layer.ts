// What a workflow script of Claude Code finds around it, built on `spawn`.
import { messageOf } from "../../base/errors.ts";
import type { WORKFLOW_NAMES } from "../../engine/protocol.ts";
import { call } from "../host-calls.ts";
import { log } from "../output.ts";
import type { Main } from "../program.ts";
import { type AgentOptions, Agents } from "./agent.ts";
import { parallel, pipeline } from "./combine.ts";

type Layer = Record<(typeof WORKFLOW_NAMES)[number], unknown>;

/** Runs compiled code. A workflow script's value is a function that takes its layer. */
type Evaluate = (script: string) => unknown;

function load(script: string, layer: Layer, evaluate: Evaluate): Main {
  return (evaluate(script) as (layer: Layer) => Main)(layer);
}

/** `within` is the name of a script that another one runs. */
function createLayer(args: unknown, agents: Agents, evaluate: Evaluate, within?: string): Layer {
  let current: string | undefined;
  const titleOf = (phase: unknown): string | undefined => [within, phase].filter(Boolean).join(": ") || undefined;
  return {
    args,
    parallel,
    pipeline,
    agent: (prompt: string, options?: AgentOptions) =>
      agents.run(prompt, { ...options, phase: titleOf(options?.phase ?? current) }),
    phase(title: string) {
      current = title;
      log(`Phase: ${titleOf(title) ?? "none"}`);
    },
    // Scripts go on until they have spent `total`. The user's limits are only a ceiling, so a script is not told of them.
    budget: { total: null, spent: () => agents.outputTokens, remaining: () => Number.POSITIVE_INFINITY },
    async workflow(reference: string | { name?: string; scriptPath?: string }, innerArgs: unknown) {
      if (within !== undefined) throw new Error("workflow() goes only one level deep.");
      const name = String(typeof reference === "object" ? (reference?.scriptPath ?? reference?.name) : reference);
      // It is made here so that its stack has this script's line, and none of the other's.
      const failure = new Error();
      const script = await call<string>("discover", { method: "workflow", args: [name] });
      try {
        return await load(script, createLayer(innerArgs, agents, evaluate, name), evaluate)({});
      } catch (error) {
        failure.message = `The workflow "${name}" failed: ${messageOf(error)}`;
        throw failure;
      }
    },
  };
}

export function loadWorkflowScript(script: string, args: unknown, evaluate: Evaluate): Main {
  return load(script, createLayer(args, new Agents(), evaluate), evaluate);
}
