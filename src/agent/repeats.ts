import { sha256 } from "../base/files.ts";
import type { ToolCall, ToolResultMessage } from "../ports.ts";
import { Halt } from "./ending.ts";

const TELL_AT = 4;
const STOP_AT = 10;

/** Notices a child that goes round in circles, one turn long or several. */
export class Repeats {
  readonly #seen = new Set<string>();
  /** How often each turn has come since the last new one. */
  readonly #counts = new Map<string, number>();

  /** Returns what to tell the child, if anything. Throws a Halt once telling it has not helped. */
  check(calls: ToolCall[], results: ToolResultMessage[]): string | undefined {
    const outcomeOf = ({ id }: ToolCall): unknown => results.find(({ toolCallId }) => toolCallId === id)?.content;
    const turn = sha256(JSON.stringify(calls.map((call) => [call.name, call.arguments, outcomeOf(call)])));
    if (!this.#seen.has(turn)) this.#counts.clear();
    this.#seen.add(turn);
    const count = (this.#counts.get(turn) ?? 0) + 1;
    this.#counts.set(turn, count);
    const what = `the same call of ${[...new Set(calls.map(({ name }) => name))].join(" and ")} ${count} times with the same result`;
    if (count >= STOP_AT)
      throw new Halt({ kind: "aborted", error: `The child made ${what}, and was stopped.`, final: true });
    return count === TELL_AT
      ? `You have made ${what}. Do something else, or answer with what you know. If you go on, you will be stopped.`
      : undefined;
  }
}
