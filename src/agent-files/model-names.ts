import { THINKING_LEVELS } from "../config/thinking-levels.ts";
import type { ThinkingLevel } from "../snippet-api/types.ts";

/** Splits `model:level`. `inherit` names no model, and Claude Code's `[1m]` is no part of a name. */
export function splitModel(written: string | undefined): { model?: string; level?: ThinkingLevel } {
  const level = THINKING_LEVELS.find((each) => written?.endsWith(`:${each}`));
  const model = (level ? written?.slice(0, -level.length - 1) : written)?.replace(/\[\w+\]$/, "");
  return { model: /^(inherit|default|)$/i.test(model ?? "") ? undefined : model, level };
}

/** The names under which the session may know a model, best first. Providers differ over dates and dots in an id. */
export function modelCandidates(name: string, providers: string[]): string[] {
  const undated = name.replace(/-\d{8}$/, "");
  const spellings = [name, undated, undated.replace(/(?<=\d)\.(?=\d)/g, "-"), undated.replace(/(?<=\d)-(?=\d)/g, ".")];
  const qualified = (spelling: string): string[] =>
    spelling.includes("/") ? [spelling] : providers.map((provider) => `${provider}/${spelling}`);
  return [...new Set(spellings.flatMap(qualified))];
}
