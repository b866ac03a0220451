import { LineFile, readLines } from "../base/files.ts";
import type { Revision } from "../engine/protocol.ts";
import type { SpawnSuccess } from "../snippet-api/types.ts";

export interface Finished {
  /** When the child ended. */
  at: number;
  result: SpawnSuccess;
  /** The repository that its patch applies to. */
  repository?: string;
  revision?: Revision;
  /** It was made in a resumed run. */
  redone?: boolean;
}

/** In place of a tree's name: a child has begun to edit it. */
const EDITING = "editing";

/** The working tree's diff, as a gate saw it or a `sharesTree` stage left it. */
interface TreeLine {
  version: 1;
  tree: string;
  diff: string;
}

interface Line extends Finished {
  version: 1;
  key: string;
  occurrence: number;
}

/** One request's place in a journal. */
export interface Claim {
  /** The journal has inherited from an earlier one. */
  resumes: boolean;
  occurrence: number;
  earlier: (Finished & { revisedWith?: string }) | undefined;
  /** Before a child of a `sharesTree` stage starts. */
  beginEdit(): void;
  commit(finished: Finished): void;
  /** After a failure. The next equal request, which is its retry, gets the same place. */
  release(): void;
}

/** The children that succeeded, by the content of their request and its occurrence among equal ones. */
export class Journal {
  readonly #file: LineFile;
  readonly #onError: (error: unknown) => void;
  readonly #inherited = new Map<string, Line>();
  readonly #feedback = new Map<string, string>();
  readonly #trees = new Map<string, string>();
  readonly #places = new Map<string, { next: number; free: number[] }>();

  constructor(path: string, onError: (error: unknown) => void) {
    this.#file = new LineFile(path);
    this.#onError = onError;
  }

  /** Copies an earlier journal in, so that this one is whole even if its run is killed before replaying anything. */
  async inherit(path: string): Promise<void> {
    await readLines<Line | TreeLine>(path, (line) => {
      if (line.version > 1) throw new Error(`${path} was written by a newer release. Update pi-subagent-codemode.`);
      if ("tree" in line) {
        // Deleted first, so that the map keeps the order of the states.
        this.#trees.delete(line.tree);
        this.#trees.set(line.tree, line.diff);
        this.#write(line);
        return;
      }
      if (typeof line.key !== "string" || line.result?.ok !== true || typeof line.result.text !== "string") return;
      this.#inherited.set(`${line.key}:${line.occurrence}`, line);
      if (line.revision) this.#feedback.set(line.revision.of, line.revision.feedback);
      this.#write(line);
    });
  }

  claim(key: string): Claim {
    const places = this.#places.get(key) ?? { next: 0, free: [] };
    this.#places.set(key, places);
    const occurrence = places.free.shift() ?? places.next++;
    const line = this.#inherited.get(`${key}:${occurrence}`);
    const earlier = line && { ...line, revisedWith: this.#feedback.get(line.result.runId) };
    return {
      resumes: this.#inherited.size > 0,
      occurrence,
      earlier,
      beginEdit: () => this.#write({ version: 1, tree: EDITING, diff: "" }),
      commit: (finished) => {
        const { at, result, repository, revision, redone } = finished;
        if (finished !== earlier)
          this.#write({ at, result, repository, revision, redone, version: 1, key, occurrence });
      },
      release: () => void places.free.push(occurrence),
    };
  }

  /** The diff that the earlier run saw at this point, unless somebody else has changed the tree since. */
  earlierTree(tree: string, now: string): string | undefined {
    const states = [...this.#trees.keys()];
    const earlier = this.#trees.get(tree);
    if (earlier === undefined) return undefined;
    if (states.slice(states.indexOf(tree)).some((state) => state !== EDITING && this.#trees.get(state) === now))
      return earlier;
    // An edit that was cut short left no diff to compare with, so it has to do that the changed files still are.
    const files = earlier.match(/^diff --git .*\n/gm) ?? [];
    return states.at(-1) === EDITING && files.every((file) => now.includes(file)) ? earlier : undefined;
  }

  keepTree(tree: string, diff: string): void {
    if (this.#trees.get(tree) !== diff) this.#write({ version: 1, tree, diff });
  }

  close(): void {
    this.#file.close();
  }

  #write(line: Line | TreeLine): void {
    try {
      this.#file.append(line);
    } catch (error) {
      this.#onError(error);
    }
  }
}
