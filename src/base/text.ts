// Text helpers for the host. The guest does not import them: they need Buffer.

/** The longest start of `text` within `bytes` of UTF-8. */
export function head(text: string, bytes: number): string {
  if (text.length * 3 <= bytes) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(Math.max(0, bytes))).read);
}

function tail(text: string, bytes: number): string {
  if (bytes <= 0) return "";
  const end = Buffer.from(text.slice(-bytes)).subarray(-bytes);
  return end.toString().replace(/^\uFFFD+/, "");
}

export function fits(text: string, bytes: number): boolean {
  return text.length * 3 <= bytes || (text.length <= bytes && Buffer.byteLength(text) <= bytes);
}

export function clip(text: string, bytes: number, mark = "…"): string {
  return fits(text, bytes) ? text : head(text, bytes - Buffer.byteLength(mark)) + mark;
}

/** Keeps the start and the end, with `mark` between them. */
export function clipMiddle(text: string, bytes: number, mark = "\n[… cut …]\n"): string {
  if (fits(text, bytes)) return text;
  const half = Math.floor((bytes - Buffer.byteLength(mark)) / 2);
  return head(text, half) + mark + tail(text, half);
}

export function oneLine(text: string, bytes: number): string {
  return clip(
    text
      .slice(0, bytes * 8)
      .replace(/\s+/g, " ")
      .trim(),
    bytes,
  );
}

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

export function formatCost(usd: number): string {
  return `$${usd.toFixed(usd > 0 && usd < 1 ? 4 : 2)}`;
}

export function formatTokens(count: number): string {
  if (count < 1000) return String(count);
  return count < 999_950 ? `${(count / 1000).toFixed(1)}k` : `${(count / 1e6).toFixed(2)}M`;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)}s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m${String(seconds % 60).padStart(2, "0")}s`;
  return seconds < 86_400 ? `${(seconds / 3600).toFixed(1)}h` : `${(seconds / 86_400).toFixed(1)}d`;
}

/** Shows control characters as symbols, so that no text can move the cursor, set a title or reverse a line. */
export function inert(text: string): string {
  return text.replace(/\r\n|[\p{Cc}\u2028\u2029\u202A-\u202E\u2066-\u2069]/gu, (char) => {
    if (char === "\n" || char === "\r\n") return "\n";
    if (char === "\t") return "  ";
    const code = char.charCodeAt(0);
    return code < 32 ? String.fromCharCode(0x2400 + code) : "\uFFFD";
  });
}

/** The closest of `names` to a mistyped one, if any is close. */
export function nearest(typed: string, names: readonly string[]): string | undefined {
  const word = typed.toLowerCase().slice(0, 64);
  let best: string | undefined;
  let least = Math.max(2, Math.floor(word.length / 3)) + 1;
  for (const name of names) {
    const lower = name.toLowerCase();
    const cost = word.length > 2 && lower.includes(word) ? 1 : editDistance(word, lower);
    if (cost < least) [best, least] = [name, cost];
  }
  return best;
}

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      next.push(Math.min((next[j] ?? 0) + 1, (row[j + 1] ?? 0) + 1, (row[j] ?? 0) + (a[i] === b[j] ? 0 : 1)));
    }
    row = next;
  }
  return row[b.length] ?? 0;
}
