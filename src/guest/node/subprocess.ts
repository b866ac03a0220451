import subprocess, { type ChildProcess, type SpawnOptions, type SpawnSyncReturns } from "node:child_process";
import { syncBuiltinESMExports } from "node:module";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { RUN_MARK } from "../../engine/channel.ts";
import { tell } from "../host-calls.ts";
import { printChunk } from "./output.ts";

const LAUNCHERS = ["spawn", "exec", "execFile", "fork", "spawnSync", "execSync", "execFileSync"] as const;

function isInherited(stream: unknown): boolean {
  const fd = typeof stream === "object" && stream !== null && "fd" in stream ? stream.fd : stream;
  return (
    stream === "inherit" || stream === process.stdout || stream === process.stderr || fd === 0 || fd === 1 || fd === 2
  );
}

function launch(name: string, original: (...args: unknown[]) => unknown, given: unknown[]): unknown {
  const args = given.filter((arg, index) => index === 0 || (arg !== undefined && arg !== null));
  let at = args.findIndex((arg, index) => index > 0 && typeof arg === "object" && !Array.isArray(arg));
  if (at < 0) {
    at = args.length - (typeof args.at(-1) === "function" ? 1 : 0);
    args.splice(at, 0, {});
  }
  const options = args[at] as SpawnOptions & { silent?: boolean };
  const wanted = options.stdio ?? (name === "fork" && !options.silent ? "inherit" : "pipe");
  const streams: unknown[] = Array.isArray(wanted)
    ? wanted
    : [wanted, wanted, wanted, ...(name === "fork" ? ["ipc"] : [])];
  // Inherited streams are Pi's own: its keyboard, and its screen or RPC stream.
  const stdio = streams.map((stream, fd) => (isInherited(stream) ? (fd === 0 ? "ignore" : "pipe") : stream));
  const captured = [1, 2].filter((fd) => isInherited(streams[fd]));
  const env = { ...(options.env ?? process.env), [RUN_MARK]: process.env[RUN_MARK] };
  args[at] = { ...options, stdio, env, cwd: options.cwd instanceof URL ? options.cwd : resolve(options.cwd ?? ".") };

  tell({ type: "subprocess" });
  if (name.endsWith("Sync")) return runSync(() => original(...args), captured);
  const started = original(...args) as ChildProcess & { child?: ChildProcess };
  const child = started.child ?? started;
  tell({ type: "subprocess", pid: child.pid });
  for (const fd of captured) child.stdio[fd]?.on("data", printChunk);
  return started;
}

function runSync(run: () => unknown, captured: number[]): unknown {
  const relay = (ended: unknown): void => {
    const output = (ended as Partial<SpawnSyncReturns<unknown>> | null)?.output ?? [
      null,
      ended instanceof Error ? null : ended,
    ];
    for (const fd of captured)
      if (typeof output[fd] === "string" || Buffer.isBuffer(output[fd])) printChunk(output[fd]);
  };
  try {
    const result = run();
    relay(result);
    return result;
  } catch (error) {
    relay(error);
    throw error;
  }
}

/** Marks each subprocess for the host to end with the run, and keeps it off Pi's terminal. */
export function trackSubprocesses(): void {
  for (const name of LAUNCHERS) {
    const original = subprocess[name] as (...args: unknown[]) => unknown;
    const tracked = (...args: unknown[]): unknown => launch(name, original, args);
    const promised = Reflect.get(original, promisify.custom);
    if (promised) Reflect.set(tracked, promisify.custom, (...args: unknown[]) => launch(name, promised, args));
    Object.assign(subprocess, { [name]: tracked });
  }
  syncBuiltinESMExports();
}
