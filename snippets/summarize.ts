/*
---
description: Each file's public API, then one overview
argument-hint: <path…>
---
*/
import { filesFor, refuse, showFile } from "./lib/project.ts";

const files = [...new Set(args.flatMap(filesFor))];
if (files.length === 0) refuse("Usage: /cx summarize <path…>");

const { ok, outcomes } = await runWorkflow({
  name: "summarize",
  stages: [
    {
      id: "files",
      foreach: files,
      cache: true,
      prompt: (_ctx, file) =>
        `List this file's public API: each export, its signature and its purpose in one line.\n\n${showFile(String(file))}`,
    },
    {
      id: "overview",
      tools: [],
      prompt: ({ results }) =>
        `Write a short overview of how these files fit together.\n\n${files.map((file, index) => `## ${file}\n${results.files?.items?.[index]?.output}`).join("\n\n")}`,
    },
  ],
});

const apis = files.map((file, index) => {
  const item = outcomes.files?.items?.[index];
  return `## ${file}\n${item?.ok ? item.output : `Failed: ${item?.error}`}`;
});
const { overview } = outcomes;
export default ok && overview?.ok
  ? [...apis, `## Overview\n${overview.output}`].join("\n\n")
  : { ok: false, files: apis, error: overview?.ok ? undefined : overview?.error };
