import { explainLine } from "../compile/explain-error.ts";
import { SourceError } from "../compile/parse.ts";
import { LIMITS } from "../config/limits.ts";
import type { Source } from "../store/records.ts";
import type { SnippetText } from "./discover.ts";
import { fillPlaceholders } from "./placeholders.ts";

/** What a run gets of a saved file. A workflow script has no placeholders, so its prompts stay as they are written. */
export function sourceOf({ code, isWorkflow }: SnippetText, file: string, args: string[]): Source {
  try {
    return { code: isWorkflow || code.length > LIMITS.snippetChars ? code : fillPlaceholders(code, args), file, args };
  } catch (error) {
    if (!(error instanceof SourceError)) throw error;
    const { message, line, excerpt } = explainLine(error.message, error.line, code);
    throw new Error(`${message}\nat ${file}, line ${line}:\n${excerpt}`);
  }
}
