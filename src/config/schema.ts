import * as z from "zod";
import { parseUserJson } from "../base/user-json.ts";
import { validate } from "../base/validate.ts";
import { LIMITS } from "./limits.ts";
import { type Config, DEFAULTS, THINKING_LEVELS } from "./settings.ts";

const BUDGET = "by one run of yours, or by all the model's runs between two of your messages";

const DESCRIBED = {
  childModel: [z.string().trim().min(1), "The children's default model, as provider/id. Default: the session's."],
  childThinkingLevel: [z.enum(THINKING_LEVELS), "The children's default thinking level. Default: the session's."],
  maxConcurrency: [z.int().min(1).max(64), "Children at once."],
  maxTimeoutMs: [
    z.int().min(1).max(LIMITS.timerMs),
    "The longest that a run of the model may take. Default: 30 minutes, and no limit in the background.",
  ],
  node: [
    z.enum(["auto", "always", "never"]),
    "auto: the model's snippets get Node if the model may run shell commands; where extensions guard tool calls, you are asked first. always: you are not asked.",
  ],
  readOnly: [z.boolean(), "The model's snippets and their children get only read-only tools, and no Node."],
  maxToolCalls: [z.int().min(0), "A snippet's own tool calls in one run."],
  toolCallLimits: [z.record(z.string(), z.int().min(0)), "A snippet's own calls in one run, by tool name."],
  maxToolConcurrency: [z.int().min(1), "A snippet's own tool calls at once."],
  auditFile: [z.string().min(1), "A file that every audit line is appended to as well."],
  maxSpawns: [z.int().min(0), `Children that may be paid for ${BUDGET}.`],
  askAboveUsd: [
    z.number().min(0),
    `US dollars that may be spent ${BUDGET}, before you are asked. Not used if maxCostUsd is set.`,
  ],
  maxCostUsd: [z.number().min(0), `US dollars that may be spent ${BUDGET}. CODEMODE_MAX_COST_USD overrides it.`],
  maxTokens: [z.int().min(0), `Tokens that may be spent ${BUDGET}.`],
  worktreeDependencies: [
    z.array(z.string().min(1)),
    "Ignored folders that a worktree child which can run commands gets a copy of.",
  ],
  worktreeSetup: [z.string().min(1), "A shell command that runs in each worktree whose child can run commands."],
  retentionDays: [z.number().positive(), "Days until records, journals and cache entries are removed."],
} satisfies Record<keyof Config, [z.ZodType, string]>;

/** `npm run schema` writes codemode.schema.json from this; a test keeps the two the same. */
export const configSchema = z.strictObject({
  $schema: z.string().optional(),
  version: z.literal(1).optional(),
  ...Object.fromEntries(
    Object.entries(DESCRIBED).map(([key, [type, description]]) => {
      const fallback = DEFAULTS[key as keyof Config];
      return [
        key,
        fallback === undefined
          ? type.nullish().meta({ description })
          : type.optional().meta({ description, default: fallback }),
      ];
    }),
  ),
});

export function parseConfig(text: string, path: string): Partial<Config> {
  const json = parseUserJson(text, path);
  const given = validate(configSchema, json === undefined ? {} : json, `Fix ${path}`);
  return Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
}
