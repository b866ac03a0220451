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
import { fitWindow, shrinkWindow, tokensOfText } from "./context-window.ts";
import type { Contract, Judgement } from "./contract/contract.ts";
import { type Ending, failureOf, Halt, type Success } from "./ending.ts";
import { Repeats } from "./repeats.ts";
import { type Limits, sendWithRetries, type Wait } from "./retry.ts";
import { callsOf, lastTurn, type Transcript, toolResult, unansweredCalls, userMessage } from "./transcript.ts";

export const ANSWER_TOOL = "submit_answer";
export const DEFAULT_MAX_TURNS = 200;
/** How long a cancelled request gets to report what it has used. */
const STOP_GRACE_MS = 1500;
const NOT_YET = "Not recorded: deal with the failed call or the new message first, then answer again.";
const LAST_TURN =
  "This is your last turn. Give your answer now, with no further tool calls, and say what you could not finish.";

/** Without it, a child that has to fill in a schema could only make up an answer. */
export const GIVE_UP: ToolSpec = {
  name: "give_up",
  description: "Call this in place of an answer if you cannot do the task.",
  parameters: { type: "object", properties: { reason: { type: "string" } }, required: ["reason"] },
};

/** What is wanted of the model. The prompt itself is the transcript's message at `askedAt`. */
export interface Ask {
  contract?: Contract;
  /** What the snippet's zod schema has against a value that the JSON Schema accepts. May throw. */
  refine?(value: unknown): Promise<string[]>;
  /** With a contract, the model may say that it cannot keep it. */
  mayGiveUp?: boolean;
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

/** A message in which the model only says what it is about to do. */
type Said = AssistantMessage & { preamble?: boolean };

/** Leads a model from wherever the transcript stands to an answer that keeps the contract. Never rejects. */
export function advance(transcript: Transcript, ask: Ask, io: Io): Promise<Ending> {
  return new Loop(transcript, ask, io).run();
}

/** The tools that a request declares. */
export function toolSpecs(tools: ToolSpec[], { contract, mayGiveUp }: Ask): ToolSpec[] {
  if (!contract) return tools;
  const answerTool = { name: ANSWER_TOOL, description: contract.description, parameters: contract.parameters };
  return [...tools, ...(mayGiveUp ? [GIVE_UP] : []), answerTool];
}

class Loop {
  readonly #transcript: Transcript;
  readonly #ask: Ask;
  readonly #io: Io;
  readonly #repeats = new Repeats();
  #corrected = false;
  /** The provider has refused the answer tool. */
  #answersInText = false;
  /** The last thing that the model said, if that is in no message: a broken reply, or a wrong answer. */
  #lastWords: string | undefined;

  constructor(transcript: Transcript, ask: Ask, io: Io) {
    this.#transcript = transcript;
    this.#ask = ask;
    this.#io = io;
  }

  async run(): Promise<Ending> {
    let ending: Ending | undefined;
    try {
      // A transcript that was cut short may end with a turn that is paid for and not yet dealt with.
      let message: Said | undefined = lastTurn(this.#transcript.messages)?.message;
      while (!ending) {
        message ??= await this.#nextTurn();
        ending = message.preamble ? undefined : await this.#respondTo(message);
        message = undefined;
      }
    } catch (error) {
      ending = { ...failureOf(error, this.#io.signal), text: this.#lastWords ?? this.#prose().at(-1) ?? "" };
    }
    const { text } = ending;
    const earlierText = this.#prose()
      .filter((each) => each !== text)
      .join("\n\n");
    const isWorthKeeping = earlierText.length > ("kind" in ending ? 0 : text.length);
    return isWorthKeeping ? { ...ending, earlierText } : ending;
  }

  #turns(): AssistantMessage[] {
    const { messages, askedAt } = this.#transcript;
    return messages.slice(askedAt).filter((message) => message.role === "assistant");
  }

  #prose(): string[] {
    return this.#turns()
      .map(({ content }) => textOf(content))
      .filter((text) => text.trim() !== "");
  }

  #add(message: Message): void {
    this.#transcript.messages.push(message);
    this.#io.on?.({ type: "message", message });
  }

  async #nextTurn(): Promise<Said> {
    const { contract, maxTurns = DEFAULT_MAX_TURNS } = this.#ask;
    const { model, tools: own, signal, limits, inbox = [], on } = this.#io;
    const transcript = this.#transcript;
    const turn = this.#turns().length + 1;
    if (turn > maxTurns) throw pastLimit("maxTurns", maxTurns);
    for (const text of inbox.splice(0)) this.#add(userMessage(text));
    if (turn === maxTurns && own.length > 0 && !this.#wasHurried()) this.#add(userMessage(LAST_TURN));

    let fixed = 0;
    const send = async (): Promise<Reply> => {
      const inText = contract && this.#answersInText;
      const systemPrompt = transcript.systemPrompt + (inText ? `\n\n${contract.inWords}` : "");
      const tools = toolSpecs(own, inText ? {} : this.#ask);
      fixed = tokensOfText(systemPrompt.length + JSON.stringify(tools, ["name", "description"]).length * 2);
      const messages = fitWindow(transcript, model.contextWindow, fixed);
      const onText = (text: string): void => on?.({ type: "streaming", text });
      const request = { conversation: transcript.id, systemPrompt, tools, messages, signal, onText };
      const reply = await unlessAborted(model.send(request), signal, STOP_GRACE_MS);
      const text = textOf(reply.message.content);
      if (text.trim() !== "") this.#lastWords = reply.failure ? text : undefined;
      on?.({ type: "reply", reply });
      return reply;
    };
    const { message, preamble } = await sendWithRetries(send, {
      model,
      signal,
      limits,
      shrink: () => shrinkWindow(transcript, fixed),
      dropAnswerTool: () => {
        const hadTool = contract !== undefined && !this.#answersInText;
        this.#answersInText = true;
        return hadTool;
      },
      onWait: (reason) => on?.({ type: "wait", reason }),
    });
    const hasCalls = callsOf(message).length > 0;
    // Providers refuse a history with an empty message in it.
    if (!hasCalls && textOf(message.content).trim() === "") return message;
    const said: Said = preamble && !hasCalls ? { ...message, preamble } : message;
    this.#add(said);
    return said;
  }

  #wasHurried(): boolean {
    const last = this.#transcript.messages.findLast(({ role }) => role === "user");
    return last !== undefined && textOf(last.content) === LAST_TURN;
  }

  /** Runs a turn's tool calls and judges its answer. Undefined if the model has to go on. */
  async #respondTo(message: AssistantMessage): Promise<Success | undefined> {
    const { contract, mayGiveUp } = this.#ask;
    const { inbox = [] } = this.#io;
    const calls = callsOf(message);
    const givenUp =
      contract && mayGiveUp && unansweredCalls(this.#transcript.messages).find(({ name }) => name === GIVE_UP.name);
    if (givenUp) {
      const reason = (givenUp.arguments as { reason?: unknown } | undefined)?.reason ?? "it gave no reason";
      throw new Halt({ kind: "empty", error: `The child could not do the task: ${reason}`, final: true });
    }
    const answers = calls.filter((call) => this.#isAnswer(call));
    const others = calls.filter((call) => !this.#isAnswer(call));
    const allSucceeded = others.length === 0 || (await this.#runCalls(others, answers.length > 0));
    if (others.length > 0 && answers.length === 0) return undefined;

    const text = textOf(message.content);
    const judgement = contract && inbox.length === 0 ? await this.#judge(contract, answers, text) : undefined;
    if (judgement && "problems" in judgement) return this.#reject(judgement.problems.join("; "), answers, text);
    const stands = inbox.length === 0 && allSucceeded;
    this.#answerRest(stands ? "Recorded." : NOT_YET, !stands);
    if (!stands) return undefined;
    if (!judgement && text.trim() === "") throw noAnswer();
    const outOfTurns = (this.#wasHurried() && this.#turns().length > 1) || undefined;
    if (!judgement) return { text, outOfTurns };
    const repaired = this.#corrected ? "corrected" : judgement.normalized ? "normalized" : undefined;
    return { text: JSON.stringify(judgement.value), data: judgement.value, repaired, outOfTurns };
  }

  #isAnswer({ name }: ToolCall): boolean {
    return this.#ask.contract !== undefined && name === ANSWER_TOOL;
  }

  /** Makes those of a turn's calls that have no result yet. Resolves to whether all of its calls succeeded. */
  async #runCalls(calls: ToolCall[], withAnswer: boolean): Promise<boolean> {
    const { maxTurns = DEFAULT_MAX_TURNS, maxToolCalls = Number.POSITIVE_INFINITY } = this.#ask;
    const { signal, callTool } = this.#io;
    const { messages } = this.#transcript;
    const turns = this.#turns();
    if (turns.flatMap(callsOf).filter((call) => !this.#isAnswer(call)).length > maxToolCalls)
      throw pastLimit("maxToolCalls", maxToolCalls);
    // Nobody would read the results.
    if (turns.length >= maxTurns && !withAnswer) throw pastLimit("maxTurns", maxTurns);
    const open = unansweredCalls(messages).filter((call) => calls.includes(call));
    await Promise.all(
      open.map(async (call) => {
        const { content, isError } = await callTool(call);
        // A call that a cancel has stopped has no result, and a resume decides what becomes of it.
        if (!(isError && signal.aborted)) this.#add(toolResult(call, content, isError));
      }),
    );
    signal.throwIfAborted();
    const results = lastTurn(messages)?.results ?? [];
    const warning = withAnswer ? undefined : this.#repeats.check(calls, results);
    if (warning) this.#add(userMessage(warning));
    return !results.some(({ isError, toolName }) => isError && toolName !== ANSWER_TOOL);
  }

  #answerRest(text: string, isError: boolean): void {
    for (const call of unansweredCalls(this.#transcript.messages)) this.#add(toolResult(call, text, isError));
  }

  async #judge(contract: Contract, answers: ToolCall[], text: string): Promise<Judgement> {
    const [answer] = answers;
    if (new Set(answers.map((call) => JSON.stringify(call.arguments))).size > 1)
      return { problems: ["several different answers were given"] };
    if (answer?.argumentsError !== undefined) return { problems: ["the arguments are not valid JSON"] };
    const judgement = answer ? contract.judgeCall(answer.arguments) : contract.judgeText(text);
    const problems = "value" in judgement ? await this.#ask.refine?.(judgement.value) : undefined;
    this.#io.signal.throwIfAborted();
    return problems?.length ? { problems } : judgement;
  }

  /** The first wrong answer gets one more turn, and the second ends the child. */
  #reject(problems: string, answers: ToolCall[], text: string): undefined {
    if (answers[0] && text.trim() === "") this.#lastWords = JSON.stringify(answers[0].arguments);
    this.#io.on?.({ type: "rejected", text: problems });
    if (this.#corrected && this.#lastWords === undefined && this.#prose().length === 0) throw noAnswer();
    if (this.#corrected)
      throw new Halt({ kind: "schema_invalid", error: `The answer does not match outputSchema: ${problems}` });
    this.#corrected = true;
    const feedback = `That is not a valid answer: ${problems}. ${this.#answersInText ? "Reply" : `Call ${ANSWER_TOOL}`} with the whole corrected answer.`;
    if (unansweredCalls(this.#transcript.messages).length > 0) this.#answerRest(feedback, true);
    else this.#add(userMessage(feedback));
  }
}

function noAnswer(): Halt {
  return new Halt({ kind: "empty", error: "The child ended without an answer." });
}

function pastLimit(name: string, value: number): Halt {
  return new Halt({ kind: "aborted", error: `The child needed more than its ${name} (${value}).`, final: true });
}
