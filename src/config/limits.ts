import { LONGEST_TIMER_MS } from "../base/countdown.ts";

const KB = 1024;
const MB = 1024 * KB;
const MINUTE = 60_000;

/** Fixed limits. docs/configuration.md lists them for users. */
export const LIMITS = {
  snippetChars: 512 * KB,
  promptChars: 8 * MB,
  schemaDepth: 64,
  schemaChars: 256 * KB,
  stages: 5000,
  resultBytes: 16 * KB,
  stackBytes: 4 * KB,
  logEntries: 200,
  logBytes: 2 * KB,
  outputChars: 16 * MB,
  outputItems: 100_000,
  storeValueChars: 2 * MB,
  storeRunChars: 32 * MB,
  recordOutputBytes: 64 * KB,
  treeDiffBytes: 64 * KB,
  sandboxHeapBytes: 256 * MB,
  nodeHeapMb: 1024,
  nodeMemoryBytes: 3072 * MB,
  runTimeoutMs: 30 * MINUTE,
  childTimeoutMs: 15 * MINUTE,
  timerMs: LONGEST_TIMER_MS,
} as const;
