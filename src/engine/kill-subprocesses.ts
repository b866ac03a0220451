import { execFile } from "node:child_process";
import { readdir, readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { hasCode } from "../base/errors.ts";
import { RUN_MARK } from "./channel.ts";

const run = promisify(execFile);

/** The runs whose shell commands may have left jobs behind. Looking for them is too slow to do after every run. */
const runsWithJobs = new Set<string>();

/** The `NAME=value` by which `killJobs` finds a command's background jobs. */
export function markJobs(runId: string): string {
  runsWithJobs.add(runId);
  return `${RUN_MARK}=${runId}`;
}

/** Resolves to whether any job was still running. Windows cannot show a process's environment, so there they live on. */
export async function killJobs(runId: string): Promise<boolean> {
  return runsWithJobs.delete(runId) && process.platform !== "win32" && killMarked(runId);
}

async function markedProcesses(mark: string): Promise<number[]> {
  if (process.platform !== "linux") {
    const { stdout } = await run("ps", ["-axEww", "-o", "pid=,command="], { maxBuffer: 2 ** 28 });
    return stdout.split("\n").flatMap((line) => (line.includes(mark) ? [Number.parseInt(line, 10)] : []));
  }
  const pids = (await readdir("/proc")).map(Number).filter(Number.isInteger);
  // A process that cannot be read has ended, or is another user's.
  const environments = await Promise.all(pids.map((pid) => readFile(`/proc/${pid}/environ`, "latin1").catch(() => "")));
  return pids.filter((_, index) => environments[index]?.split("\0").includes(mark));
}

/**
 * Ends what a snippet started, grandchildren included. They are found by a mark in their environment, because a
 * thread that is blocked in `execSync` cannot tell its child's id. Windows has no such view and gets the known ids.
 */
export async function killSubprocesses(runId: string, pids: number[]): Promise<void> {
  if (process.platform === "win32") {
    // The parent filter keeps a reused id from hitting a stranger; taskkill fails for those that have ended.
    const filter = `ParentProcessId=${process.pid}`;
    const script = `Get-CimInstance Win32_Process -Filter "${filter}" | ForEach-Object ProcessId`;
    const ours = (await run("powershell", ["-NoProfile", "-Command", script])).stdout.split(/\s+/).map(Number);
    await Promise.allSettled(
      pids.filter((pid) => ours.includes(pid)).map((pid) => run("taskkill", ["/F", "/T", "/PID", `${pid}`])),
    );
    return;
  }
  await killMarked(runId);
}

async function killMarked(runId: string): Promise<boolean> {
  // A process may fork between the look and the kill.
  for (let round = 0; round < 5; round++) {
    const marked = await markedProcesses(`${RUN_MARK}=${runId}`);
    if (marked.length === 0) return round > 0;
    for (const pid of marked) {
      try {
        process.kill(pid, "SIGKILL");
      } catch (error) {
        if (!hasCode(error, "ESRCH")) throw error;
      }
    }
  }
  return true;
}
