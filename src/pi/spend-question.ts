import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import type { SpendAnswer, SpendQuestion } from "../ports.ts";
import type { PiSession } from "./pi-session.ts";

export async function askToSpend(
  _session: PiSession,
  _ctx: ExtensionContext,
  _question: SpendQuestion,
  _signal: AbortSignal,
): Promise<SpendAnswer> {
  return undefined;
}
