// Takes a provider's error apart, so that nothing is decided by text which it has only echoed.

import { parse } from "jsonc-parser";
import { isObject } from "../base/objects.ts";
import type { ProviderFailure } from "../ports.ts";

export interface Facts extends Omit<ProviderFailure, "status"> {
  /** 0 if there is none, as for an error inside a stream. */
  status: number;
  /** The error's codes and the stop reason, in lower case and without spaces. */
  codes: string[];
  /** The provider's own sentence. An echo can follow it, so only its start says what happened. */
  words: string;
  /** The longest wait that a header or the body names. */
  waitMs?: number;
}

/** What Pi's adapters put before the provider's own text. A first group is the status, or else a code. */
const PREFIXES = [
  /^(?:[\w -]{1,40} \()?([45]\d\d)\)?(?::|\s|$)\s*/,
  /^(?:Error Code |got status: )([\w ]+)[:.] /,
  /^(?:Provider (?:stopped with|finish_reason)|[\w ]{1,20} prompt blocked): (\w+)\s*/,
  /^([a-z]+(?:_[a-z]+)+|\w+Exception|(?:Throttling|Validation|Model stream) error): /,
  /^Codex error: /,
];
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const WAIT =
  /(?:try again|retry) (?:in|after) ~?((?:[\d.]{1,20} ?(?:ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hours?)(?![a-z]) ?){1,3})/i;
/** Gateways wrap the provider's error in their own, and Google's library wraps it again. */
const MAX_WRAPPERS = 4;

type Fields = Record<string, unknown>;

const fieldsOf = (value: unknown): Fields => (isObject(value) ? value : {});
const listOf = (value: unknown): Fields[] => (Array.isArray(value) ? value.map(fieldsOf) : []);

/** Reads "35.8s", "1m12s" and "20 min". */
function durationMs(text: string): number {
  let total = 0;
  for (const [, amount, unit = ""] of text.toLowerCase().matchAll(/([\d.]+) ?(ms|milli|[smh])/g))
    total += Number(amount) * (UNIT_MS[unit] ?? 1);
  return total;
}

function addWait(facts: Facts, ms: number): void {
  if (ms >= 0) facts.waitMs = Math.max(facts.waitMs ?? 0, Math.ceil(ms));
}

function addCode(facts: Facts, code: unknown): void {
  if (/^[45]\d\d$/.test(String(code))) facts.status ||= Number(code);
  else if (typeof code === "string") facts.codes.push(code.toLowerCase().replaceAll(" ", "_"));
}

/** Reads the fields in which providers say what went wrong, and no others. Returns the error's text. */
function readBody(facts: Facts, body: unknown): string | undefined {
  const outer = fieldsOf(body);
  const error = typeof outer.error === "string" ? { message: outer.error } : fieldsOf(outer.error ?? outer);
  const metadata = fieldsOf(error.metadata);
  for (const code of [outer.status, error.code, error.type, error.status, metadata.reason]) addCode(facts, code);
  if ("flagged_input" in metadata) addCode(facts, "moderation");
  if (typeof error.resets_at === "number") addWait(facts, error.resets_at * 1000 - Date.now());
  addWait(facts, Number(fieldsOf(outer.headers)["retry-after"]) * 1000);
  for (const { reason, retryDelay, violations } of listOf(error.details)) {
    addCode(facts, reason);
    if (typeof retryDelay === "string") addWait(facts, durationMs(retryDelay));
    for (const { quotaId, quotaValue } of listOf(violations))
      if (/PerDay/.test(String(quotaId)) || quotaValue === "0") addCode(facts, "daily_quota");
  }
  return typeof error.message === "string" ? error.message : undefined;
}

export function factsOf(failure: ProviderFailure): Facts {
  const facts: Facts = { ...failure, status: failure.status ?? 0, codes: [], words: failure.message };
  addCode(facts, failure.stopReason);
  addWait(facts, failure.retryAfterMs ?? -1);
  readBody(facts, failure.event);
  for (const prefix of PREFIXES) {
    const found = prefix.exec(facts.words);
    addCode(facts, found?.[1]);
    facts.words = facts.words.slice(found?.[0].length ?? 0);
  }
  if (/^[\w ]{1,20} prompt blocked: /.test(failure.message)) addCode(facts, "moderation");
  // Pi cuts a long body short, and this parser gives what there is of it.
  for (let depth = 0; depth < MAX_WRAPPERS && /^\s*(\[\s*)?\{/.test(facts.words); depth++)
    facts.words = readBody(facts, [parse(facts.words)].flat()[0]) ?? "";
  return facts;
}

/** The wait, with one that only the sentence names. Ask this only of a limit, whose message echoes nothing. */
export function waitOfLimit({ words, waitMs }: Facts): number | undefined {
  const named = WAIT.exec(words)?.[1];
  return named === undefined ? waitMs : Math.max(waitMs ?? 0, Math.ceil(durationMs(named)) || 0);
}
