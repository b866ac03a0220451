/*
---
description: Each file's API, then an overview
argument-hint: <path…>
---
*/
import { attached, filesFor, refuse } from "./lib/project.ts";

const found = await Promise.all(args.map(filesFor));
const files = [...new Set(found.flatMap((each) => each.files))];
const leftOut = found.flatMap((each) => each.leftOut);
if (files.length === 0) refuse("Usage: /cx summarize <path…>");

const { ok, outcomes } = await runWorkflow({
  name: "summarize",
  stages: [
    {
      id: "files",
      foreach: files,
      cache: true,
      files: (file) => attached(String(file)),
      prompt: (_ctx, file) =>
        `List this file's public API: each export, its signature and its purpose in one line.\n\nThe file: ${file}`,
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
  ? [
      ...apis,
      `## Overview\n${overview.output}`,
      ...(leftOut.length > 0 ? [`Left out: ${leftOut.join(", ")}`] : []),
    ].join("\n\n")
  : { ok: false, files: apis, leftOut, error: overview?.ok ? undefined : overview?.error };
