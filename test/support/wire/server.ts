// One scripted server on loopback for all of formats.ts. Each provider has the models "a" and "b".
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { crc32, zstdDecompressSync } from "node:zlib";
import { WebSocketServer } from "ws";
import { PRICE } from "../model.ts";
import { readJson } from "../world.ts";
import { FORMATS } from "./formats.ts";
import { schemaProblem } from "./schema-rules.ts";

/** Pi reads the account's id out of a Codex token. */
const claims = { "https://api.openai.com/auth": { chatgpt_account_id: "test" } };
const CODEX_TOKEN = `x.${btoa(JSON.stringify(claims))}.x`;

function uint32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** A message of Amazon's binary event stream. */
function amazonFrame({ type, ...payload }) {
  const kind = type.endsWith("Exception") ? "exception" : "event";
  const fields = { ":message-type": kind, [`:${kind}-type`]: type, ":content-type": "application/json" };
  const headers = Buffer.concat(
    Object.entries(fields).flatMap(([name, value]) =>
      [[name.length], name, [7, 0, value.length], value].map((part) => Buffer.from(part)),
    ),
  );
  const body = Buffer.from(JSON.stringify(payload));
  const lengths = Buffer.concat([uint32(16 + headers.length + body.length), uint32(headers.length)]);
  const frame = Buffer.concat([lengths, uint32(crc32(lengths)), headers, body]);
  return Buffer.concat([frame, uint32(crc32(frame))]);
}

function frame(format, event) {
  if (format.binary) return amazonFrame(event);
  return `${format.named ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;
}

/** The events of a reply. `cut` leaves out its end, and `inStream` puts an error there. */
function eventsOf(format, reply) {
  const events = format.events({ text: "half", ...reply });
  const start = events.slice(0, Math.ceil(events.length / 2));
  if (reply.inStream) return [...start, format.streamError(reply.inStream)];
  return reply.cut ? start : events;
}

/**
 * Adds the providers to a world. `wire.script` maps a request to a string, to a reply of formats.ts,
 * or to `{ error }`, `{ inStream: error }` or `{ cut: true }`.
 */
export async function startWire(world) {
  const wire = { script: () => "ok", requests: [], sockets: [], open: 0, peak: 0 };

  async function answer(provider, body, more) {
    const format = FORMATS[provider];
    const model = body.model ?? /models?\/(\w+)/.exec(more.url)[1];
    const request = { ...format.read(body), provider, model, body, at: Date.now(), ...more };
    wire.requests.push(request);
    const problem = request.tools.map(({ schema }) => schemaProblem(schema)).find(Boolean);
    if (problem) return { error: { ...format.errors.bad, message: problem } };
    wire.peak = Math.max(wire.peak, ++wire.open);
    const reply = await wire.script(request);
    wire.open--;
    return typeof reply === "string" ? { text: reply } : reply;
  }

  const server = createServer(async (incoming, response) => {
    const { url, headers } = incoming;
    const provider = url.split("/")[1];
    const format = FORMATS[provider];
    const bytes = await buffer(incoming);
    const body = JSON.parse(headers["content-encoding"] === "zstd" ? zstdDecompressSync(bytes) : bytes);
    const reply = await answer(provider, body, { url, headers });
    if (reply.error) {
      const { status, code = "", headers } = reply.error;
      response.writeHead(status, { "content-type": "application/json", "x-amzn-errortype": code, ...headers });
      response.end(JSON.stringify(format.error(reply.error)));
      return;
    }
    response.writeHead(200, {
      "content-type": format.binary ? "application/vnd.amazon.eventstream" : "text/event-stream",
    });
    for (const event of eventsOf(format, reply)) response.write(frame(format, event));
    response.end();
  });

  const sockets = new WebSocketServer({ server, verifyClient: ({ req }) => req.url.startsWith("/codex/") });
  sockets.on("connection", (socket, { headers }) => {
    wire.sockets.push(socket);
    let history = [];
    socket.on("message", async (data) => {
      const body = JSON.parse(data);
      // A request on the same socket may hold only what is new.
      history = body.previous_response_id ? [...history, ...body.input] : body.input;
      const reply = await answer("codex", { ...body, input: history }, { headers, socket });
      const { error } = reply;
      const events = error
        ? [{ type: "error", status: error.status, headers: error.headers, ...FORMATS.codex.error(error) }]
        : eventsOf(FORMATS.codex, reply);
      for (const event of events) socket.send(JSON.stringify(event));
      if (reply.cut) socket.close(1011);
    });
  });

  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  world.cleanups.push(() => {
    for (const socket of wire.sockets) socket.terminate();
    server.closeAllConnections();
    server.close();
  });
  const { providers } = readJson(join(world.agentDir, "models.json"));
  for (const [name, { api }] of Object.entries(FORMATS)) {
    providers[name] = {
      api,
      baseUrl: `http://127.0.0.1:${server.address().port}/${name}`,
      apiKey: name.startsWith("codex") ? CODEX_TOKEN : "key",
      models: ["a", "b"].map((id) => ({ id, cost: PRICE, contextWindow: 100_000, maxTokens: 4000 })),
    };
  }
  world.agentFile("models.json", { providers });
  // Amazon's library is to use plain HTTP, look for no credentials, and leave the retries to us.
  Object.assign(world.env, {
    AWS_BEDROCK_FORCE_HTTP1: "1",
    AWS_BEDROCK_SKIP_AUTH: "1",
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_MAX_ATTEMPTS: "1",
  });
  return wire;
}
