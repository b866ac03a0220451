// How Pi's tools spell paths, and what a path means for a caller outside the session's directory.
import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { movedPath, pathWithin } from "../../base/files.ts";
import type { Caller } from "../../ports.ts";
import { release } from "../release/chosen.ts";
import { kindOf } from "./inventory.ts";

export type Args = Record<string, unknown>;

/** The file or folder that a call of a file tool means. */
export function targetOf(tool: string, args: unknown, cwd: string): string | undefined {
  const kind = kindOf(tool);
  if (kind === "shell" || kind === "other") return undefined;
  const path = release.toolPath(String((args as Args | undefined)?.path ?? ""));
  return path.startsWith("file:///") ? fileURLToPath(path) : resolve(cwd, path.replace(/^~(?=$|[\\/])/, homedir));
}

/** The call as the session's own model would have to write it. Undefined if that is how it is written. */
export function spelledForSession(tool: string, args: Args, caller: Caller, sessionCwd: string): Args | undefined {
  const target = targetOf(tool, args, caller.originOf(caller.cwd));
  const meant = target && caller.originOf(target);
  if (!meant || targetOf(tool, args, sessionCwd) === meant) return undefined;
  const path = pathWithin(sessionCwd, meant) ?? meant;
  return { ...args, path: targetOf(tool, { path }, sessionCwd) === meant ? path : meant };
}

function quoteForBash(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/**
 * The arguments that the tool gets, once the hooks have seen them as they were written. In a worktree, a path into
 * the project means its copy. An extension's tool may ignore the directory that it is given, so it is told outright.
 */
export function placeCall(tool: string, args: Args, { cwd, copy, originOf }: Caller, mustBeTold: boolean): Args {
  const target = targetOf(tool, args, cwd);
  if (target !== undefined) {
    if (!copy || pathWithin(copy.path, target) !== undefined) return mustBeTold ? { ...args, path: target } : args;
    // What lies beside the copy is removed with it, so `../x` means what lies beside the project.
    const meant = targetOf(tool, args, originOf(cwd)) as string;
    return { ...args, path: movedPath(meant, copy.of, copy.path) ?? meant };
  }
  if (kindOf(tool) !== "shell" || typeof args.command !== "string") return args;
  const inherited = copy?.hiddenVariables.filter((name) => name in process.env) ?? [];
  const [enter, unset] =
    tool === "bash"
      ? [`cd ${quoteForBash(cwd)} || exit 1`, "unset "]
      : [`Set-Location -ErrorAction Stop -LiteralPath '${cwd.replace(/['‘’‚‛]/g, "$&$&")}'`, "Remove-Item Env:"];
  const lines = [...(mustBeTold ? [enter] : []), ...inherited.map((name) => unset + name), args.command];
  return { ...args, command: lines.join("\n") };
}
