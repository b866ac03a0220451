import { unlessAborted } from "../base/abort.ts";
import {
  type AssistantMessage,
  type Message,
  type Model,
  type Reply,
  type ToolCall,
  type ToolOutcome,
  type ToolSpec,
  textOf,
} from "../ports.ts";
import { fitWindow, shrinkWindow } from "./context-window.ts";
import type { Contract, Judgement } from "./contract/contract.ts";
import { type Ending, failureOf, Halt, type Success } from "./ending.ts";
import { type Limits, sendWithRetries, type Wait } from "./retry.ts";
import { callsOf, type Transcript, toolResult, userMessage } from "./transcript.ts";

export const ANSWER_TOOL = "submit_answer";
/** How long a cancelled request gets to report what it has used. */
const STOP_GRACE_MS = 1500;
const NOT_YET = "Not recorded: deal with the failed call or the new message first, then answer again.";

/** What is wanted of the model. */
export interface Ask {
  prompt: string;
  contract?: Contract;
  /** What the snippet's zod schema has against a value that the JSON Schema accepts. May throw. */
  refine?(value: unknown): Promise<string[]>;
  maxTurns?: number;
  maxToolCalls?: number;
}

export type LoopEvent =
  | { type: "streaming" | "rejected"; text: string }
  /** Every attempt, failed ones too. */
  | { type: "reply"; reply: Reply }
  | { type: "message"; message: Message }
  | { type: "wait"; reason: Wait };

/** What the loop needs from outside. */
export interface Io {
  model: Model;
  tools: ToolSpec[];
  /** Must not throw: a failed or refused call is an outcome. */
  callTool(call: ToolCall): Promise<ToolOutcome>;
  signal: AbortSignal;
  limits: Limits;
  /** Messages from the user, which the loop takes out before each turn. */
  inbox?: string[];
  /** Must not throw. */
  on?(event: LoopEvent): void;
}

/** Leads a model from `ask` to an answer that keeps its contract, adding each message to the transcript. Never rejects. */
export function advance(transcript: Transcript, ask: Ask, io: Io): Promise<Ending> {
  return new Loop(transcript, ask, io).run();
}

/** The tools that a request declares. */
export function toolSpecs(tools: ToolSpec[], contract: Contract | undefined): ToolSpec[] {
  return contract
    ? [...tools, { name: ANSWER_TOOL, description: contract.description, parameters: contract.parameters }]
    : tools;
}

class Loop {
  readonly #transcript: Transcript;
  readonly #ask: Ask;
  readonly #io: Io;
  #corrected = false;
  /** The provider has refused the answer tool. */
  #answersInText = false;
  #text = "";
  #turns = 0;
  #toolCalls = 0;

  constructor(transcript: Transcript, ask: Ask, io: Io) {
    this.#transcript = transcript;
    this.#ask = ask;
    this.#io = io;
  }

  async run(): Promise<Ending> {
    try {
      this.#add(userMessage(this.#ask.prompt));
      for (;;) {
        const success = await this.#respondTo(await this.#nextTurn());
        if (success) return success;
      }
    } catch (error) {
      return { ...failureOf(error, this.#io.signal), text: this.#text };
    }
  }

  #add(message: Message): void {
    this.#transcript.messages.push(message);
    this.#io.on?.({ type: "message", message });
  }

  async #nextTurn(): Promise<AssistantMessage> {
    const { contract, maxTurns = Number.POSITIVE_INFINITY } = this.#ask;
    const { model, signal, limits, inbox = [], on } = this.#io;
    const transcript = this.#transcript;
    if (++this.#turns > maxTurns) throw pastLimit("maxTurns", maxTurns);
    for (const text of inbox.splice(0)) this.#add(userMessage(text));
    const send = async (): Promise<Reply> => {
      const request = {
        conversation: transcript.id,
        systemPrompt: transcript.systemPrompt + (contract && this.#answersInText ? `\n\n${contract.inWords}` : ""),
        tools: toolSpecs(this.#io.tools, this.#answersInText ? undefined : contract),
        messages: fitWindow(transcript, model.contextWindow),
        signal,
        onText: (text: string) => on?.({ type: "streaming", text }),
      };
      const reply = await unlessAborted(model.send(request), signal, STOP_GRACE_MS);
      const text = textOf(reply.message.content);
      if (text.trim() !== "") this.#text = text;
      on?.({ type: "reply", reply });
      return reply;
    };
    const { message, preamble } = await sendWithRetries(send, {
      model,
      signal,
      limits,
      shrink: () => shrinkWindow(transcript),
      dropAnswerTool: () => {
        const hadTool = contract !== undefined && !this.#answersInText;
        this.#answersInText = true;
        return hadTool;
      },
      onWait: (reason) => on?.({ type: "wait", reason }),
    });
    // Providers refuse a history with an empty message in it.
    if (callsOf(message).length > 0 || textOf(message.content).trim() !== "") this.#add(message);
    return preamble && callsOf(message).length === 0 ? this.#nextTurn() : message;
  }

  /** Runs a turn's tool calls and judges its answer. Undefined if the model has to go on. */
  async #respondTo(message: AssistantMessage): Promise<Success | undefined> {
    const { contract, maxToolCalls = Number.POSITIVE_INFINITY } = this.#ask;
    const { signal, inbox = [] } = this.#io;
    const calls = callsOf(message);
    const answers = calls.filter(({ name }) => contract && name === ANSWER_TOOL);
    const others = calls.filter((call) => !answers.includes(call));
    this.#toolCalls += others.length;
    if (this.#toolCalls > maxToolCalls) throw pastLimit("maxToolCalls", maxToolCalls);

    const outcomes = await Promise.all(others.map((call) => this.#io.callTool(call)));
    if (others.length > 0) signal.throwIfAborted();
    for (const [index, { content, isError }] of outcomes.entries())
      this.#add(toolResult(others[index] as ToolCall, content, isError));
    if (others.length > 0 && answers.length === 0) return undefined;

    const text = textOf(message.content);
    const judgement = contract && inbox.length === 0 ? await this.#judge(contract, answers, text) : undefined;
    if (judgement && "problems" in judgement) return this.#reject(judgement.problems.join("; "), answers, text);
    const stands = inbox.length === 0 && !outcomes.some(({ isError }) => isError);
    for (const call of answers) this.#add(toolResult(call, stands ? "Recorded." : NOT_YET, !stands));
    if (!stands) return undefined;
    if (!judgement && text.trim() === "") throw noAnswer();
    if (!judgement) return { text };
    const repaired = this.#corrected ? "corrected" : judgement.normalized ? "normalized" : undefined;
    return { text: JSON.stringify(judgement.value), data: judgement.value, ...(repaired && { repaired }) };
  }

  async #judge(contract: Contract, answers: ToolCall[], text: string): Promise<Judgement> {
    const [answer] = answers;
    if (new Set(answers.map((call) => JSON.stringify(call.arguments))).size > 1)
      return { problems: ["several different answers were given"] };
    if (answer?.argumentsError !== undefined) return { problems: ["the arguments are not valid JSON"] };
    const judgement = answer ? contract.judgeCall(answer.arguments) : contract.judgeText(text);
    const problems = "value" in judgement ? await this.#ask.refine?.(judgement.value) : undefined;
    return problems?.length ? { problems } : judgement;
  }

  /** The first wrong answer gets one more turn, and the second ends the child. */
  #reject(problems: string, answers: ToolCall[], text: string): undefined {
    if (answers[0] && text.trim() === "") this.#text = JSON.stringify(answers[0].arguments);
    this.#io.on?.({ type: "rejected", text: problems });
    if (this.#corrected && this.#text === "") throw noAnswer();
    if (this.#corrected)
      throw new Halt({ kind: "schema_invalid", error: `The answer does not match outputSchema: ${problems}` });
    this.#corrected = true;
    const feedback = `That is not a valid answer: ${problems}. ${this.#answersInText ? "Reply" : `Call ${ANSWER_TOOL}`} with the whole corrected answer.`;
    for (const call of answers) this.#add(toolResult(call, feedback, true));
    if (answers.length === 0) this.#add(userMessage(feedback));
  }
}

function noAnswer(): Halt {
  return new Halt({ kind: "empty", error: "The child ended without an answer." });
}

function pastLimit(name: string, value: number): Halt {
  return new Halt({ kind: "aborted", error: `The child needed more than its ${name} (${value}).` });
}
