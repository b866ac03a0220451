import { unlessAborted } from "../base/abort.ts";
import type { Chat, ChatModel, ChatSetup, ChatTool, Reply, ToolCall } from "../ports.ts";
import type { SpawnSuccess } from "../snippet-api/types.ts";
import type { Contract, Judgement } from "./contract/contract.ts";
import { type Failure, failureOf, Halt, type RequestSetup, request } from "./retry.ts";

export const ANSWER_TOOL = "submit_answer";
/** How long a cancelled request or tool gets to report what it has used. */
const STOP_GRACE_MS = 1500;
const NOT_YET = "Not recorded: deal with the failed call or the new message first, then answer again.";

export interface Task extends Omit<RequestSetup, "provider">, Pick<ChatSetup, "systemPrompt" | "onText" | "onToolEnd"> {
  model: ChatModel;
  tools: ChatTool[];
  contract?: Contract;
  /** What the snippet's zod schema has against a value that the JSON Schema accepts. */
  refine?(value: unknown): Promise<string[]>;
  maxTurns?: number;
  maxToolCalls?: number;
  onRejected(problems: string): void;
}

export type Success = Pick<SpawnSuccess, "text" | "repaired"> & { data?: unknown };
export type Ending = Success | (Failure & { text: string });

/** Leads one model from a prompt to an answer that keeps its contract. */
export class Conversation {
  readonly #task: Task;
  readonly #chat: Chat;
  #ending: Ending | undefined;
  /** A valid answer that came with other tool calls. It stands if they succeed. */
  #held: Success | undefined;
  #feedback = "";
  #corrected = false;
  #text = "";
  #turns = 0;
  #toolCalls = 0;

  constructor(task: Task) {
    this.#task = task;
    const { contract } = task;
    // Answers are judged before the loop sees them, since it would coerce them with loss. This only reports the ruling.
    const report = (): never => {
      throw new Error(this.#feedback);
    };
    const answerTool = contract && {
      name: ANSWER_TOOL,
      description: contract.description,
      parameters: contract.parameters,
      prepareArguments: report,
      call: report,
    };
    this.#chat = task.model.open({
      systemPrompt: task.systemPrompt,
      tools: answerTool ? [...task.tools, answerTool] : task.tools,
      signal: task.signal,
      turn: (send) => this.#turn(send).catch((error) => this.#fail(error)),
      onText: task.onText,
      onToolEnd: (call, outcome, reached) => {
        if (this.#isAnswer(call)) return;
        if (outcome.isError) this.#held = undefined;
        task.onToolEnd(call, outcome, reached);
      },
    });
  }

  /** False if it is too late. */
  steer(text: string): boolean {
    if (!this.#ending) this.#chat.steer(text);
    return !this.#ending;
  }

  /** Never rejects. */
  async run(prompt: string): Promise<Ending> {
    const { signal } = this.#task;
    for (let message = prompt; !this.#ending; message = this.#feedback) {
      const turns = this.#turns;
      try {
        await unlessAborted(this.#chat.say(message), signal, STOP_GRACE_MS);
        if (this.#ending) break;
        signal.throwIfAborted();
        if (this.#turns === turns) throw new Error("The agent loop ended without a request.");
      } catch (error) {
        this.#fail(error);
      }
    }
    return this.#ending;
  }

  #isAnswer(call: ToolCall): boolean {
    return this.#task.contract !== undefined && call.name === ANSWER_TOOL;
  }

  #end(ending: Ending): false {
    this.#ending ??= ending;
    return false;
  }

  #fail(error: unknown): false {
    return this.#end({ ...failureOf(error, this.#task.signal), text: this.#text });
  }

  async #turn(send: () => Promise<Reply>): Promise<boolean> {
    const task = this.#task;
    if (this.#ending) return false;
    if (this.#held && !task.signal.aborted) return this.#end(this.#held);
    if (++this.#turns > (task.maxTurns ?? Number.POSITIVE_INFINITY)) throw limit("maxTurns", task.maxTurns);
    const onReply = (reply: Reply): void => {
      if (reply.text.trim() !== "") this.#text = reply.text;
      task.onReply(reply);
    };
    const reply = await request(send, { ...task, provider: task.model.provider, onReply });
    const answers = reply.calls.filter((call) => this.#isAnswer(call));
    const others = reply.calls.length - answers.length;
    this.#toolCalls += others;
    if (this.#toolCalls > (task.maxToolCalls ?? Number.POSITIVE_INFINITY))
      throw limit("maxToolCalls", task.maxToolCalls);
    this.#feedback = NOT_YET;
    if ((others > 0 && answers.length === 0) || this.#chat.hasUnread()) return true;

    if (!task.contract) {
      if (reply.text.trim() !== "") return this.#end({ text: reply.text });
      throw new Halt({ kind: "empty", error: "The child ended without an answer." });
    }
    const judgement = await this.#judge(task.contract, answers, reply.text);
    if ("problems" in judgement) return this.#reject(judgement.problems, answers, reply.text);
    const repaired = this.#corrected ? "corrected" : judgement.normalized ? "normalized" : undefined;
    const success: Success = {
      text: JSON.stringify(judgement.value),
      data: judgement.value,
      ...(repaired && { repaired }),
    };
    if (this.#chat.hasUnread()) return true;
    if (others === 0) return this.#end(success);
    this.#held = success;
    return true;
  }

  async #judge(contract: Contract, answers: ToolCall[], text: string): Promise<Judgement> {
    if (new Set(answers.map(({ args }) => JSON.stringify(args))).size > 1)
      return { problems: ["several different answers were given"] };
    if (answers[0]?.broken) return { problems: ["the arguments are not valid JSON"] };
    const judgement = answers[0] ? contract.judgeCall(answers[0].args) : contract.judgeText(text);
    const problems = "value" in judgement ? await this.#task.refine?.(judgement.value) : undefined;
    return problems?.length ? { problems } : judgement;
  }

  #reject(problems: string[], answers: ToolCall[], text: string): true {
    const listed = problems.join("; ");
    if (answers[0] && text.trim() === "") this.#text = JSON.stringify(answers[0].args);
    this.#task.onRejected(listed);
    if (this.#corrected && this.#text === "")
      throw new Halt({ kind: "empty", error: "The child ended without an answer." });
    if (this.#corrected)
      throw new Halt({ kind: "schema_invalid", error: `The answer does not match outputSchema: ${listed}` });
    this.#corrected = true;
    this.#feedback = `That is not a valid answer: ${listed}. Call ${ANSWER_TOOL} with the whole corrected answer.`;
    return true;
  }
}

function limit(name: string, value: number | undefined): Halt {
  return new Halt({ kind: "aborted", error: `The child needed more than its ${name} (${value}).` });
}
