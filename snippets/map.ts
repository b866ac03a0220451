/*
---
description: One cached child per file, so a repeat costs only what changed
argument-hint: <glob> "<prompt>"
---
*/
import { filesFor, isFile, refuse, showFile } from "./lib/project.ts";

const [glob, ...words] = args;
if (!glob || !words[0] || isFile(words[0])) refuse('Usage: /cx map <glob> "<prompt>", with one glob');
const files = filesFor(glob);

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
