// What each failure of a provider means. docs/providers.md has the same table for users.
import type { ProviderFailure } from "../ports.ts";
import { type Facts, factsOf, waitOfLimit } from "./error-facts.ts";

export type Remedy =
  /** The same request goes again, under the user's `retry` settings. */
  | "retry"
  /** All requests to the model pause, and then go fewer at once. */
  | "slow down"
  /** As "slow down" if other requests were under way, and otherwise as "shrink". */
  | "make room"
  | "shrink"
  | "answer in text"
  | "refused"
  | "fail child"
  /** These two fail the siblings too, once a second request has confirmed them. */
  | "fail model"
  | "fail account";

interface Evidence extends Facts {
  /** Whether the error has one of these codes, which are separated by spaces. */
  has(codes: string): boolean;
  /** The provider says that too much was asked of it, for now or for good. */
  isLimit: boolean;
  waitIsTooLong: boolean;
}

interface Row {
  cause: string;
  remedy: Remedy;
  when(evidence: Evidence): boolean;
}

const REFUSAL_CODES =
  "refusal sensitive moderation content_filter incomplete.content_filter content_filtered content_policy_violation " +
  "guardrail_intervened safety prohibited_content blocklist spii recitation image_safety";
const LIMIT_CODES =
  "rate_limit_error rate_limit_exceeded slow_down resource_exhausted usage_limit_reached throttling_error";
const KEY_CODES =
  "authentication_error invalid_api_key api_key_invalid unauthenticated token_expired expiredtokenexception " +
  "unrecognizedclientexception";
const ACCESS_CODES =
  "model_not_found not_found_error permission_error permission_denied accessdeniedexception resourcenotfoundexception";

const FLAGGED = /^(\S+ requires moderation|(Invalid prompt: )?your (input|prompt|request) was (flagged|rejected))/i;
const NO_CREDIT = /^(Your credit balance is too low|Insufficient (credits|balance|funds))/i;
const NO_KEY = /^(No API key|Provider is not configured|API key not valid|Incorrect API key|OAuth \w+ \w*\s?failed)/i;
/** Pi could not make the key or a header, for instance because the user's command for it failed. */
const KEY_NOT_MADE =
  /^((API key auth|Credential store \w+) failed|Failed to resolve .+ from (shell command|environment variable))/;
const NO_ACCESS = /^(Project \S+ does not have access to model|The model \S+ does not exist|No endpoints found)/i;
const ABOUT_TOOLS =
  /schema|function.?declarations|function\.parameters|tools[.[]\d|support (for )?(tool|function)|--jinja/i;

/** The first row that fits decides. Where a row can reach siblings, it reads a status, a code or the start of a sentence. */
export const FAILURES: Row[] = [
  {
    cause: "the content was refused",
    remedy: "refused",
    when: ({ has, words }) => has(REFUSAL_CODES) || FLAGGED.test(words),
  },
  {
    cause: "the server's slots share a context, and it is full",
    remedy: "make room",
    when: ({ words }) => /^Context size has been exceeded/i.test(words),
  },
  {
    cause: "the request is larger than the window, or than a minute's tokens",
    remedy: "shrink",
    when: ({ tooLong, isLimit, words }) => (tooLong === true && !isLimit) || /^Request too large/i.test(words),
  },
  {
    cause: "the requests under way have reserved all the credit",
    remedy: "slow down",
    when: ({ status, has, waitMs, waitIsTooLong }) =>
      !waitIsTooLong && (has("in_flight_budget_exhausted") || (status === 402 && waitMs !== undefined)),
  },
  {
    cause: "the model's quota for the day is spent, or the plan has none",
    remedy: "fail model",
    when: ({ has, isLimit, words }) =>
      has("daily_quota") || (isLimit && /^Too many tokens per day|\blimit: 0\b(?!\.\d)/.test(words)),
  },
  {
    cause: "the credit is too low for this model",
    remedy: "fail model",
    when: ({ status, words }) => status === 402 && /^This request requires more credits/i.test(words),
  },
  {
    cause: "the account's credit or subscription is spent",
    remedy: "fail account",
    when: ({ status, has, words, waitIsTooLong }) =>
      status === 402 ||
      has("insufficient_quota billing_error billing_hard_limit_reached") ||
      NO_CREDIT.test(words) ||
      // Google opens with the same sentence for a limit by the minute.
      (/^You exceeded your current quota/i.test(words) && !has("resource_exhausted")) ||
      // Pi gives each of Codex's 429s these words, and only a real limit has a distant end.
      (waitIsTooLong && (has("usage_limit_reached") || /^You have hit your ChatGPT usage limit/.test(words))),
  },
  {
    cause: "the model's limit lasts too long to wait for",
    remedy: "fail model",
    when: ({ isLimit, waitIsTooLong, waitMs, spent, words }) =>
      isLimit &&
      (waitIsTooLong || (spent === true && waitMs === undefined && !/per.?(min|sec)|\b[RT]PM\b/i.test(words))),
  },
  {
    cause: "a rate limit",
    remedy: "slow down",
    when: ({ isLimit }) => isLimit,
  },
  {
    cause: "the key is missing, wrong or expired",
    remedy: "fail account",
    when: ({ status, has, words, transient }) =>
      status === 401 || has(KEY_CODES) || ((NO_KEY.test(words) || KEY_NOT_MADE.test(words)) && !transient),
  },
  {
    cause: "the provider does not take the answer tool",
    remedy: "answer in text",
    // A gateway's own sentence says nothing, so this row reads all of the message. It changes only this child's request.
    when: ({ status, has, message }) =>
      (([400, 404, 422].includes(status) || has("validation_error invalid_function_parameters")) &&
        ABOUT_TOOLS.test(message)) ||
      /schema conversion failed/i.test(message),
  },
  {
    cause: "the account may not use this model",
    remedy: "fail model",
    when: ({ has, words }) => has(ACCESS_CODES) || NO_ACCESS.test(words),
  },
  {
    cause: "a passing fault",
    remedy: "retry",
    when: mayPass,
  },
];

const ANYTHING_ELSE: Omit<Row, "when"> = { cause: "anything else", remedy: "fail child" };

function mayPass({ transient, status, has, words }: Evidence): boolean {
  const codes = "server_error api_error overloaded_error malformed_function_call unexpected_tool_call";
  // Pi drops the code of an error inside a stream of chat completions, and leaves only OpenAI's sentence.
  const isServerError = status >= 500 || has(codes) || /^The server had an error/.test(words);
  return transient === true || isServerError || status === 408 || status === 409;
}

export interface Verdict {
  cause: string;
  remedy: Remedy;
  /** Whether a plain retry is worth trying where the remedy cannot be applied. */
  mayPass: boolean;
  /** The wait that the provider has named. */
  waitMs?: number;
}

export function judgeFailure(failure: ProviderFailure, longestWaitMs: number): Verdict {
  const facts = factsOf(failure);
  const has = (codes: string): boolean => codes.split(" ").some((code) => facts.codes.includes(code));
  const isLimit =
    facts.status === 429 ||
    has(LIMIT_CODES) ||
    (facts.status === 0 && /^(Rate limit|Too many requests|You have hit your ChatGPT usage limit)/i.test(facts.words));
  const waitMs = isLimit ? waitOfLimit(facts) : facts.waitMs;
  const evidence = { ...facts, has, isLimit, waitMs, waitIsTooLong: (waitMs ?? 0) > longestWaitMs };
  const { cause, remedy } = FAILURES.find(({ when }) => when(evidence)) ?? ANYTHING_ELSE;
  return { cause, remedy, waitMs, mayPass: !isLimit && mayPass(evidence) };
}
