import type { SpawnSuccess } from "../api/types.ts";
import { LineFile, readLines } from "./files.ts";

export interface Finished {
  /** When the child ended. */
  at: number;
  result: SpawnSuccess;
  /** The repository that its patch applies to. */
  repository?: string;
}

interface Line extends Finished {
  version: 1;
  key: string;
  occurrence: number;
}

/** One request's place in a journal. */
export interface Claim {
  occurrence: number;
  earlier: Finished | undefined;
  commit(finished: Finished): void;
  /** After a failure. The next equal request, which is its retry, gets the same place. */
  release(): void;
}

/** The children that succeeded, by the content of their request and its occurrence among equal ones. */
export class Journal {
  readonly #file: LineFile;
  readonly #onError: (error: unknown) => void;
  readonly #inherited = new Map<string, Line>();
  readonly #places = new Map<string, { next: number; free: number[] }>();

  constructor(path: string, onError: (error: unknown) => void) {
    this.#file = new LineFile(path);
    this.#onError = onError;
  }

  /** Copies an earlier journal in, so that this one is whole even if its run is killed before replaying anything. */
  async inherit(path: string): Promise<void> {
    await readLines<Line>(path, (line) => {
      if (line.version > 1) throw new Error(`${path} was written by a newer release. Update pi-subagent-codemode.`);
      if (typeof line.key !== "string" || line.result?.ok !== true || typeof line.result.text !== "string") return;
      this.#inherited.set(`${line.key}:${line.occurrence}`, line);
      this.#write(line);
    });
  }

  claim(key: string): Claim {
    const places = this.#places.get(key) ?? { next: 0, free: [] };
    this.#places.set(key, places);
    const occurrence = places.free.shift() ?? places.next++;
    const earlier = this.#inherited.get(`${key}:${occurrence}`);
    return {
      occurrence,
      earlier,
      commit: (finished) => {
        if (finished !== earlier) this.#write({ ...finished, version: 1, key, occurrence });
      },
      release: () => void places.free.push(occurrence),
    };
  }

  close(): void {
    this.#file.close();
  }

  #write(line: Line): void {
    try {
      this.#file.append(line);
    } catch (error) {
      this.#onError(error);
    }
  }
}
