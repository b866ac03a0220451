const CLOSERS: Record<string, string> = { '"': '"', "'": "'", "“": "”", "‘": "’" };

/**
 * Splits at white space. A quote groups words only where it opens a word (or follows `=`) and its partner ends one,
 * so `don't` stays as it is. A backslash is never special, so `C:\new\table.ts` does too.
 */
export function splitArguments(line: string): string[] {
  const words: string[] = [];
  const unclosed = new Set<string>();
  const word = /\S+/g;
  for (let match = word.exec(line); match; match = word.exec(line)) {
    const [opening = "", lead = "", quote = ""] = /^(-[\w-]+=)?(["'“‘])/.exec(match[0]) ?? [];
    const start = match.index + opening.length;
    const closing = new RegExp(`${CLOSERS[quote]}(?=\\s|$)`, "g");
    closing.lastIndex = start;
    const end = quote && !unclosed.has(quote) ? closing.exec(line)?.index : undefined;
    if (end === undefined) {
      unclosed.add(quote);
      words.push(match[0]);
    } else {
      words.push(lead + line.slice(start, end));
      word.lastIndex = end + 1;
    }
  }
  return words;
}
