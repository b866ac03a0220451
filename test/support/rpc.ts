// Drives a real Pi through its RPC mode.
import { spawn } from "node:child_process";
import { readLines } from "./world.ts";

export async function startPi(world, args = [], env = {}) {
  const [program, ...rest] = world.command(["--mode", "rpc", ...args]);
  const child = spawn(program, rest, { cwd: world.cwd, env: { ...world.env, ...env } });
  const exited = new Promise((resolve) => child.on("close", resolve));
  const waiters = new Set();
  let ids = 0;
  let partial = "";

  const pi = {
    pid: child.pid,
    events: [],
    /** Lines on stdout that are not JSON. */
    garbage: [],
    stderr: "",
    /** Resolves with the first event from now on that passes `test`. */
    next(test) {
      const found = new Promise((resolve) => waiters.add({ test, resolve }));
      return Promise.race([found, exited.then(() => Promise.reject(new Error(`Pi exited: ${pi.stderr}`)))]);
    },
    async send(type, fields = {}) {
      const id = `r${++ids}`;
      const answered = pi.next((event) => event.type === "response" && event.id === id);
      child.stdin.write(`${JSON.stringify({ id, type, ...fields })}\n`);
      const response = await answered;
      if (!response.success) throw new Error(`${type}: ${response.error}`);
      return response.data;
    },
    reply: (fields) => child.stdin.write(`${JSON.stringify({ type: "extension_ui_response", ...fields })}\n`),
    /** Once set, it answers each dialog: with a choice, with a boolean for a confirmation, or with nothing for Esc. */
    answer: undefined,
    /** Sends a message, and resolves with the turn's events when it is over. */
    async turn(message) {
      const from = pi.events.length;
      const settled = pi.next(({ type }) => type === (world.host === "0.73" ? "agent_end" : "agent_settled"));
      await Promise.all([pi.send("prompt", { message }), settled]);
      return pi.events.slice(from);
    },
    /** Has the model make these calls in one turn. */
    async calls(calls) {
      const events = await pi.turn(`CALL ${JSON.stringify(calls)}`);
      const results = events.filter(({ type, message }) => type === "message_end" && message.role === "toolResult");
      return results.map(({ message: { content, details, isError } }) => {
        const text = content.flatMap((block) => block.text ?? []).join("\n");
        return { text, content, details, isError, events };
      });
    },
    run: async (code, more) => (await pi.calls([{ name: "codemode", args: { code, ...more } }]))[0],
    /** The value of a snippet that has to succeed, without the summary after it. */
    async value(code, more) {
      const { text, isError, details } = await pi.run(code, more);
      if (isError) throw new Error(text);
      pi.lastRunId = details.runId;
      return JSON.parse(text.split("\n")[0]);
    },
    /** Runs a slash command, and resolves with what it told the user. */
    async command(message) {
      const from = pi.events.length;
      await pi.send("prompt", { message });
      return pi.events
        .slice(from)
        .flatMap((event) => (event.method === "notify" ? [event.message] : []))
        .join("\n");
    },
    sessionFile: async () => (await pi.send("get_state")).sessionFile,
    entries: async (type) => entriesOf(await pi.sessionFile(), type),
    async kill(signal = "SIGKILL") {
      child.kill(signal);
      await exited;
    },
    async quit() {
      child.stdin.end();
      return exited;
    },
  };

  async function answerDialog(request) {
    const value = await pi.answer(request);
    const field = typeof value === "boolean" ? "confirmed" : "value";
    pi.reply({ id: request.id, ...(value === undefined ? { cancelled: true } : { [field]: value }) });
  }

  child.stdin.on("error", (error) => {
    pi.stderr += error.message;
  });
  child.stderr.on("data", (chunk) => {
    pi.stderr += chunk;
  });
  child.stdout.setEncoding("utf8").on("data", (chunk) => {
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop();
    for (const line of lines) {
      if (!line.startsWith('{"')) {
        pi.garbage.push(line);
        continue;
      }
      const event = { ...JSON.parse(line), receivedAt: performance.now() };
      pi.events.push(event);
      if (pi.answer && ["select", "confirm"].includes(event.method)) answerDialog(event);
      for (const waiter of waiters) if (waiter.test(event) && waiters.delete(waiter)) waiter.resolve(event);
    }
  });
  world.cleanups.push(() => pi.kill());
  await pi.send("get_state");
  return pi;
}

export function entriesOf(file, type) {
  return readLines(file).flatMap((entry) => (entry.type === "custom" && entry.customType === type ? [entry.data] : []));
}
