/*
---
description: Review changes; verify each finding
argument-hint: [base]
---
*/
import { join, parse, relative } from "node:path";
import { askGit, refuse } from "./lib/project.ts";

const MAX_DIFF_CHARS = 100_000;
const SEVERITIES = ["high", "medium", "low"] as const;
const GENERATED =
  /(^|\/)([^/]*[.-]lock(\.(json|ya?ml))?|[^/]*\.lockb|go\.sum|npm-shrinkwrap\.json)$|\.(min\.(js|css)|map)$|(^|\/)codemode-\w+\.(report\.html|trace\.json)$/;
const Finding = z.object({ line: z.int().min(1), severity: z.enum(SEVERITIES).default("medium"), problem: z.string() });
const Findings = z.object({ findings: z.array(Finding) });
const Dangling = z.object({ findings: z.array(Finding.extend({ file: z.string() })) });
const Ruling = z.object({ real: z.boolean(), reason: z.string() });

const forkPoint = (name: string): string | undefined => askGit("merge-base", "--end-of-options", name, "HEAD");
let base = args[0] ?? "HEAD";
const commit =
  args[0] === undefined ? "HEAD" : (forkPoint(base) ?? refuse(`git: no commit "${base}" shares history with HEAD.`));
let change = await gitDiff({ base: commit });
// With nothing uncommitted, the change is the branch.
if (args[0] === undefined && change.files.length === 0) {
  const head = askGit("rev-parse", "HEAD");
  base = ["origin/HEAD", "main", "master", "@{upstream}"].find((name) => (forkPoint(name) ?? head) !== head) ?? base;
  if (base !== "HEAD") change = await gitDiff({ base: forkPoint(base) });
}

const fromHere = (path: string): string => relative(".", join(change.root, path));
const notReviewed = change.leftOut.map(({ path, why }) => `${fromHere(path)} (${why})`);
const errors: string[] = [];
const toReview = change.files.filter(({ path, status, binary, diff }) => {
  const why = binary
    ? "binary"
    : GENERATED.test(path)
      ? "generated"
      : status === "deleted" || !/^@@/m.test(diff)
        ? `${status}, with no new text`
        : "";
  if (why) notReviewed.push(`${fromHere(path)} (${why})`);
  return !why;
});

type Claim = { file: string; line: number; severity: (typeof SEVERITIES)[number]; problem: string };

/** A finding stands until a check has thrown it out. The change comes first, so that its checks share it in the provider's cache. */
async function confirm(claims: Claim[], shown: string): Promise<Claim[]> {
  const checked = claims.map(async (claim) => {
    const place = `${claim.file}:${claim.line}`;
    const prompt = `${shown}\n\nA reviewer claims this bug. Read the code and decide whether it is real.\n\n${place}: ${claim.problem}`;
    const judge = await spawn({
      agent: `check ${place}`,
      prompt,
      includeContextFiles: true,
      outputSchema: Ruling,
      cache: true,
    });
    if (!judge.ok) return [{ ...claim, problem: `${claim.problem} (not checked: ${judge.error})` }];
    return judge.data.real ? [claim] : [];
  });
  return (await Promise.all(checked)).flat();
}

async function review({ path, diff }: { path: string; diff: string }): Promise<Claim[]> {
  const file = fromHere(path);
  const shown =
    diff.length <= MAX_DIFF_CHARS
      ? `The change to ${file}:\n\n${diff}`
      : `The change to ${file} is too long to show. Read the file.`;
  const prompt = `Find the bugs that this change brings in. Leave style alone. Give line numbers of the file as it is now.\n\n${shown}`;
  const reviewer = await spawn({ agent: file, prompt, includeContextFiles: true, outputSchema: Findings, cache: true });
  if (!reviewer.ok) errors.push(`${file} was not reviewed: ${reviewer.error}`);
  return reviewer.ok
    ? confirm(
        reviewer.data.findings.map((finding) => ({ ...finding, file })),
        shown,
      )
    : [];
}

/** A file that is gone breaks whatever still uses it. A child is paid only if its name still occurs somewhere. */
async function reviewRemovals(): Promise<Claim[]> {
  const gone = change.files.flatMap(({ path, status, from }) => (status === "deleted" ? [path] : (from ?? [])));
  const mentioned = gone.filter((path) => {
    const { name, dir } = parse(path);
    const word = /^(index|__init__|mod)$/.test(name) ? parse(dir).base || name : name;
    return askGit("-C", change.root, "grep", "--untracked", "-qIwF", "-e", word) !== undefined;
  });
  if (mentioned.length === 0) return [];
  const shown = `This change deletes or moves away these files:\n${mentioned.map(fromHere).join("\n")}`;
  const prompt = `Find each place that still imports or otherwise uses one of them at its old path.\n\n${shown}`;
  const reviewer = await spawn({
    agent: "removed files",
    prompt,
    includeContextFiles: true,
    outputSchema: Dangling,
    cache: true,
  });
  if (!reviewer.ok) errors.push(`The removed files were not reviewed: ${reviewer.error}`);
  return reviewer.ok ? confirm(reviewer.data.findings, shown) : [];
}

const findings = (await Promise.all([...toReview.map(review), reviewRemovals()]))
  .flat()
  .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))
  .map(({ file, line, severity, problem }) => `${file}:${line}: ${severity}: ${problem}`);
if (change.files.length + change.leftOut.length === 0)
  refuse(`Nothing differs from ${base}, so nothing was reviewed. Name a commit to compare with: /cx review <base>.`);
export default {
  ok: findings.length + errors.length === 0,
  base,
  files: toReview.length,
  findings,
  errors,
  notReviewed,
};
