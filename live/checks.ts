// The conformance job. Each check runs snippets in a real Pi, and returns what it saw or throws.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { SpawnResult } from "../src/snippet-api/types.ts";
import { until } from "../test/support/world.ts";
import { CONTEXT, type Llama, SLOTS } from "./llama.ts";

export interface Job {
  /** Absent on the user's own account. */
  llama?: Llama;
  /** Runs a snippet in which `ask(prompt, options)` spawns a child, and `times(n, make)` awaits n of them. */
  run(code: string): Promise<SpawnResult[]>;
  resume(): Promise<SpawnResult[]>;
  write(file: string, text: string): void;
}

export interface Check {
  name: string;
  /** The toy model cannot call tools, and a hosted one may bill for a request that is meant to overflow. */
  only?: "toy" | "account";
  /** The server counts the tokens of a request that broke off, and never tells us of them. */
  breaksRequests?: boolean;
  run(job: Job): Promise<string>;
}

const PING = "Reply with the one word pong.";

/** Text of about this many characters that no cache has seen. */
function freshText(length: number): string {
  const lines = Array.from({ length: Math.ceil(length / 20) }, (_, n) => `Shelf ${n} has ${(n * 37) % 101} jars.`);
  return `${randomUUID()} ${lines.join(" ")}`.slice(0, length);
}

function assertAnswered(results: SpawnResult[], count: number, answer = /pong/i): void {
  assert.equal(results.length, count);
  for (const result of results) {
    assert.ok(result.ok, result.ok ? "" : `${result.kind}: ${result.error}`);
    assert.match(result.text, answer);
  }
}

const total = (results: SpawnResult[], field: "inputTokens" | "cacheReadTokens"): number =>
  results.reduce((sum, { usage }) => sum + usage[field], 0);

export const CHECKS: Check[] = [
  {
    name: "fan-out",
    async run({ run }) {
      const results = await run(`await times(3, (n) => ask(n + ". ${PING}"))`);
      assertAnswered(results, 3);
      assert.ok(
        results.every(({ usage }) => usage.inputTokens > 0 && usage.outputTokens > 0),
        "no tokens were counted",
      );
      return "3 of 3 answered";
    },
  },
  {
    name: "tool and schema",
    only: "account",
    async run({ run, write }) {
      const word = randomUUID().slice(0, 8);
      write("word.txt", word);
      const schema = "z.object({ pair: z.tuple([z.string(), z.int()]), extra: z.array(z.any()).optional() })";
      const prompt = "Read word.txt. Answer with a pair of its text and the number 7.";
      const results = await run(`[await ask("${prompt}", { tools: ["read"], outputSchema: ${schema} })]`);
      assertAnswered(results, 1, new RegExp(`\\["${word}",7\\]`));
      return "read a file and gave a tuple";
    },
  },
  {
    name: "follow-up",
    async run({ run, llama }) {
      const results = await run(`const first = await ask("My word is heron. ${PING}");
        [first, await ask("Reply with my word.", { from: first })]`);
      assertAnswered(results, 2, /./);
      const [first, second] = results as [SpawnResult, SpawnResult];
      assert.ok(second.usage.inputTokens > first.usage.inputTokens, "the conversation was not sent again");
      if (llama) assert.ok(second.usage.cacheReadTokens >= first.usage.inputTokens, "the first turn was read again");
      else assert.match(second.text, /heron/i);
      return `continued; ${second.usage.cacheReadTokens} of ${second.usage.inputTokens} input tokens cached`;
    },
  },
  {
    name: "more children than slots",
    async run({ run, llama }) {
      const count = llama ? 6 * SLOTS : 8;
      assertAnswered(await run(`await times(${count}, (n) => ask("Child " + n + ". ${PING}"))`), count);
      return `${count} of ${count} answered`;
    },
  },
  {
    name: "resume",
    async run({ run, resume, write }) {
      write("count.txt", "2");
      const code = `await times(Number(await tools.read({ path: "count.txt" })), (n) => ask("Part " + n + ". ${PING}"))`;
      assertAnswered(await run(code), 2);
      write("count.txt", "3");
      const results = await resume();
      assertAnswered(results, 3);
      assert.deepEqual(
        results.map(({ replayed }) => replayed === true),
        [true, true, false],
      );
      return "2 replayed, 1 sent";
    },
  },
  {
    name: "shared prefix",
    async run({ run, llama }) {
      // The toy model has a token for each character. Hosted caches ignore a short text.
      const [count, length] = llama ? [12, 1000] : [3, 10_000];
      const results = await run(
        `await times(${count}, (n) => ask("${freshText(length)} Question " + n + ": ${PING}"))`,
      );
      assertAnswered(results, count);
      const cached = total(results, "cacheReadTokens");
      // Each slot has a cache of its own, and so may read the text once.
      if (llama) assert.ok(cached >= (count - SLOTS) * length, `only ${cached} tokens came from the cache`);
      return `${cached} of ${total(results, "inputTokens")} input tokens cached`;
    },
  },
  {
    name: "overflow",
    only: "toy",
    async run({ run }) {
      const [long, short] = await run(`await Promise.all([ask("${freshText(CONTEXT + 100)}"), ask("${PING}")])`);
      assert.match(long?.ok === false ? long.error : "it was answered", /exceeds the available context/);
      assertAnswered([short as SpawnResult], 1);
      return "the long child failed, and its sibling answered";
    },
  },
  {
    name: "shared context is full",
    only: "toy",
    breaksRequests: true,
    async run({ run, llama }) {
      const prompts = Array.from({ length: 12 }, () => freshText(CONTEXT * 0.45));
      assertAnswered(await run(`await times(12, (n) => ask(${JSON.stringify(prompts)}[n]))`), 12);
      assert.match(llama?.log() ?? "", /Context size has been exceeded/, "the context never filled up");
      return "12 of 12 answered after the server had refused some";
    },
  },
  {
    name: "cancel",
    breaksRequests: true,
    async run({ run, write, llama }) {
      const logged = llama?.log().length;
      const running = run(`import { existsSync } from "node:fs";
        const stop = new AbortController();
        const options = { signal: stop.signal, ${llama ? 'model: "llama/endless"' : ""} };
        const all = times(${llama ? 12 : 2}, (n) => ask("Count from " + n + " to 2000, with every number.", options));
        while (!existsSync("stop")) await new Promise((wake) => setTimeout(wake, 10));
        stop.abort();
        await all`);
      const underWay = llama ? until(async () => (await llama.busySlots()) > 0) : sleep(2000);
      const [results] = await Promise.all([running, underWay.finally(() => write("stop", ""))]);
      assert.ok(
        results.some((result) => !result.ok),
        "the children ended before the cancel",
      );
      for (const result of results) assert.ok(result.ok ? !llama : result.kind === "aborted", JSON.stringify(result));
      if (!llama) return "the children were aborted";
      await until(async () => (await llama.busySlots()) === 0);
      assert.match(llama.log().slice(logged), /cancel task/, "the server saw no request end early");
      return "12 aborted, and the server stopped its work";
    },
  },
];
