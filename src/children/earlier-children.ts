import { existsSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { type Conversation, ConversationWriter, readConversation } from "../store/conversations.ts";
import { CHILD_ID } from "../store/paths.ts";
import { readChild, readRun, runIdOf } from "../store/read-records.ts";
import { type ChildRecord, isSettled } from "../store/records.ts";
import { saveChild } from "../store/save-child.ts";
import type { RunServices } from "./child.ts";

export const PARENT = "parent";
/** Forks share their parent's conversation, so the last few that were read stay in memory. */
const KEPT_CONVERSATIONS = 16;

/** Finds children that have ended, of this run or another, with what they said and made. */
export class EarlierChildren {
  readonly #services: RunServices;
  readonly #kept = new Map<string, Conversation>();
  #parent: Promise<Conversation> | undefined;

  constructor(services: RunServices) {
    this.#services = services;
  }

  /** Throws unless there is such a child, it has ended, and whoever wrote the snippet may see its result. */
  record(id: string): ChildRecord {
    const { state, places, calls, host } = this.#services;
    const runId = runIdOf(id);
    const isOwn = runId === state.run.id;
    const child = isOwn
      ? state.children[Number(id.slice(runId.length + 1)) - 1]
      : CHILD_ID.test(id)
        ? readChild(places, id)
        : undefined;
    if (!child)
      throw new Error(
        `There is no child "${id}". Pass a spawn's result or its runId; records are removed after retentionDays.`,
      );
    const run =
      isOwn || calls.grant.by === "user" ? undefined : (readRun(places, runId) ?? { entry: "", sessionId: "" });
    if (run && (run.entry !== "tool" || run.sessionId !== host.sessionId))
      throw new Error(
        `Child ${id} is not from one of the model's runs in this session, so the model cannot use its work.`,
      );
    if (!isSettled(child)) throw new Error(`Child ${id} has not ended. Await it first.`);
    return child;
  }

  /** The conversation that `from` names. Throws if there is none. */
  async toGoOnFrom(from: string): Promise<Conversation> {
    if (from === PARENT) {
      this.#parent ??= this.#saveParent();
      return this.#parent;
    }
    const { origin = from } = this.record(from);
    const conversation = this.#shared(origin);
    if (!conversation)
      throw new Error(`Child ${from} has no stored conversation to go on from: it never began, or its run is too old.`);
    return conversation;
  }

  conversation(id: string): Conversation | undefined {
    return readConversation(this.#services.places, id, (parent) => this.#shared(parent));
  }

  /** The patch that a worktree child left, also if its process was killed. */
  patch(id: string): string | undefined {
    const path = join(this.#services.places.patches, `${id}.patch`);
    return existsSync(path) ? path : undefined;
  }

  /** Notes that another child's patch holds all of this one's, which then no longer waits for the user. */
  supersede(id: string): void {
    const { places, state } = this.#services;
    try {
      const child = readChild(places, id);
      if (child?.patchPath) saveChild(places, { ...child, superseded: true });
    } catch (error) {
      state.note("superseded", `The old patch of child ${id} is still listed as waiting: ${messageOf(error)}`);
    }
  }

  #shared(id: string): Conversation | undefined {
    const conversation = this.#kept.get(id) ?? this.conversation(id);
    if (this.#kept.size >= KEPT_CONVERSATIONS && !this.#kept.has(id)) this.#kept.clear();
    if (conversation) this.#kept.set(id, conversation);
    return conversation;
  }

  /** It is stored once, as the run's child number 0, however many children start from it. */
  async #saveParent(): Promise<Conversation> {
    const { host, places, state, history } = this.#services;
    const id = `${state.run.id}-0`;
    const messages = await host.conversation();
    const writer = new ConversationWriter(places, id, history.journal.fail);
    writer.write({ type: "start", setup: {}, askedAt: 0 });
    for (const message of messages) writer.write({ type: "message", message });
    writer.close();
    return {
      id,
      setup: {},
      askedAt: 0,
      messages,
      evidence: messages.map(() => []),
      remarks: [],
      begun: new Set(),
      rebuilt: false,
    };
  }
}
