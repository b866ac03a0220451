import * as z from "zod";
import { LIMITS } from "./limits.ts";
import { THINKING_LEVELS } from "./thinking-levels.ts";

/** What `spawn` and a workflow's stage have in common. */
export const childOptions = z
  .strictObject({
    agent: z.string(),
    agentType: z.string().trim().min(1),
    skills: z.array(z.string()),
    model: z.string().trim().min(1),
    thinkingLevel: z.enum(THINKING_LEVELS),
    tools: z.array(z.string()),
    systemPrompt: z.string().max(LIMITS.promptChars),
    outputSchema: z.looseObject({}, "expected a JSON Schema object or a zod schema"),
    text: z.boolean(),
    cwd: z.string(),
    timeoutMs: z.number().positive(),
    maxTurns: z.int().min(1),
    maxToolCalls: z.int().min(0),
    // The guest keeps a real signal to itself.
    signal: z.never("expected an AbortSignal"),
    includeContextFiles: z.boolean(),
    cache: z.boolean(),
    worktree: z.boolean(),
    from: z.string('expected a spawn\'s result, its runId, or "parent"'),
    files: z.array(z.string().min(1)),
  })
  .partial();

export const spawnOptions = z.strictObject({
  prompt: z.string().max(LIMITS.promptChars).regex(/\S/, "must not be empty"),
  ...childOptions.shape,
});

export type Options = z.infer<typeof spawnOptions>;
