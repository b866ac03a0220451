// What a soak case is made of, and the snippet and the model's script for it.
import * as fc from "fast-check";

const WAIT = { "retry-after-ms": "20", "retry-after": "0.02" };

/** None of these may ever be taken for an answer. */
const FAULTS = {
  limited: { status: 429, headers: WAIT },
  down: { status: 503 },
  refused: { status: 400 },
  cut: { text: "BROKEN", fault: "cut" },
  ended: { text: "BROKEN", fault: "ended" },
  silent: { text: "BROKEN", fault: "silent" },
  long: { text: "BROKEN", finish: "length" },
  filtered: { text: "BROKEN", finish: "content_filter" },
  empty: { text: " " },
};

const weighted = (weights) =>
  fc.oneof(...Object.entries(weights).map(([value, weight]) => ({ weight, arbitrary: fc.constant(value) })));

const step = weighted({
  tool: 6,
  limited: 4,
  wrong: 4,
  refused: 2,
  long: 2,
  filtered: 2,
  empty: 2,
  down: 1,
  cut: 1,
  ended: 1,
  silent: 1,
});

const child = fc.record({
  model: fc.constantFrom("scripted/main", "claude/sonnet"),
  typed: fc.boolean(),
  /** What the model does before it answers properly. */
  steps: fc.oneof(fc.constant([]), fc.array(step, { maxLength: 2 })),
  delayMs: fc.nat(15),
  needs: fc.uniqueArray(fc.nat(8), { maxLength: 2 }),
  extra: weighted({ none: 30, gate: 4, retries: 4, sharesTree: 2, worktree: 1, cache: 3 }),
});

export const anyCase = fc.record({
  form: fc.constantFrom("parallel", "sequence", "workflow", "workflow"),
  children: fc.array(child, { minLength: 1, maxLength: 9 }),
  engine: weighted({ sandbox: 6, node: 3, subprocess: 1 }),
  event: weighted({ none: 20, cancel: 6, timeout: 1, disk: 4, reload: 2, kill: 2 }),
  /** The event comes with this request. */
  at: fc.nat(8),
});

/** The runs that work in the background during a case. */
export const anyCompanions = fc.array(
  fc.record({ items: fc.integer({ min: 1, max: 3 }), sharesTree: fc.boolean(), delayMs: fc.nat(20) }),
  { maxLength: 3 },
);

/** The snippet gives, for each child, its answer or null. */
export function snippetOf({ form, children, engine }, name) {
  const options = children.map(({ model, typed, steps, extra }, n) => {
    const contract = typed
      ? 'outputSchema: { type: "object", properties: { said: { type: "string" } }, required: ["said"] }'
      : "text: true";
    const more = [
      steps.includes("silent") && "timeoutMs: 400",
      /worktree|cache/.test(extra) && `${extra}: true`,
    ].filter(Boolean);
    return [`prompt: "${name}-${n}"`, `model: "${model}"`, contract, ...more].join(", ");
  });
  const stages = children.map(({ needs, extra }, n) => {
    const more = {
      gate: "gate: async () => (await tools.ls({}), true)",
      retries: "retries: 1",
      sharesTree: "sharesTree: true",
    }[extra];
    return `{ id: "s${n}", needs: ${JSON.stringify(needs.flatMap((need) => (need < n ? [`s${need}`] : [])))}, ${options[n]}, ${more ?? ""} }`;
  });
  const results = {
    parallel: `await Promise.all([${options.map((each) => `spawn({ ${each} })`)}])`,
    sequence: `[${options.map((each) => `await spawn({ ${each} })`)}]`,
    workflow: `Object.values((await runWorkflow({ name: "w", stages: [${stages}] })).outcomes)`,
  }[form];
  const start = { sandbox: "", node: "process.pid;", subprocess: 'require("child_process").spawn("sleep", ["600"]);' }[
    engine
  ];
  return `${start} (${results}).map((r) => (r.ok ? (r.data?.said ?? r.output ?? r.text) : null))`;
}

/** Goes through each child's steps once, and then answers with its prompt. */
export function scriptOf({ children }) {
  const left = children.map(({ steps }) => [...steps]);
  return ({ prompt }) => {
    const n = Number(prompt.split("-").at(-1));
    const { typed, delayMs } = children[n];
    const next = left[n].shift();
    if (next === "tool") return { calls: [{ name: "ls", args: {} }], delayMs };
    if (next === "wrong" && typed) return { answer: { said: null } };
    return FAULTS[next] ?? { ...(typed ? { answer: { said: prompt } } : { text: prompt }), delayMs };
  };
}
