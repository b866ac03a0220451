import { spawn } from "node:child_process";
import { once } from "node:events";
import { onAbort, sleep } from "../base/abort.ts";
import { hasCode } from "../base/errors.ts";
import { REPOSITORY_VARIABLES } from "./git.ts";

const SETUP_MINUTES = 15;

/** Runs the user's `worktreeSetup` command in a child's tree. Throws with the end of its output if it fails. */
export async function runSetup(command: string, root: string, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.includes(name)));
  const detached = process.platform !== "win32";
  const shell = spawn(command, { cwd: root, env, shell: true, detached, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [shell.stdout, shell.stderr])
    stream.on("data", (chunk) => {
      output = (output + chunk).slice(-2000);
    });
  const stop = (): void => {
    try {
      if (shell.pid) process.kill(detached ? -shell.pid : shell.pid, "SIGKILL");
    } catch (error) {
      if (!hasCode(error, "ESRCH", "EPERM")) throw error;
    }
  };
  const drained = new AbortController();
  shell.on("close", () => drained.abort());
  const timer = setTimeout(stop, SETUP_MINUTES * 60_000);
  const undo = onAbort(signal, stop);
  const [code] = await once(shell, "exit").finally(() => {
    undo();
    clearTimeout(timer);
  });
  // Nothing that it started may go on writing into the tree.
  stop();
  await sleep(1000, drained.signal);
  signal?.throwIfAborted();
  if (code === 0) return;
  const ending = code === null ? `was killed, or took over ${SETUP_MINUTES} minutes` : `ended with code ${code}`;
  throw new Error(`The worktreeSetup command (${command}) ${ending}. Fix it in codemode.json.\n${output}`.trim());
}
