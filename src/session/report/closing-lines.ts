import { remember } from "../../base/objects.ts";
import { oneLine, plural } from "../../base/text.ts";
import { isApplied } from "../../git/merge.ts";
import { costText, tokensText } from "../../snippet-api/usage-text.ts";
import type { ChildRecord, Status } from "../../store/records.ts";
import type { Report } from "../run-request.ts";
import { NAMED, type Names, namesAmong } from "./child-names.ts";
import { resumeAdvice } from "./resume-advice.ts";

const CAUSES = 5;

function causes(failed: ChildRecord[], names: Names): string[] {
  const groups = new Map<string, ChildRecord[]>();
  for (const child of failed) {
    // Request ids and token counts differ where the cause does not.
    const key = `${child.kind} ${child.error?.slice(0, 200).replace(/\b(?![45]\d\d\b)[\w-]*\d[\w-]*/g, "#")}`;
    remember(groups, key, () => []).push(child);
  }
  const largest = [...groups.values()].sort((a, b) => b.length - a.length);
  const lines = largest
    .slice(0, CAUSES)
    .map((group) => `${group.length} ${group[0]?.kind} (${names(group, 2)}): ${oneLine(group[0]?.error ?? "", 240)}`);
  const others = largest.slice(CAUSES);
  return others.length > 0
    ? [...lines, `And ${plural(others.length, "other cause")}, for ${names(others.flat(), 2)}.`]
    : lines;
}

function denials({ run, children, denied }: Report, names: Names): string[] {
  const all = [
    ...denied.map((denial) => ({ child: undefined, denial })),
    ...children.flatMap((child) => (child.denied ?? []).map((denial) => ({ child, denial }))),
  ];
  const lines = all
    .slice(0, CAUSES)
    .map(
      ({ child, denial }) => `Denied to ${child ? names([child]) : "the snippet"}: ${denial.call} (${denial.reason})`,
    );
  const more = (run.deniedCalls ?? 0) - lines.length;
  return more > 0 ? [...lines, `And ${plural(more, "other denied call")}.`] : lines;
}

/** What may make a successful child's answer less than it seems, and why finished work was done again. */
function caveats(done: ChildRecord[], names: Names): string[] {
  const about = (words: string, applies: (child: ChildRecord) => unknown): string[] => {
    const some = done.filter(applies);
    return some.length > 0 ? [`${words}: ${names(some, 4)}.`] : [];
  };
  const outdated = done.find((child) => child.outdated)?.outdated;
  return [
    ...about("Every tool call failed for", (child) => child.allCallsFailed && !child.denied),
    ...about("Answered because maxTurns was up, perhaps before finishing", (child) => child.outOfTurns),
    ...about("Some tool output did not fit the context, and was dropped unseen", (child) => child.dropped?.unseen),
    ...about("Old tool output was dropped to fit the context", (child) => child.dropped?.unseen === 0),
    ...about(`Ran again, since what they read or wrote has changed (such as ${outdated})`, (child) => child.outdated),
  ];
}

function waitingPatches(children: ChildRecord[]): string[] {
  const waiting = children.filter(({ patchPath, superseded }) => patchPath && !superseded && !isApplied(patchPath));
  const whole = waiting.filter(({ status }) => status === "completed");
  const partial = waiting.filter(({ status }) => status !== "completed");
  const ids = whole.length > NAMED ? "results" : JSON.stringify(whole.map(({ runId }) => runId));
  const how = `await merge(${ids})${whole.length > NAMED ? ", with the spawns' results or run ids," : ""} or ^a in /fleet`;
  const paths = partial.slice(0, NAMED).map(({ patchPath }) => patchPath);
  const lines: string[] = [];
  if (whole.length > 0)
    lines.push(`${plural(whole.length, "patch is", "patches are")} not merged yet. To apply: ${how}.`);
  if (partial.length > 0)
    lines.push(`Saved patches of unfinished children: ${paths.join(", ")}${partial.length > NAMED ? ", …" : ""}`);
  return lines;
}

/**
 * What became of a run's children, whatever the snippet made of it. `howToResume` is given the run's id.
 * pi/views/tool-row.ts finds these lines in a stored result by their first words.
 */
export function summarize(report: Report, howToResume: (id: string) => string): string[] {
  const { run, children, abandoned, stopReason } = report;
  const names = namesAmong(children);
  const lines = report.notes.map((note) => `Note: ${note}`);
  lines.push(...denials(report, names));
  const stageName = (id: string): string => `Stage ${JSON.stringify(oneLine(id, 60))}`;
  // The run's own error gives this reason, so the lines below do not repeat it.
  const isCutShort = ({ status, error }: { status: Status; error?: string }): boolean =>
    status === "aborted" && error === stopReason;
  const unfinished = run.stages.filter(({ status, kind }) => status !== "completed" && kind !== "skipped");
  const stages = unfinished.filter((stage) => !isCutShort(stage));
  for (const { id } of unfinished.filter(isCutShort).slice(0, CAUSES)) lines.push(`${stageName(id)} was cut short.`);
  for (const { id, kind, error = "" } of stages.slice(0, CAUSES))
    lines.push(`${stageName(id)} ${kind}: ${oneLine(error, 200)}`);
  if (stages.length > CAUSES) lines.push(`And ${plural(stages.length - CAUSES, "other stage")} that failed.`);
  for (const { id, leftOut = 0 } of run.stages.filter((stage) => stage.leftOut).slice(0, CAUSES))
    lines.push(`${stageName(id)} went on without ${plural(leftOut, "failed item")}.`);
  if (stages.some(({ kind }) => kind === "gate_failed"))
    lines.push("Rejected drafts replay too: before resuming, raise maxGateAttempts or change the prompt or the gate.");
  const spent = `${tokensText(run.usage)}, ${costText(run.usage)}`;
  if (children.length === 0)
    return run.usage.totalTokens > 0 || run.usage.cost > 0 ? [...lines, `Models: ${spent}.`] : lines;

  const done = children.filter(({ status }) => status === "completed");
  const failed = children.filter((child) => child.status !== "completed" && !isCutShort(child));
  if (abandoned.length > 0)
    lines.push(`Still running when the snippet returned, so stopped: ${names(abandoned)}. Use await on each spawn.`);
  if (report.error && done.length > 0) lines.push(`Finished: ${names(done)}.`);
  lines.push(...caveats(done, names), ...waitingPatches(children), ...resumeAdvice(report, howToResume));

  const remarks = (["replayed", "cached"] as const).flatMap((how) => {
    const count = done.filter((child) => child[how]).length;
    return count > 0 ? [`${count} ${how}`] : [];
  });
  const hindered = done.filter((child) => child.denied).length;
  if (hindered > 0) remarks.push(`${hindered} with denied calls`);
  const succeeded = `${done.length} succeeded${remarks.length > 0 ? ` (${remarks.join(", ")})` : ""}`;
  const cutShort = children.filter(isCutShort);
  const cancelled = cutShort.filter(({ workAt }) => workAt !== undefined).length;
  const notStarted = run.stages.reduce((sum, stage) => sum + (stage.notStarted ?? 0), cutShort.length - cancelled);
  const rest = `${failed.length} failed${cancelled > 0 ? `, ${cancelled} cancelled` : ""}${notStarted > 0 ? `, ${notStarted} never started` : ""}`;
  return [...lines, ...causes(failed, names), `Children: ${succeeded}, ${rest}; ${spent}.`];
}

export function errorText({ error, run }: Report): string {
  if (!error) return "";
  const place =
    error.line === undefined ? "" : `\nat ${run.file ? `${run.file}, ` : ""}line ${error.line}:\n${error.excerpt}`;
  return error.message + place + (error.stack ? `\n${error.stack}` : "");
}
