import { writeSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { sleep } from "../base/abort.ts";
import { hasCode } from "../base/errors.ts";
import { inert } from "../base/text.ts";
import { CONSOLE_ENTRY } from "./names.ts";
import { release } from "./release/chosen.ts";

/** Pi sends `process.stdout` to stderr in print mode, so this writes to the descriptor, which may be a slow pipe. */
export async function writeStdout(text: string): Promise<void> {
  const bytes = Buffer.from(process.stdout.isTTY ? inert(text) : text);
  for (let at = 0; at < bytes.length; ) {
    try {
      at += writeSync(1, bytes, at);
    } catch (error) {
      // The reader has what it wanted, as with `| head`.
      if (hasCode(error, "EPIPE")) return;
      if (!hasCode(error, "EAGAIN")) throw error;
      await sleep(2);
    }
  }
}

export function writeStderr(text: string): void {
  process.stderr.write(`${inert(text)}\n`);
}

/** With `-c`, print mode ends by printing the model's last answer again, unless another message follows it. */
export function suppressOldAnswer(pi: ExtensionAPI, ctx: ExtensionContext): void {
  const last = ctx.sessionManager.getEntries().findLast(({ type }) => type === "message" || type === "custom_message");
  if (last?.type === "message" && last.message.role === "assistant")
    pi.sendMessage({ customType: CONSOLE_ENTRY, content: "", display: false });
}

/** A command's answer, wherever this mode shows one. With no UI an error also sets the exit code. */
export async function say(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  text: string,
  level: "info" | "warning" | "error" = "info",
): Promise<void> {
  const mode = release.modeOf(ctx);
  if (mode === "tui" || mode === "rpc") return ctx.ui.notify(inert(text), level);
  if (level === "error") process.exitCode ||= 1;
  if (mode === "print") suppressOldAnswer(pi, ctx);
  if (mode === "print" && level === "info") await writeStdout(`${inert(text)}\n`);
  else writeStderr(text);
}
