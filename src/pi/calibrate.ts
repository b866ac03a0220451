import { type ExtensionContext, getAgentDir } from "@mariozechner/pi-coding-agent";
import { calibrateCommand } from "../classify/cli.ts";
import { splitArguments } from "../snippets/arguments.ts";
import type { PiSession } from "./pi-session.ts";
import { say } from "./say.ts";

export async function calibrateInPi({ pi }: PiSession, ctx: ExtensionContext, line: string): Promise<void> {
  const { code, text } = await calibrateCommand(splitArguments(line), ctx.cwd, getAgentDir());
  if (!ctx.hasUI) process.exitCode = code;
  await say(pi, ctx, text.replaceAll("codemode-calibrate", "/calibrate"), code === 2 ? "error" : "info");
}
