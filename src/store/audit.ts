import { join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { LineFile } from "../base/files.ts";
import { RUN_FILES } from "./paths.ts";
import type { RunRecord } from "./records.ts";

/** A run's audit log, and its copy in the durable file if the user named one. */
export class Audit {
  readonly #run: RunRecord;
  readonly #note: (topic: string, text: string) => void;
  readonly #own: LineFile;
  readonly #durable: LineFile | undefined;
  readonly #halt: (reason: string) => void;
  #sequence = 0;

  /** `halt` is called when the durable file cannot be written. */
  constructor(
    run: RunRecord,
    folder: string,
    durablePath: string | undefined,
    note: (topic: string, text: string) => void,
    halt: (reason: string) => void,
  ) {
    this.#run = run;
    this.#note = note;
    this.#own = new LineFile(join(folder, RUN_FILES.audit));
    this.#durable = durablePath ? new LineFile(durablePath) : undefined;
    this.#halt = halt;
  }

  write(type: "run_start" | "tool_call" | "run_end", fields: object): void {
    const { id, sessionId } = this.#run;
    const line = {
      version: 1,
      type,
      time: new Date().toISOString(),
      run: id,
      session: sessionId,
      seq: ++this.#sequence,
      ...fields,
    };
    try {
      this.#own.append(line);
    } catch (error) {
      this.#note("audit", `The run's audit log is incomplete: ${messageOf(error)}`);
    }
    try {
      this.#durable?.append(line);
    } catch (error) {
      const reason = `The audit file ${this.#durable?.path} cannot be written (${messageOf(error)}). Fix it, or change auditFile or CODEMODE_AUDIT_FILE.`;
      if (type === "run_end") this.#note("auditFile", reason);
      else this.#halt(reason);
    }
  }

  close(): void {
    this.#own.close();
    this.#durable?.close();
  }
}
