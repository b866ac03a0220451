import { join } from "node:path";

/** Where everything lives in Pi's agent directory. docs/formats.md describes each file. */
export function places(agentDir: string) {
  const own = join(agentDir, "codemode");
  return {
    config: join(agentDir, "configs", "codemode.json"),
    runs: join(own, "runs"),
    cache: join(own, "cache"),
    patches: join(own, "patches"),
    worktrees: join(own, "worktrees"),
    trust: join(own, "trust.json"),
    children: join(agentDir, "subagent-runs", "codemode"),
    workflows: join(agentDir, "workflow-runs"),
    snippets: join(agentDir, "snippets"),
    taxonomies: join(agentDir, "taxonomies"),
  } as const;
}

export type Places = ReturnType<typeof places>;

export function childPath(places: Places, id: string): string {
  return join(places.children, `${id}.json`);
}

export const RUN_FILES = {
  record: "run.json",
  audit: "audit.jsonl",
  journal: "journal.jsonl",
  transcripts: "transcripts.jsonl",
  workflow: "status.json",
} as const;

export const RUN_ID = /^[0-9a-f]{10}$/;
export const CHILD_ID = /^[0-9a-f]{10}-\d+$/;

/** Ours among the folders of `workflow-runs/`, which other extensions use too. */
export const WORKFLOW_ID = /^codemode-([0-9a-f]{10})-w\d+$/;
