import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { CELL, type ThreadData } from "../engine/channel.ts";

// A thread's end of the channel.

/** A snippet that sends in a loop waits here, so the host handles at most this many messages a turn of its loop. */
const MAX_BACKLOG = 16;

export const data = workerData as ThreadData;
export const port = parentPort as MessagePort;
const { cells } = data;

export function send(json: string): void {
  for (let backlog = Atomics.load(cells, CELL.backlog); backlog >= MAX_BACKLOG; ) {
    Atomics.wait(cells, CELL.backlog, backlog);
    backlog = Atomics.load(cells, CELL.backlog);
  }
  Atomics.add(cells, CELL.backlog, 1);
  port.postMessage(json);
}

export function ask(json: string): string {
  Atomics.store(cells, CELL.answered, 0);
  send(json);
  Atomics.wait(cells, CELL.answered, 0);
  return receiveMessageOnPort(data.answers)?.message ?? '{"error":"The run has ended."}';
}

export function builtFile(name: string): Uint8Array {
  const file = data.files[name];
  if (!file) throw new Error(`dist/guest/${name} is missing. Build the package again.`);
  return file;
}
