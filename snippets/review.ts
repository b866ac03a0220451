/*
---
description: Review each changed or new file; a second child checks each finding
argument-hint: [base]
---
*/
import { join, relative } from "node:path";
import { git, isFile, showFile } from "./lib/project.ts";

const MAX_DIFF_CHARS = 100_000;
const Findings = z.object({ findings: z.array(z.object({ line: z.int().min(1), problem: z.string() })) });
const Ruling = z.object({ real: z.boolean(), reason: z.string() });

const base = git("merge-base", "--end-of-options", args[0] ?? "HEAD", "HEAD").trim();
const root = git("rev-parse", "--show-cdup").trim() || ".";
const diff = (...words: string[]): string =>
  git("--literal-pathspecs", "diff", "--no-relative", "--no-color", "--no-ext-diff", base, ...words);
const names = diff("--name-only", "-z") + git("-C", root, "ls-files", "-zo", "--exclude-standard");
const changed = [...new Set(names.split("\0"))].filter(Boolean).map((name) => relative(".", join(root, name)));
const files = changed.filter(isFile);
const notReviewed = changed.filter((path) => !isFile(path)).map((path) => `${path} (deleted, or no file)`);
const errors: string[] = [];

async function review(file: string): Promise<string[]> {
  const patch = diff("--", file);
  const change = patch && patch.length <= MAX_DIFF_CHARS ? `The change to ${file}:\n\n${patch}` : showFile(file);
  const reviewer = await spawn({
    agent: file,
    prompt: `Find the bugs that this change brings in. Leave style alone. Give line numbers of the file as it is now.\n\n${change}`,
    outputSchema: Findings,
    cache: true,
  });
  if (!reviewer.ok) errors.push(`${file} was not reviewed: ${reviewer.error}`);

  const checked = (reviewer.ok ? reviewer.data.findings : []).map(async ({ line, problem }) => {
    const finding = `${file}:${line}: ${problem}`;
    const prompt = `A reviewer claims this bug. Read the code and decide whether it is real.\n\n${finding}`;
    const judge = await spawn({ agent: `check ${file}:${line}`, prompt, outputSchema: Ruling });
    // A finding stands until a check has thrown it out.
    if (!judge.ok) return [`${finding} (not checked: ${judge.error})`];
    return judge.data.real ? [finding] : [];
  });
  return (await Promise.all(checked)).flat();
}

const findings = (await Promise.all(files.map(review))).flat();
export default { ok: findings.length + errors.length === 0, files: files.length, findings, errors, notReviewed };
