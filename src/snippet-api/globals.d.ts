// biome-ignore-all lint/suspicious/noExplicitAny: a snippet's tools and stored values are known only when it runs
import type { z as zod } from "zod";
import type {
  Classification,
  GitDiff,
  MergeResult,
  SpawnOptions,
  SpawnResult,
  WorkflowOptions,
  WorkflowResult,
  WorkflowSpec,
} from "./types.ts";

// A snippet is TypeScript with top-level await. Its result is `export default`, `return` or a last expression.
// The tool's `resume: "<runId>"` replays that run's finished children for free, with the same, edited or no code.
// Tool calls and Node code are not replayed: they run again.
// Only an equal prompt replays, so build prompts from `text` and `data`, not from whole results with ids and timings.
// An optional first line: // @options: {"max_output_tokens": 10000, "timeout_ms": 60000}
declare global {
  /** Never rejects. Six children run at once and the rest queue, so `Promise.all` over many is fine. */
  function spawn<T = any>(options: SpawnOptions<T>): Promise<SpawnResult<T>>;
  /** Never rejects. */
  function runWorkflow(spec: WorkflowSpec, options?: WorkflowOptions): Promise<WorkflowResult>;
  /** Applies worktree children's patches to the user's tree, in order. Takes spawn results, run ids or stage outcomes. A patch that breaks `check`, a shell command, is taken out again. */
  function merge(results: unknown, options?: { check?: string }): Promise<MergeResult>;
  /** The working tree against a commit, HEAD by default, with new files. */
  function gitDiff(options?: { base?: string }): Promise<GitDiff>;
  /** All files that match, sorted, relative to the session's directory, without ignored ones. */
  function glob(pattern: string | string[]): Promise<string[]>;
  /** Progress for the user. The model gets it only when the run fails. */
  function log(...values: unknown[]): void;
  const z: typeof zod;

  /** A failed call rejects. `classify` exists once the user has a taxonomy. */
  const tools: {
    classify(args: { taxonomy: string; text: string }): Promise<Classification>;
  } & Record<string, (args?: object) => Promise<any>>;
  /** Signatures of a namespace, a tool, or the matches of a search. "agents" lists agent types, skills and saved programs. */
  function api(...what: (string | { query?: string; namespace?: string; limit?: number })[]): Promise<string>;
  function searchTools(query: string, options?: { limit?: number; namespace?: string }): Promise<typeof ALL_TOOLS>;
  function describeTool(name: string): Promise<string | undefined>;
  function describeNamespace(name: string): Promise<{ name: string; tools: unknown[] } | undefined>;
  const ALL_TOOLS: { name: string; description: string }[];

  /** Adds to the result, as `console.log` does. */
  function text(value: unknown): void;
  /** Shows a base64 `data:` URL or an image block. */
  function image(value: string | { image_url: string } | { type: "image"; data: string; mimeType?: string }): void;
  /** Ends the snippet successfully. */
  function exit(): never;
  /** Keeps up to 2 MiB of JSON in the session if the run succeeds. `undefined` deletes. */
  function store(key: string, value: unknown): void;
  function load(key: string): any;

  /** Decision and image models, as in Pi's docs/codemode.md. */
  const models: {
    getModelsOfType(type: "chat" | "image" | "classifier", provider?: string): Promise<any[]>;
    getAvailableOfType(type: "chat" | "image" | "classifier", provider?: string): Promise<any[]>;
    getModelOfType(type: "chat" | "image" | "classifier", provider: string, id: string): Promise<any>;
    classify(model: object, context: { state: object; questions: object; images?: object[] }): Promise<any>;
    generateImages(model: object, context: { input: object[] }, options?: object): Promise<any>;
  };

  /** Runs and their children. The model sees prompts and results only of its own runs in this session. */
  const fleet: {
    list(options?: { scope?: "session" | "all" }): Promise<any[]>;
    /** A child's has its `transcript`. */
    get(id: string): Promise<any>;
    /** Waits for a background run. `text` is its result, which then comes no second time; `done` is false if time ran out. */
    wait(
      id: string,
      options?: { timeoutMs?: number },
    ): Promise<{ id: string; done: boolean; status: string; text?: string }>;
    cancel(id: string): Promise<{ id: string; done: boolean; status: string; text?: string }>;
  };

  /** The arguments of `/cx`. */
  const args: string[];
  /** What was piped into `pi -p "/cx …"`; otherwise "". */
  const stdin: string;
}
