import { messageOf } from "../base/errors.ts";
import { LIMITS } from "../config/limits.ts";
import type { ThreadKind } from "../engine/channel.ts";
import { killJobs, killSubprocesses } from "../engine/kill-subprocesses.ts";
import type { Answer, CallName, Done, OutputItem, Start, ToHost } from "../engine/protocol.ts";
import type { Thread } from "../engine/thread.ts";
import type { ThreadPool } from "../engine/thread-pool.ts";
import type { RunState } from "../state/run-state.ts";
import type { Calls } from "./calls.ts";

const MEMORY_CHECK_MS = 200;

export interface ExecutionSetup {
  threads: ThreadPool;
  thread: ThreadKind;
  calls: Calls;
  state: RunState;
  onDone(done: Done): void;
  /** Fails the run. */
  halt(reason: string): void;
}

/** A compiled snippet at work in its thread, and the calls that it has in flight. */
export class Execution {
  readonly output: OutputItem[] = [];
  readonly #setup: ExecutionSetup;
  readonly #thread: Thread;
  readonly #runId: string;
  readonly #inFlight = new Map<number, { name: CallName; controller: AbortController; settled: Promise<void> }>();
  readonly #checks = new Map<number, (problems: string[]) => void>();
  readonly #memoryWatch: NodeJS.Timeout | undefined;
  /** Set once the snippet has started a subprocess. */
  #pids: number[] | undefined;
  #outputChars = 0;
  #open = true;

  constructor(start: Start, setup: ExecutionSetup) {
    this.#setup = setup;
    this.#runId = start.runId;
    this.#thread = setup.threads.take(setup.thread);
    this.#thread.listen({ message: (message) => this.#receive(message), crash: setup.halt });
    this.#thread.post(start);
    if (setup.thread === "sandbox") return;
    // Buffers do not count against a thread's heap limit.
    const ceiling = process.memoryUsage.rss() + LIMITS.nodeMemoryBytes;
    this.#memoryWatch = setInterval(() => {
      if (process.memoryUsage.rss() < ceiling) return;
      setup.halt(`The snippet ran out of memory (${LIMITS.nodeMemoryBytes / 2 ** 20} MB with its buffers).`);
      this.#thread.kill();
    }, MEMORY_CHECK_MS);
  }

  /** Cancels every call at once; nothing more is taken from the snippet. */
  cancel(reason: Error): void {
    this.#open = false;
    clearInterval(this.#memoryWatch);
    for (const { controller } of this.#inFlight.values()) controller.abort(reason);
    for (const answer of this.#checks.values()) answer([reason.message]);
  }

  /** After `cancel`: waits until the calls, the thread and the subprocesses have stopped. */
  async close(): Promise<void> {
    const { threads, thread, state } = this.#setup;
    await threads.release(thread, this.#thread);
    try {
      if (await killJobs(this.#runId))
        state.note("jobs", "Jobs that a command left in the background were ended with the run.");
      if (this.#pids) await killSubprocesses(this.#runId, this.#pids);
    } catch (error) {
      state.note("reap", `The snippet's subprocesses may still run: ${messageOf(error)}`);
    }
    await Promise.all([...this.#inFlight.values()].map(({ settled }) => settled));
  }

  #receive(message: ToHost): void {
    if (message.type === "subprocess")
      this.#pids = [...(this.#pids?.slice(-1000) ?? []), ...(message.pid ? [message.pid] : [])];
    else if (message.type === "ask")
      void toAnswer(this.#setup.calls.ask(message.name, message.args)).then((answer) => this.#thread.answer(answer));
    else if (!this.#open) return;
    else if (message.type === "call") this.#call(message);
    else if (message.type === "cancel")
      this.#inFlight.get(message.id)?.controller.abort(new Error("The child's signal fired."));
    else if (message.type === "checked") this.#checks.get(message.id)?.(message.problems.map(String));
    else if (message.type === "idle")
      this.#setup.calls.tree.setIdle(message.calls === this.#inFlight.size ? message.calls : undefined);
    else if (message.type === "log") this.#setup.state.log(String(message.text));
    else if (message.type === "output") this.#print(message.item);
    else if (message.type === "done") this.#done(message);
  }

  #done(done: Done): void {
    const { state, onDone } = this.#setup;
    const unfinished = [...this.#inFlight.values()].filter(({ name }) => name === "tool" || name === "models").length;
    if (unfinished > 0 && !done.error)
      state.note("unfinished", `${unfinished} tool call(s) were stopped when the snippet returned. Use await on each.`);
    if (done.ignored.length > 0)
      state.note("ignored", `${done.ignored.length} call(s) failed with nothing awaiting them: ${done.ignored[0]}`);
    const [unchecked, ...others] = done.uncheckedCommands ?? [];
    if (unchecked)
      state.note(
        "exit code",
        `A command failed, and the snippet never looked at its exit_code: ${unchecked}${others.length > 0 ? ` (and ${others.length} more)` : ""}`,
      );
    // A snippet can tamper with its own JSON functions. Broken text throws here, and so fails the run.
    if (done.json !== undefined) JSON.parse(done.json);
    onDone(done);
  }

  #call({ id, name, args }: ToHost & { type: "call" }): void {
    if (this.#inFlight.has(id)) throw new Error(`call ${id} was sent twice`);
    const controller = new AbortController();
    const refine = (value: unknown): Promise<string[]> => {
      controller.signal.throwIfAborted();
      this.#thread.post({ type: "check", id, value });
      return new Promise((resolve) => this.#checks.set(id, resolve));
    };
    const settled = toAnswer(this.#setup.calls.answer({ name, args, controller, refine })).then((answer) => {
      this.#setup.calls.tree.setIdle(undefined);
      this.#inFlight.delete(id);
      this.#checks.delete(id);
      try {
        if (this.#open) this.#thread.post({ type: "reply", id, ...answer });
      } catch (error) {
        this.#thread.post({ type: "reply", id, error: `The result has no JSON form: ${messageOf(error)}` });
      }
    });
    this.#inFlight.set(id, { name, controller, settled });
  }

  #print(item: OutputItem): void {
    const content = item.type === "image" ? item.data : item.text;
    if (typeof content !== "string") throw new Error("output must be text");
    this.#outputChars += content.length;
    if (this.#outputChars <= LIMITS.outputChars && this.output.length < LIMITS.outputItems) this.output.push(item);
    else
      this.#setup.halt(`The snippet printed more than 16 MiB or ${LIMITS.outputItems} items. Print a summary instead.`);
  }
}

function toAnswer(work: Promise<unknown>): Promise<Answer> {
  return work.then(
    (value) => ({ value }),
    (error) => ({ error: messageOf(error) }),
  );
}
