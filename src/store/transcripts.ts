import { createReadStream } from "node:fs";
import { join } from "node:path";
import { unlessMissing } from "../base/errors.ts";
import { parseLine } from "../base/files.ts";
import { type Places, RUN_FILES } from "./paths.ts";
import { runIdOf } from "./read-records.ts";
import type { TranscriptLine } from "./records.ts";

/** Follows one child through its run's transcript file, whichever process writes it. */
export class TranscriptReader {
  readonly lines: TranscriptLine[] = [];
  readonly #path: string;
  readonly #mark: string;
  #offset = 0;

  constructor(places: Places, childId: string) {
    this.#path = join(places.runs, runIdOf(childId), RUN_FILES.transcripts);
    this.#mark = `"child":${JSON.stringify(childId)},`;
  }

  /** Reads the whole lines that were added since the last call. Calls must not overlap. */
  async read(): Promise<void> {
    let rest = Buffer.alloc(0);
    try {
      for await (const chunk of createReadStream(this.#path, { start: this.#offset, highWaterMark: 1 << 20 })) {
        const bytes = Buffer.concat([rest, chunk]);
        const whole = bytes.lastIndexOf("\n") + 1;
        for (const text of bytes.toString("utf8", 0, whole).split("\n")) {
          const line = text.slice(0, 100).includes(this.#mark) ? parseLine<TranscriptLine>(text) : undefined;
          if (typeof line?.text === "string") this.lines.push(line);
        }
        this.#offset += whole;
        rest = bytes.subarray(whole);
      }
    } catch (error) {
      unlessMissing(error);
    }
  }
}
