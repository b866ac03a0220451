// Sent with every request of the parent, so each word costs money. The full reference is api("codemode").

export const DESCRIPTION = `Run a TypeScript snippet that orchestrates subagents and tools. Top-level await works. Only its result (export default or return; 16 KB) and console output come back, so filter and merge in code.

spawn({prompt, outputSchema | text: true, tools?, model?, systemPrompt?, cwd?, maxTurns?, cache?, worktree?}) runs a subagent that sees only its prompt. outputSchema (JSON Schema, or zod with the global z) or text: true is required. tools default to read, grep, find, ls. Never rejects: resolves to {ok: true, text, data, usage} or {ok: false, kind, error}. Spawns queue, so start all at once:
const rs = await Promise.all(files.map(f => spawn({prompt: \`Audit \${f}\`, outputSchema: z.object({bugs: z.array(z.string())})})));
export default rs.map((r, i) => ({file: files[i], ...(r.ok ? r.data : {error: r.error})}));

runWorkflow({name, stages: [{id, prompt: string | (ctx, item) => string, needs?, foreach?: array | {from, pick?: outcome => array}, gate?: (outcome, ctx) => true | {revise}, retries?, sharesTree?, ...spawn options}]}) resolves to {ok, outcomes: {[id]: {ok, output, data, error}}}. A stage follows the previous one unless it has needs; earlier outcomes are in ctx.results[id].

await tools.<name>(args) calls your tools, grep/find/ls ({pattern, path}) and those of the codemode section; it gives text or structured data, and rejects on failure. return await api("codemode") gives the full reference; api(namespace | tool | {query}) gives tool signatures.
Also: log() for progress, text(), image(), exit(), store(key, value)/load(key) across calls, models, fleet. It runs in a sandbox; Node imports and globals work only if you may run bash.`;

export const PROMPT_SNIPPET = "Orchestrate subagents and batch tool calls in code";

/** Flat and without unions, which some providers reject. `code` may be left out with `resume`. */
export const PARAMETERS = {
  type: "object",
  properties: {
    code: { type: "string" },
    label: { type: "string", description: "Short title" },
    timeoutMs: { type: "number", description: "Default 600000" },
    resume: {
      type: "string",
      description: "An earlier run's id: its finished subagents replay free. code is then optional",
    },
  },
};

export interface ToolParams {
  code?: string;
  label?: string;
  timeoutMs?: number;
  resume?: string;
  background?: boolean;
  /** A saved snippet or workflow, in place of `code`. */
  name?: string;
  args?: unknown;
}

/** Models fill optional fields with null, "" or 0, and all three mean "not given". */
export function dropEmpty(args: unknown): ToolParams {
  const isGiven = ([, value]: [string, unknown]): boolean =>
    value !== null && value !== 0 && !(typeof value === "string" && value.trim() === "");
  return Object.fromEntries(Object.entries(args ?? {}).filter(isGiven));
}
