// llama.cpp's own server on loopback, with the toy model.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "../test/support/world.ts";
import { toyModel } from "./toy-model.ts";

/** The slots share a context of this many tokens. */
export const CONTEXT = 8192;
export const SLOTS = 4;

/** The tokens that the server has worked on. What it took from its cache is not among those that it read. */
export interface Counts {
  read: number;
  written: number;
}

export interface Llama {
  /** For Pi's models.json. The model "endless" does not stop until its output limit. */
  provider: object;
  log(): string;
  counts(): Promise<Counts>;
  busySlots(): Promise<number>;
  stop(): Promise<void>;
}

export async function startLlama(folder: string): Promise<Llama> {
  const file = join(folder, "toy.gguf");
  writeFileSync(file, toyModel());
  const flags = `--host 127.0.0.1 --port 0 --offline --metrics --chat-template chatml --threads 1 --kv-unified --parallel ${SLOTS} --ctx-size ${CONTEXT}`;
  const server = spawn("llama-server", ["--model", file, ...flags.split(" ")], { stdio: ["ignore", "pipe", "pipe"] });
  await once(server, "spawn");
  const closed = once(server, "close");
  process.once("exit", () => server.kill("SIGKILL"));
  let log = "";
  for (const stream of [server.stdout, server.stderr])
    stream.setEncoding("utf8").on("data", (chunk: string) => {
      log += chunk;
    });
  const url: string = await until(
    () => {
      if (server.exitCode !== null || server.signalCode) throw new Error(`llama-server has stopped:\n${log}`);
      return /listening on (http:\/\/127\.0\.0\.1:\d+)/.exec(log)?.[1];
    },
    () => `llama-server:\n${log}`,
  );
  await until(async () => (await fetch(`${url}/health`)).ok);

  const metrics = async (...names: string[]): Promise<number[]> => {
    const text = await (await fetch(`${url}/metrics`)).text();
    return names.map((name) => Number(new RegExp(`^llamacpp:${name} (\\S+)`, "m").exec(text)?.[1]));
  };
  const limits = { contextWindow: 32_768, maxTokens: 30_000 };
  return {
    provider: {
      api: "openai-completions",
      baseUrl: `${url}/v1`,
      apiKey: "none",
      models: [
        { id: "toy", ...limits },
        { id: "endless", ...limits, samplingParams: { ignore_eos: true } },
      ],
    },
    log: () => log,
    async counts() {
      const [read = Number.NaN, written = Number.NaN] = await metrics("prompt_tokens_total", "tokens_predicted_total");
      return { read, written };
    },
    busySlots: async () => (await metrics("requests_processing", "requests_deferred")).reduce((a, b) => a + b),
    async stop() {
      server.kill("SIGKILL");
      await closed;
    },
  };
}
