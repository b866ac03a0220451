// Sent with every request of the parent, so each word costs money. The full reference is api("codemode").
import { nearest } from "../base/text.ts";

export const DESCRIPTION = `Run a TypeScript snippet that orchestrates subagents and tools. Only what it returns (16 KB) or prints comes back, so filter and merge in code.

spawn({prompt, outputSchema | text: true, files?, from?, tools?, model?, systemPrompt?, includeContextFiles?, agentType?, skills?, cwd?, maxTurns?, cache?, worktree?}) runs a subagent that sees only its prompt and files. Never rejects: gives {ok: true, text, data} or {ok: false, kind, error}; report failures. tools default to read, grep, find, ls. from: an earlier result, to continue its conversation. Spawns queue, so start all at once. To save money, attach files, put shared text first and batch small items.
const files = await glob('src/**/*.ts'); // sorted, without ignored files
const rs = await Promise.all(files.map(f => spawn({prompt: \`List the bugs in \${f}\`, files: [f], outputSchema: z.object({bugs: z.array(z.string())})})));
return rs.map((r, i) => ({file: files[i], ...(r.ok ? r.data : {error: r.error})}));
With worktree: true it edits a copy and gives patchPath, changedFiles. await merge(results, {check?: command}) applies those that fit and do not break check, giving {ok, applied: [{files}], conflicts: [{files, cause}]}.

runWorkflow({name, stages: [{id, prompt: string | (ctx, item) => string, needs?, foreach?: array | {from: id, pick?: outcome => array}, maxFailures?, gate?: (outcome, ctx) => true | {revise: string}, maxGateAttempts?, retries?, sharesTree? (if it edits), ...spawn options}]}) gives {ok, outcomes: {[id]: {ok, output, data, error, attempts, items?}}}. A stage follows the previous one unless it has needs; ctx.results[id] has earlier outcomes. With foreach, files may be item => paths, and data is an array (after maxFailures, of the successes only).

await tools.<name>(args) calls your tools and rejects on failure, but bash gives {output, exit_code}: check it. read, grep({pattern, path?, glob?}), find and ls give uncut text, '' for no match. grep's lines are 'file:line: text'; found paths are relative to path. await gitDiff({base?}) gives {files: [{path, status, diff}]}.
return await api('codemode') gives the full reference, api('agents') the agent types, api(tool | {query}) signatures.
Also: console.log(), log() (progress, which only the user sees), store(key, value)/load(key) across calls, fleet.wait(id)/cancel(id). Node works only if you may run bash.`;

export const PROMPT_SNIPPET = "Orchestrate subagents and batch tool calls in code";

/** Flat and without unions, which some providers reject. `code` may be left out with `resume` or `name`. */
export const PARAMETERS = {
  type: "object",
  properties: {
    code: { type: "string" },
    label: { type: "string" },
    timeoutMs: { type: "number", description: "Default 1800000" },
    resume: { type: "string", description: "A run's id: finished subagents replay free. code is optional" },
    background: { type: "boolean", description: "Gives the run's id now; the result arrives later by itself" },
    name: { type: "string", description: "A saved snippet or workflow, instead of code" },
    args: { type: "string", description: "For name: JSON or words" },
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

/** Models fill optional fields with null, "" or 0, and all three mean "not given". Throws for an unknown parameter. */
export function dropEmpty(args: unknown): ToolParams {
  const isGiven = ([, value]: [string, unknown]): boolean =>
    value !== null && value !== 0 && !(typeof value === "string" && value.trim() === "");
  const given = Object.fromEntries(Object.entries(args ?? {}).filter(isGiven));
  const known = Object.keys(PARAMETERS.properties);
  const unknown = Object.keys(given).find((name) => !known.includes(name));
  if (unknown !== undefined) {
    const meant = nearest(unknown, known);
    throw new Error(
      `codemode has no parameter "${unknown}", so nothing ran. ${meant ? `Did you mean ${meant}? ` : ""}It takes ${known.join(", ")}.`,
    );
  }
  // Told that `args` may be JSON, a model often sends the value itself.
  return typeof given.args === "object" ? { ...given, args: JSON.stringify(given.args) } : given;
}
