// What is particular to shell commands: jobs that outlive them, and output that Pi has cut.
import { readFile, stat } from "node:fs/promises";
import { unlessMissing } from "../../base/errors.ts";
import { type Caller, textOf } from "../../ports.ts";
import type { HookedResult } from "./guards.ts";
import { SHELL_NOTICE, WHOLE_BYTES } from "./notices.ts";
import type { Args } from "./paths.ts";

const EXIT_STATUS = /\s*Command exited with code (\d+)$/;

/** A false alarm, such as an `&` inside quotes, costs only a look for jobs at the end of the run. */
export function mayStartJob({ command }: Args): boolean {
  return /(?<![&|<>])&(?![&>])|\b(nohup|setsid|coproc)\b/.test(String(command));
}

/** The mark shares the command's first line, so that the shell's messages keep their line numbers. */
export function withJobsMarked(args: Args, { markJobs }: Caller): Args {
  return markJobs && mayStartJob(args) ? { ...args, command: `export ${markJobs()}; ${args.command}` } : args;
}

/** A command's result as Pi 1.x structures it, from its text alone. */
export function commandResultOf({ content, isError }: HookedResult): object | undefined {
  const text = textOf(content);
  const status = isError ? EXIT_STATUS.exec(text.slice(-200)) : undefined;
  if (isError && !status) return undefined;
  const notice = SHELL_NOTICE.exec(text);
  const output = text.slice(0, notice?.index ?? text.length - (status?.[0].length ?? 0));
  return {
    output: output === "(no output)" ? "" : output,
    truncated: notice !== null,
    exit_code: Number(status?.[1] ?? 0),
  };
}

/**
 * The result with all of the output, which Pi has saved to a file. Undefined if nothing was cut or the file is no use.
 * The path comes from Pi's details and never from the text, which the command could have made up.
 */
export async function withWholeOutput(result: HookedResult): Promise<HookedResult | undefined> {
  const structured = result.structuredContent as object | undefined;
  const path = (result.details as { fullOutputPath?: unknown } | undefined)?.fullOutputPath;
  if (typeof path !== "string") return undefined;
  const size = (await stat(path).catch(unlessMissing))?.size;
  if (size === undefined || size > WHOLE_BYTES) return undefined;
  const output = await readFile(path, "utf8");
  const status = result.isError ? (EXIT_STATUS.exec(textOf(result.content).slice(-200))?.[0] ?? "") : "";
  return {
    content: [{ type: "text", text: output + status }],
    structuredContent: structured && { ...structured, output, truncated: false, full_output_path: undefined },
    isError: result.isError,
  };
}
