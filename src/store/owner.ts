import { readFileSync, statSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { hasCode } from "../base/errors.ts";
import { type Places, RUN_FILES } from "./paths.ts";

const OWN_RUNS = Symbol.for("pi-subagent-codemode.runs");

/** The process that a record belongs to. */
export interface Owner {
  hostPid: number;
  /** Tells a reused process id from the original, where the system shows start times. */
  hostStart?: string;
  hostname?: string;
}

function startOf(pid: number): string | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const [state, ...fields] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return state === "Z" ? "ended" : fields[18];
  } catch {
    // No /proc, or one that hides other users: the id alone has to do.
    return undefined;
  }
}

export const SELF: Owner = { hostPid: process.pid, hostStart: startOf(process.pid), hostname: hostname() };

/** In doubt a process counts as alive, so that its records are left alone. */
export function isAlive(owner: Owner): boolean {
  if (owner.hostname !== undefined && owner.hostname !== SELF.hostname) return true;
  if (!Number.isInteger(owner.hostPid) || owner.hostPid <= 0) return false;
  try {
    process.kill(owner.hostPid, 0);
  } catch (error) {
    if (hasCode(error, "ESRCH")) return false;
  }
  const start = startOf(owner.hostPid);
  return start !== "ended" && (start === undefined || owner.hostStart === undefined || start === owner.hostStart);
}

/** The ids of this process's unfinished runs, whichever session or copy of this module they belong to. */
export const ownRuns: Set<string> = Reflect.get(globalThis, OWN_RUNS) ?? new Set();
Reflect.set(globalThis, OWN_RUNS, ownRuns);

/** A run touches its record this often, which is all that a process on another machine can see of it. */
export const HEARTBEAT_MS = 10_000;
const SILENCE_MS = 60_000;

/** Whether an unsettled record is still being worked on. For our own process the record cannot tell, since a full disk can lose its last write. */
export function isGoing(places: Places, owner: Owner, runId: string): boolean {
  if (owner.hostname === undefined || owner.hostname === SELF.hostname)
    return owner.hostPid === SELF.hostPid && owner.hostStart === SELF.hostStart ? ownRuns.has(runId) : isAlive(owner);
  const touchedAt = statSync(join(places.runs, runId, RUN_FILES.record), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return Date.now() - touchedAt < SILENCE_MS;
}
