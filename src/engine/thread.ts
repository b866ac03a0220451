import { MessageChannel, type MessagePort, Worker } from "node:worker_threads";
import { hasCode, messageOf } from "../base/errors.ts";
import { LIMITS } from "../config/limits.ts";
import { CELL, type ThreadData, type ThreadKind } from "./channel.ts";
import { GUEST_FILES } from "./guest-files.ts";
import type { Answer, ToGuest, ToHost } from "./protocol.ts";

/** How long a thread may take to show that it is not stuck in a loop. */
const STOP_GRACE_MS = 250;

export interface ThreadListener {
  /** May throw; that counts as a crash. */
  message(message: ToHost): void;
  crash(reason: string): void;
}

/** The host's end of an engine's worker thread. An idle one does not keep Pi from exiting. */
export class Thread {
  alive = true;
  readonly #worker: Worker;
  readonly #answers: MessagePort;
  readonly #cells = new Int32Array(new SharedArrayBuffer(12));
  #listener: ThreadListener | undefined;
  #unacknowledged = 0;

  constructor(kind: ThreadKind) {
    const engine = kind === "sandbox" ? "sandbox" : "node";
    const { port1, port2 } = new MessageChannel();
    this.#answers = port1;
    const workerData: ThreadData = { kind, cells: this.#cells, answers: port2, files: GUEST_FILES };
    this.#worker = new Worker(new TextDecoder().decode(GUEST_FILES[`${engine}-thread.js`]), {
      eval: true,
      workerData,
      transferList: [port2],
      execArgv: ["--no-warnings"],
      env: { ...process.env },
      stdout: true,
      stderr: true,
      resourceLimits: { maxOldGenerationSizeMb: LIMITS.nodeHeapMb },
    });
    this.#worker.on("message", (json: unknown) => this.#receive(json));
    this.#worker.on("error", (error) => {
      const full = hasCode(error, "ERR_WORKER_OUT_OF_MEMORY");
      this.#crash(
        full ? `The snippet ran out of memory (${LIMITS.nodeHeapMb} MB).` : `The engine failed: ${messageOf(error)}`,
      );
    });
    this.#worker.on("exit", (code) => this.#crash(`The snippet's thread exited with code ${code}.`));
    this.#worker.unref();
  }

  listen(listener: ThreadListener | undefined): void {
    this.#listener = listener;
    if (listener) this.#worker.ref();
    else this.#worker.unref();
  }

  post(message: ToGuest): void {
    if (this.alive) this.#worker.postMessage(JSON.stringify(message));
  }

  /** Wakes the thread from an `ask`. */
  answer(answer: Answer): void {
    if (this.alive) this.#answers.postMessage(JSON.stringify(answer));
    Atomics.store(this.#cells, CELL.answered, 1);
    Atomics.notify(this.#cells, CELL.answered);
  }

  /** Ends the run inside the thread. If the thread is stuck or soiled, it is killed. */
  reset(): Promise<void> {
    if (!this.alive) return Promise.resolve();
    return new Promise((resolve) => {
      const end = (reusable: boolean): void => {
        clearTimeout(timer);
        this.listen(undefined);
        if (!reusable) this.kill();
        resolve();
      };
      // The extra turn of the loop lets a reply through that came while Pi itself was busy.
      const timer = setTimeout(() => setImmediate(() => this.#listener === listener && end(false)), STOP_GRACE_MS);
      const listener: ThreadListener = {
        crash: () => end(false),
        message: (message) => {
          if (message.type === "stopped") end(message.reusable);
          else if (message.type === "ask") this.answer({ error: "The run has ended." });
        },
      };
      this.listen(listener);
      this.post({ type: "stop" });
    });
  }

  /** Does not wait: a thread inside `execSync` ends only when its subprocess does. */
  kill(): void {
    if (!this.alive) return;
    this.alive = false;
    Atomics.store(this.#cells, CELL.interrupt, 1);
    Atomics.store(this.#cells, CELL.backlog, -(2 ** 30));
    Atomics.notify(this.#cells, CELL.backlog);
    this.answer({});
    this.#answers.close();
    void this.#worker.terminate();
    this.#worker.unref();
    this.#listener?.crash("The snippet's thread was stopped.");
  }

  #crash(reason: string): void {
    const listener = this.#listener;
    this.#listener = undefined;
    this.kill();
    listener?.crash(reason);
  }

  #receive(json: unknown): void {
    // Node's --watch sends its own objects on this channel.
    if (typeof json !== "string" || !this.alive) return;
    if (this.#unacknowledged++ === 0) {
      setImmediate(() => {
        Atomics.sub(this.#cells, CELL.backlog, this.#unacknowledged);
        Atomics.notify(this.#cells, CELL.backlog);
        this.#unacknowledged = 0;
      });
    }
    try {
      this.#listener?.message(JSON.parse(json));
    } catch (error) {
      this.#crash(`The snippet sent a malformed message: ${messageOf(error)}`);
    }
  }
}
