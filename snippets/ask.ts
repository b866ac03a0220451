/*
---
description: Research questions, and cite files
argument-hint: "<question>"…
---
*/
import { refuse } from "./lib/project.ts";

const Research = z.object({ answer: z.string(), sources: z.array(z.string()).describe("path:line") });

// Bare words are one question, not a child each.
const areSeveral = args.some((arg) => /\s/.test(arg)) || args.every((arg) => arg.endsWith("?"));
const questions = areSeveral ? args : [args.join(" ")];
if (questions.length === 0) refuse('Usage: /cx ask "<question>"…');

const notes = await Promise.all(
  questions.map(async (question) => {
    const child = await spawn({
      agent: question,
      prompt: `Answer from this project's files.\n\n${question}`,
      outputSchema: Research,
    });
    return child.ok ? { question, ...child.data } : { question, error: child.error };
  }),
);

async function merge(): Promise<unknown> {
  const found = notes.filter((note) => "answer" in note);
  if (found.length < notes.length) return { ok: false, notes };
  const sources = `\n\nSources: ${[...new Set(found.flatMap((note) => note.sources))].join(", ") || "none"}`;
  if (found.length === 1) return found[0]?.answer + sources;
  const prompt = `Merge these notes into one answer that cites its files.\n\n${JSON.stringify(found)}`;
  const merged = await spawn({ agent: "merge", prompt, tools: [], text: true });
  return merged.ok ? merged.text + sources : { ok: false, error: merged.error, notes };
}

export default merge;
