import { plural } from "../base/text.ts";
import type { Counts, Status } from "../store/records.ts";

function nonZero({ running, queued, done, failed }: Counts, status?: Status): [string, number][] {
  // A cancel ends children that had done nothing wrong, and they are counted with those that had.
  const named = { running, queued, done, [status === "aborted" ? "unfinished" : "failed"]: failed };
  return Object.entries(named).filter(([, count]) => count > 0);
}

/** Such as "6 done, 1 failed". */
export function countsText(counts: Counts, status?: Status): string {
  return nonZero(counts, status)
    .map(([name, count]) => `${count} ${name}`)
    .join(", ");
}

/** Says that the counts are the children's and not the run's: "6 children done", or "7 children: 6 done, 1 failed". */
export function childrenText(counts: Counts, status: Status): string {
  const parts = nonZero(counts, status);
  if (!parts[0]) return "";
  const total = parts.reduce((sum, [, count]) => sum + count, 0);
  const children = plural(total, "child", "children");
  return parts.length === 1 ? `${children} ${parts[0][0]}` : `${children}: ${countsText(counts, status)}`;
}
