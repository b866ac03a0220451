// A scripted model on loopback that speaks OpenAI's and Anthropic's wire formats.
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

/** Each completed answer costs this unless it says otherwise. */
export const USAGE = { input: 100, output: 10 };
export const PRICE = { input: 10, output: 100, cacheRead: 0, cacheWrite: 0 };
export const ANSWER_COST = 0.002;

/** A reply that never comes. */
export const NEVER = new Promise(() => {});

const flat = (content) =>
  typeof content === "string" ? content : (content ?? []).map((block) => block.text ?? "").join("");

function readRequest(body, anthropic) {
  const messages = body.messages.flatMap(({ role, content }) => {
    const results = Array.isArray(content) ? content.filter(({ type }) => type === "tool_result") : [];
    const rest = results.length > 0 && flat(content) === "" ? [] : [{ role, text: flat(content) }];
    return [...results.map((result) => ({ role: "tool", text: flat(result.content) })), ...rest];
  });
  const isSystem = ({ role }) => role === "system" || role === "developer";
  const system = anthropic ? flat(body.system) : (messages.find(isSystem)?.text ?? "");
  const turns = messages.filter((message) => !isSystem(message));
  return {
    body,
    system,
    model: body.model,
    messages: turns,
    tools: (body.tools ?? []).map((tool) => tool.name ?? tool.function?.name),
    prompt: turns[0].text,
    last: turns.at(-1),
    results: turns.filter(({ role }) => role === "tool").map(({ text }) => text),
    /** How many answers the model has given in this conversation. */
    turn: turns.filter(({ role }) => role === "assistant").length,
    isParent: system.includes("inside pi, a coding agent harness"),
  };
}

let callCount = 0;
const argumentsOf = ({ args, raw }) => raw ?? JSON.stringify(args);

function openAiEvents({ text, calls, finish, usage }, model) {
  const chunk = (delta, finish_reason = null) => ({ id: "c", model, choices: [{ index: 0, delta, finish_reason }] });
  const toolCalls = calls.map((call, index) => ({
    index,
    id: `call_${++callCount}`,
    type: "function",
    function: { name: call.name, arguments: argumentsOf(call) },
  }));
  const start = [
    chunk({ role: "assistant", content: text }),
    ...(calls.length > 0 ? [chunk({ tool_calls: toolCalls })] : []),
  ];
  const end = [
    {
      ...chunk({}, finish ?? (calls.length > 0 ? "tool_calls" : "stop")),
      usage: { prompt_tokens: usage.input, completion_tokens: usage.output },
    },
  ];
  const wire = (events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
  return [wire(start), `${wire(end)}data: [DONE]\n\n`];
}

function anthropicEvents({ text, calls, finish, usage }, model) {
  const blocks = [
    ...(text
      ? [
          [
            { type: "text", text: "" },
            { type: "text_delta", text },
          ],
        ]
      : []),
    ...calls.map((call) => [
      { type: "tool_use", id: `call_${++callCount}`, name: call.name, input: {} },
      { type: "input_json_delta", partial_json: argumentsOf(call) },
    ]),
  ];
  const start = [
    {
      type: "message_start",
      message: { id: "m", model, role: "assistant", content: [], usage: { input_tokens: 0, output_tokens: 0 } },
    },
    ...blocks.flatMap(([content_block, delta], index) => [
      { type: "content_block_start", index, content_block },
      { type: "content_block_delta", index, delta },
      { type: "content_block_stop", index },
    ]),
  ];
  const stop_reason =
    { length: "max_tokens", content_filter: "refusal" }[finish] ?? (calls.length > 0 ? "tool_use" : "end_turn");
  const end = [
    {
      type: "message_delta",
      delta: { stop_reason },
      usage: { input_tokens: usage.input, output_tokens: usage.output },
    },
    { type: "message_stop" },
  ];
  const wire = (events) => events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
  return [wire(start), wire(end)];
}

/** The parent makes the calls that a `CALL [...]` message lists, and says "done" to anything else. */
export function obedientParent({ last }) {
  const free = { usage: { input: 0, output: 0 } };
  const resume = /^Call codemode with resume: "(\w+)"/.exec(last.text)?.[1];
  if (last.role === "user" && resume) return { ...free, calls: [{ name: "codemode", args: { resume } }] };
  return last.role === "user" && last.text.startsWith("CALL ")
    ? { ...free, calls: JSON.parse(last.text.slice(5)) }
    : { ...free, text: "done" };
}

/**
 * A script maps a request to a reply: a string, or an object with
 * `text`, `calls`, `answer` (for the answer tool), `finish`, `usage`, `delayMs`,
 * `status` with `error` and `headers`, or `fault`: "cut", "ended" (early but cleanly) or "silent".
 */
export async function startModel() {
  const model = {
    child: ({ prompt }) => `echo: ${prompt}`,
    parent: obedientParent,
    requests: [],
    parentRequests: [],
    /** The benchmark turns this off, so that the server stays light. */
    recording: true,
    open: 0,
    peak: 0,
    completed: 0,
    url: "",
    reset() {
      Object.assign(model, {
        child: ({ prompt }) => `echo: ${prompt}`,
        requests: [],
        parentRequests: [],
        peak: 0,
        completed: 0,
      });
    },
    close() {
      server.closeAllConnections();
      server.close();
    },
  };

  const server = createServer(async (incoming, response) => {
    const chunks = [];
    incoming.on("data", (chunk) => chunks.push(chunk));
    await new Promise((resolve) => incoming.on("end", resolve));
    const bytes = Buffer.concat(chunks);
    const anthropic = incoming.url.includes("/messages");
    const request = {
      ...readRequest(JSON.parse(bytes.toString()), anthropic),
      bytes: bytes.length,
      headers: incoming.headers,
      at: Date.now(),
      completed: false,
    };
    if (model.recording) (request.isParent ? model.parentRequests : model.requests).push(request);
    let open = !request.isParent;
    const leave = () => {
      if (open) model.open--;
      open = false;
    };
    if (open) model.peak = Math.max(model.peak, ++model.open);
    response.on("close", leave);

    const given = await (request.isParent ? model.parent : model.child)(request);
    const reply = { text: "", calls: [], usage: USAGE, ...(typeof given === "string" ? { text: given } : given) };
    if ("answer" in reply) reply.calls = [...reply.calls, { name: "submit_answer", args: reply.answer }];
    if (reply.delayMs) await sleep(reply.delayMs);
    if (response.destroyed) return;
    if (reply.status) {
      leave();
      response.writeHead(reply.status, { "content-type": "application/json", ...reply.headers });
      response.end(
        JSON.stringify({ type: "error", error: { type: "error", message: reply.error ?? "scripted failure" } }),
      );
      return;
    }
    const [start, end] = (anthropic ? anthropicEvents : openAiEvents)(reply, request.model);
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (reply.fault === "ended") response.end(start);
    else if (reply.fault) response.write(start, () => reply.fault === "cut" && setTimeout(() => response.destroy(), 5));
    else {
      leave();
      request.completed = true;
      if (!request.isParent) model.completed++;
      response.end(start + end);
    }
  });
  server.keepAliveTimeout = 600_000;
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  model.url = `http://127.0.0.1:${server.address().port}`;
  return model;
}
