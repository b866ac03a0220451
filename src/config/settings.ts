import type { ThinkingLevel } from "../snippet-api/types.ts";

export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

export interface Config {
  childModel?: string;
  childThinkingLevel?: ThinkingLevel;
  maxConcurrency: number;
  maxTimeoutMs?: number;
  node: "auto" | "always" | "never";
  readOnly: boolean;
  maxToolCalls: number;
  toolCallLimits: Record<string, number>;
  maxToolConcurrency: number;
  auditFile?: string;
  maxSpawns: number;
  askAboveUsd: number;
  maxCostUsd?: number;
  maxTokens?: number;
  retentionDays: number;
  worktreeDependencies: string[];
  worktreeSetup?: string;
}

export const DEFAULTS: Config = {
  maxConcurrency: 6,
  node: "auto",
  readOnly: false,
  maxToolCalls: 2500,
  toolCallLimits: {},
  maxToolConcurrency: 16,
  maxSpawns: 1000,
  askAboveUsd: 5,
  retentionDays: 7,
  worktreeDependencies: ["node_modules"],
};
