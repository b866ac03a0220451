/** Throws unless each span starts once and ends once, in that order. */
export function checkSpans(ledger) {
  const open = new Set();
  for (const { kind, runId, spanId } of ledger) {
    const key = `${kind.split("_")[0]} ${runId} ${spanId}`;
    if (kind.endsWith("_start") && open.size === open.add(key).size) throw new Error(`${key} started twice`);
    if (kind.endsWith("_end") && !open.delete(key)) throw new Error(`${key} ended without a start`);
  }
  if (open.size > 0) throw new Error(`never ended: ${[...open].join(", ")}`);
  return ledger.length;
}
