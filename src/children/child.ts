import type { PromptCache } from "../agent/prompt-cache/prompt-cache.ts";
import type { Limits } from "../agent/retry.ts";
import type { Budget } from "../budget/budget.ts";
import type { Config } from "../config/settings.ts";
import type { SpawnCall } from "../engine/protocol.ts";
import type { Host } from "../ports.ts";
import type { History } from "../reuse/history.ts";
import type { RunState } from "../state/run-state.ts";
import type { Places } from "../store/paths.ts";
import type { ChildRecord } from "../store/records.ts";
import type { ToolCalls } from "../tools/tool-calls.ts";
import type { LiveStage } from "../workflows/workflows.ts";

/** The parts of a run that its children work with. */
export interface RunServices {
  host: Host;
  config: Config;
  places: Places;
  state: RunState;
  calls: ToolCalls;
  history: History;
  promptCache: PromptCache;
  limits: Limits & { budget: Budget };
}

/** A child from its spawn to its result. */
export interface Child {
  record: ChildRecord;
  call: SpawnCall;
  stage: LiveStage | undefined;
  controller: AbortController;
  /** When the snippet asked for it, by the clock of the run's history. */
  askedAt: number;
  /** Asks the guest what its zod schema has against a value. */
  refine?(value: unknown): Promise<string[]>;
  /** Messages from the user. It is there only while the child talks to its model. */
  inbox?: string[];
  /** The text that is streaming in. */
  streaming?: string;
  /** A person changed its task, so its answer is not the prompt's alone. */
  steered?: boolean;
}
