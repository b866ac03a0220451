import { remember } from "../base/objects.ts";
import { oneLine } from "../base/text.ts";
import type { RunState } from "../state/run-state.ts";

const SENTENCES = {
  model: "The default model stood in for models that this session lacks or does not allow",
  tool: "Children went without tools or skills that this session does not offer them",
  setting: "These settings of agent files have no effect here",
  untrusted: "These agent files of the project are not trusted, so others of the same name were used",
  label: "agent is only a label. To use the agent file of that name, pass agentType",
};

/** Where children differ from what their files ask for. The result has one note for each kind, however many children. */
export class Gaps {
  readonly #state: RunState;
  readonly #seen = new Map<string, Set<string>>();

  constructor(state: RunState) {
    this.#state = state;
  }

  add(kind: keyof typeof SENTENCES, items: string[], agentType?: string): void {
    if (items.length === 0) return;
    const seen = remember(this.#seen, kind, () => new Set());
    seen.add(items.join(", ") + (agentType ? ` (${agentType})` : ""));
    this.#state.notes.set(`agent ${kind}`, oneLine(`${SENTENCES[kind]}: ${[...seen].join("; ")}.`, 500));
  }
}
