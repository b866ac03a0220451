import { oneLine } from "../../base/text.ts";
import type { ChildRecord } from "../../store/records.ts";
import type { Report } from "../run-request.ts";

/** The starts of the errors of a child that gave up, ran into a limit of its own, or went round in circles. */
const OWN_ENDING = /^The child (could not do the task|needed more than its|made )/;

/** A resume goes on from a child's last turn, with the same options. */
function mayYetSucceed({ kind, workAt, error = "" }: ChildRecord): boolean {
  const hadBadOptions = kind === "crashed" && workAt === undefined;
  return !hadBadOptions && !OWN_ENDING.test(error);
}

function wouldHelp({ run: { stages }, children, error }: Report): boolean {
  const failed = children.filter(({ status }) => status !== "completed");
  // A stage with one item that has completed no longer needs the attempts that failed. An item's first child has `readyAt`.
  const items = stages.map(() => 0);
  for (const { stage, readyAt } of children) if (stage !== undefined && readyAt) items[stage] = (items[stage] ?? 0) + 1;
  const isNeeded = ({ stage }: ChildRecord): boolean =>
    stage === undefined || stages[stage]?.status !== "completed" || items[stage] !== 1;
  if (failed.some((child) => isNeeded(child) && mayYetSucceed(child))) return true;
  // What is left are faults in the snippet's own code. Once they are mended, a resume saves the finished work.
  const withFailedChild = new Set(failed.map(({ stage }) => stage));
  const stoppedByCode = stages.some(
    ({ status, kind }, index) =>
      status !== "completed" &&
      kind !== "skipped" &&
      (kind === "gate_failed" || kind === "budget_exceeded" || !withFailedChild.has(index)),
  );
  return failed.length < children.length && (error !== undefined || stoppedByCode);
}

/** `howToResume` is given the run's id. */
export function resumeAdvice(report: Report, howToResume: (id: string) => string): string[] {
  const { run, journalError } = report;
  if (journalError)
    return [`This run cannot be resumed: its files could not be written (${oneLine(journalError, 200)}).`];
  const repeats = run.effects
    ? ` That runs the snippet again, and so repeats its own calls of ${run.effects.join(", ")}.`
    : "";
  const how = `${howToResume(run.id)}.${repeats}`;
  if (run.limited)
    return [
      `The run hit a limit on spending. ${run.entry === "tool" ? "Only if the user wants it to" : "To"} go on, ${how}`,
    ];
  const aim = run.counts.done > 0 ? "keep the finished children and run only the rest" : "go on from here";
  return wouldHelp(report) ? [`To ${aim}, ${how}`] : [];
}
