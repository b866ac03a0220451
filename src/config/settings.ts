import * as z from "zod";
import { LIMITS } from "./limits.ts";
import { THINKING_LEVELS } from "./thinking-levels.ts";

const BUDGET = "by one run of yours, or by all the model's runs between two of your messages";

function withDefault<T>(type: z.ZodType<T>, value: z.util.NoUndefined<T>, description: string): z.ZodType<T> {
  return type.default(value).describe(description);
}

/** Such a setting can also be left unset by writing null. */
function optional<T>(type: z.ZodType<T>, description: string): z.ZodOptional<z.ZodType<T | undefined>> {
  const orNull = type.nullable().transform((value) => value ?? undefined);
  return orNull.optional().describe(description);
}

/** `npm run schema` writes codemode.schema.json from this; a test keeps the two the same. */
export const configSchema = z.strictObject({
  $schema: z.string().optional(),
  version: z.literal(1).optional(),
  childModel: optional(
    z.string().trim().min(1),
    "The children's default model, as provider/id. Default: the session's.",
  ),
  childThinkingLevel: optional(
    z.enum(THINKING_LEVELS),
    "The children's default thinking level. Default: the session's.",
  ),
  maxConcurrency: withDefault(z.int().min(1).max(64), 6, "Children at once."),
  maxTimeoutMs: optional(
    z.int().min(1).max(LIMITS.timerMs),
    "The longest that a run of the model may take. Default: 30 minutes, and no limit in the background.",
  ),
  node: withDefault(
    z.enum(["auto", "always", "never"]),
    "auto",
    "auto: the model's snippets get Node if the model may run shell commands; where extensions guard tool calls, you are asked first. always: you are not asked.",
  ),
  readOnly: withDefault(
    z.boolean(),
    false,
    "The model's snippets and their children get only read-only tools, and no Node.",
  ),
  maxToolCalls: withDefault(z.int().min(0), 2500, "A snippet's own tool calls in one run."),
  toolCallLimits: withDefault(
    z.record(z.string(), z.int().min(0)),
    {},
    "A snippet's own calls in one run, by tool name.",
  ),
  maxToolConcurrency: withDefault(z.int().min(1), 16, "A snippet's own tool calls at once."),
  auditFile: optional(z.string().min(1), "A file that every audit line is appended to as well."),
  maxSpawns: withDefault(z.int().min(0), 1000, `Children that may be paid for ${BUDGET}.`),
  askAboveUsd: withDefault(
    z.number().min(0),
    5,
    `US dollars that may be spent ${BUDGET}, before you are asked. Not used if maxCostUsd is set.`,
  ),
  maxCostUsd: optional(
    z.number().min(0),
    `US dollars that may be spent ${BUDGET}. CODEMODE_MAX_COST_USD overrides it.`,
  ),
  maxTokens: optional(z.int().min(0), `Tokens that may be spent ${BUDGET}.`),
  worktreeDependencies: withDefault(
    z.array(z.string().min(1)),
    ["node_modules"],
    "Ignored folders that a worktree child which can run commands gets a copy of.",
  ),
  worktreeSetup: optional(
    z.string().min(1),
    "A shell command that runs in each worktree whose child can run commands.",
  ),
  retentionDays: withDefault(z.number().positive(), 7, "Days until records, journals and cache entries are removed."),
});

export type Config = z.infer<typeof configSchema>;
