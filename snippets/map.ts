/*
---
description: One cached child per file
argument-hint: <glob> "<prompt>"
---
*/
import { attached, filesFor, isFile, refuse } from "./lib/project.ts";

const [pattern, ...words] = args;
if (!pattern || !words[0] || isFile(words[0])) refuse('Usage: /cx map <glob> "<prompt>", with one glob');
const { files, leftOut } = await filesFor(pattern);

const answers = await Promise.all(
  files.map(async (file) => {
    const child = await spawn({
      agent: file,
      prompt: `${words.join(" ")}\n\nThe file: ${file}`,
      files: attached(file),
      text: true,
      cache: true,
    });
    return child.ok ? { file, answer: child.text } : { file, error: child.error };
  }),
);

export default {
  ok: answers.every((each) => "answer" in each),
  answers,
  leftOut: leftOut.length > 0 ? leftOut : undefined,
};
