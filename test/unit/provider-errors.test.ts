import * as fc from "fast-check";
import { expect, test } from "vitest";
import { FAILURES, judgeFailure } from "../../src/agent/provider-errors.ts";

const judge = (failure) => judgeFailure(typeof failure === "string" ? { message: failure } : failure, 300_000);
const body = (status, error) => `${status}: ${JSON.stringify(error)}`;
/** Google's library puts the body, as text, inside an error of its own. */
const google = (error) =>
  JSON.stringify({ error: { message: JSON.stringify({ error }), code: error.code, status: "Too Many Requests" } });
const quota = (quotaId, message = "You exceeded your current quota.") =>
  google({
    code: 429,
    message,
    status: "RESOURCE_EXHAUSTED",
    details: [{ violations: [{ quotaId }] }, { retryDelay: "20s" }],
  });
const CODEX = "You have hit your ChatGPT usage limit (plus plan).";

/** A failure as Pi reports it, its remedy, and the wait that it names. */
const CASES = [
  [{ message: "No.", stopReason: "refusal" }, "refused"],
  ["Provider stopped with: PROHIBITED_CONTENT", "refused"],
  ["Google prompt blocked: OTHER", "refused"],
  ["Provider stopped with: guardrail_intervened", "refused"],
  [body(403, { message: "No.", metadata: { flagged_input: "my API key" } }), "refused"],
  ["403 acme/big requires moderation on Acme. Your input was flagged", "refused"],
  [body(500, { message: "Context size has been exceeded.", type: "server_error" }), "make room"],
  ["Context size has been exceeded.", "make room"],
  [{ message: "400 prompt is too long", tooLong: true }, "shrink"],
  [body(429, { message: "Request too large for big on tokens per min", code: "rate_limit_exceeded" }), "shrink"],
  ["rate_limit_exceeded: Request too large for big on tokens per min", "shrink"],
  [{ message: "402 Credit is reserved", retryAfterMs: 1000 }, "slow down", 1000],
  [body(402, { message: "Wait.", metadata: { reason: "in_flight_budget_exhausted" } }), "slow down"],
  [quota("RequestsPerDayPerModel"), "fail model", 20_000],
  [quota("RequestsPerMinute", "You exceeded your current quota.\n* metric: requests, limit: 0"), "fail model", 20_000],
  ["402 This request requires more credits, or fewer max_tokens.", "fail model"],
  ["402 Insufficient credits", "fail account"],
  [{ message: body(429, { code: "insufficient_quota" }), retryAfterMs: 1000 }, "fail account", 1000],
  [body(400, { error: { message: "Your credit balance is too low." } }), "fail account"],
  [{ message: `${CODEX} Try again in ~90 min.`, status: 429 }, "fail account", 5_400_000],
  [{ message: "429 Come back tomorrow", retryAfterMs: 86_400_000 }, "fail model", 86_400_000],
  [{ message: "429 Monthly usage limit reached", spent: true }, "fail model"],
  [{ message: "429 Quota exceeded for requests per minute", spent: true }, "slow down"],
  [{ message: "429 Allocated quota exceeded", spent: true, retryAfterMs: 1000 }, "slow down", 1000],
  [{ message: CODEX, status: 429, retryAfterMs: 1000 }, "slow down", 1000],
  [quota("RequestsPerMinute"), "slow down", 20_000],
  ["Error Code rate_limit_exceeded: Limit reached. Please try again in 35.8s.", "slow down", 35_800],
  ["429 Please try again in 1m12.5s.", "slow down", 72_500],
  ["429 Please retry after 7 seconds.", "slow down", 7000],
  [{ message: "429 Too many tokens", tooLong: true }, "slow down"],
  ["Throttling error: Too many tokens, please wait.", "slow down"],
  [{ message: "Codex error: Wait.", event: { status: 429, headers: { "retry-after": "2" } } }, "slow down", 2000],
  ["401 Who are you?", "fail account"],
  ["No API key for provider: acme", "fail account"],
  ['Failed to resolve provider "acme" header "X-Key" from environment variable: KEY', "fail account"],
  ["Credential store read failed for acme", "fail account"],
  ["400 Invalid schema for function 'submit_answer'", "answer in text"],
  ["404 No endpoints found that support tool use.", "answer in text"],
  [body(403, { code: "model_not_found" }), "fail model"],
  ["503 status code (no body)", "retry"],
  [{ message: "Connection error.", transient: true }, "retry"],
  [{ message: "OAuth refresh failed: fetch failed", transient: true }, "retry"],
  ["Provider stopped with: MALFORMED_FUNCTION_CALL", "retry"],
  ["403 <html>Blocked by the firewall</html>", "fail child"],
  ["400 That makes no sense.", "fail child"],
];

test.each(CASES.map(([failure, remedy, waitMs]) => [failure, remedy, waitMs]))(
  "%j means %s",
  (failure, remedy, waitMs) => {
    const verdict = judge(failure);
    expect([verdict.remedy, verdict.waitMs]).toEqual([remedy, waitMs]);
  },
);

test("each row of the table has a case above", () => {
  expect(new Set(CASES.map(([failure]) => judge(failure).cause))).toEqual(
    new Set([...FAILURES.map(({ cause }) => cause), "anything else"]),
  );
});

test("nothing that an error echoes reaches a sibling or names a wait, even if Pi has cut the body short", () => {
  const echoes = fc.array(fc.constantFrom(...CASES.map(([failure]) => failure.message ?? failure)), { minLength: 1 });
  const wrappers = fc.constantFrom(
    (echo) => `400 Cannot use this input: ${echo}`,
    (echo) => `Cannot use this input: ${echo}`,
    (echo) => body(403, { message: `Blocked: ${echo}`, input: echo }),
    (echo) => body(422, { detail: [{ input: echo }] }),
    (echo) => google({ code: 400, status: "INVALID_ARGUMENT", message: `Bad value "${echo}"` }),
  );
  fc.assert(
    fc.property(echoes, wrappers, fc.nat(400), (parts, wrap, cut) => {
      const { remedy, waitMs } = judge(wrap(parts.join(" ")).slice(0, 30 + cut));
      expect(["fail child", "answer in text"]).toContain(remedy);
      expect(waitMs).toBeUndefined();
    }),
    { seed: 18, numRuns: 500 },
  );
});
