import type { ProviderFailure } from "../ports.ts";

/** account: the key or the quota, so every request to that provider will fail. permanent: this request will. */
export type FailureClass = "account" | "rate" | "transient" | "permanent";

const QUOTA =
  /insufficient.?(quota|credit|funds|balance)|exceeded your (current )?quota|credit balance|usage.?limit|out of (budget|credits)|billing.?(hard|error|not)|payment required/i;
/** Some providers say this of a rate limit too, and then tell when to come back. */
const QUOTA_OR_RATE = /quota.{0,20}(exceeded|exhausted)/i;
const SHORT_WINDOW = /per.?(minute|second|min\b)|retry in \d/i;
const AUTHENTICATION =
  /api.?key|authenticat|unauthori[sz]ed|credentials|not configured|token.{0,20}(expired|invalid|revoked)/i;
const RATE = /rate.?limit|too many (concurrent )?requests|throttl|resource.?exhausted/i;
const TRANSIENT =
  /overloaded|unavailable|server.?error|internal.?error|api_error|connection|network|socket|fetch failed|terminated|timed? ?out|stream ended|ended without|ECONN|EPIPE|EAI_AGAIN/i;

/** Some providers give only text, which then starts with the status. */
export function classifyFailure({ message, status, retryAfterMs, transient }: ProviderFailure): FailureClass {
  const code = status ?? Number(/^(?:\D{0,30}\()?([45]\d\d)\b/.exec(message)?.[1] ?? 0);
  // No wait makes room for a request that is larger than the limit itself.
  if (code === 429 && /request too large/i.test(message)) return "permanent";
  const isSpent = QUOTA.test(message) || (QUOTA_OR_RATE.test(message) && retryAfterMs === undefined);
  if (code === 401 || code === 402 || (isSpent && !SHORT_WINDOW.test(message))) return "account";
  if (code === 429 || (code === 0 && RATE.test(message))) return "rate";
  if (code >= 500 || code === 408 || code === 409) return "transient";
  if (AUTHENTICATION.test(message) && (code === 0 || code === 403 || /api.?key/i.test(message))) return "account";
  return code === 0 && (transient || TRANSIENT.test(message)) ? "transient" : "permanent";
}
