/*
---
description: One cached child per file, so a repeat costs only what changed
argument-hint: <glob> "<prompt>"
---
*/
import { existsSync } from "node:fs";
import { dirname, matchesGlob, normalize } from "node:path";
import { filesUnder, showFile } from "./lib/project.ts";

const [glob, ...words] = args;
if (!glob || words.length === 0) throw new Error('Usage: /cx map <glob> "<prompt>"');
const folder = dirname(glob.replace(/[*?[{].*/, "x"));
const files = (existsSync(folder) ? filesUnder(folder) : []).filter((file) => matchesGlob(file, normalize(glob)));
if (files.length === 0) throw new Error(`No file matches ${glob}.`);

const answers = await Promise.all(
  files.map(async (file) => {
    const child = await spawn({
      agent: file,
      prompt: `${words.join(" ")}\n\n${showFile(file)}`,
      text: true,
      cache: true,
    });
    return child.ok ? { file, answer: child.text } : { file, error: child.error };
  }),
);

export default { ok: answers.every((each) => "answer" in each), answers };
