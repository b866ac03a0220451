// A scripted model on loopback that bills by a provider's cache rules.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { OUTPUT, READ, RULES, tokensOf } from "./rules.ts";
import { WIRES } from "./wire.ts";

/** Dollars for a million tokens of plain input. */
const PRICE = 3;
export const dollars = (tokens) => (tokens * PRICE) / 1e6;

/** The request as a script needs it. `asked` is the newest user message with a job in it, and `results` came after it. */
function summarize(blocks) {
  const messages = [];
  for (const { role, text } of blocks) {
    if (role === "user" && messages.at(-1)?.role === role) messages.at(-1).text += text;
    else messages.push({ role, text });
  }
  const at = messages.findLastIndex(({ role, text }) => role === "user" && text.includes("JOB"));
  return {
    messages,
    isParent: messages.find(({ role }) => role === "user").text.startsWith("CALL "),
    tools: blocks.flatMap(({ name }) => name ?? []),
    asked: messages[at]?.text ?? "",
    results: messages.slice(at).flatMap(({ role, text }) => (role === "result" ? [text] : [])),
  };
}

function whyInvalid(blocks) {
  if (blocks.filter(({ marked }) => marked).length > 4) return "A request may have four cache marks at most.";
  if (blocks.some(({ role, text }) => role === "user" && text.trim() === "")) return "A text block is blank.";
}

/** Makes it the world's default model. `child(request)` gives `{ text, calls }`. The parent's requests are not billed. */
export async function startBilling(world, rulesName, child) {
  const { api, compat, write, open } = RULES[rulesName];
  const cache = open();
  const billing = {
    child,
    /** How long the model reads a request before its answer begins. */
    firstTokenMs: 150,
    parentText: undefined,
    requests: [],
    total: () => billing.requests.reduce((sum, { cost = 0 }) => sum + cost, 0),
  };
  const parent = ({ messages }) => {
    const { role, text } = messages.at(-1);
    return role === "user" && text.startsWith("CALL ")
      ? { text: billing.parentText, calls: JSON.parse(text.slice(5)) }
      : { text: "done" };
  };
  let ids = 0;
  const server = createServer(async (incoming, response) => {
    const body = await json(incoming);
    const read = WIRES[api].read(body);
    const request = { ...read, ...summarize(read.blocks), body };
    const message = whyInvalid(request.blocks);
    if (message) return response.writeHead(400).end(JSON.stringify({ error: { message } }));
    if (!request.isParent) billing.requests.push(request);
    const used = request.isParent ? { plain: 0, read: 0, write: 0, begin() {} } : cache(request);
    const reply = { text: "", calls: [], ...(await (request.isParent ? parent : billing.child)(request)) };
    const said = (reply.text ?? "") + reply.calls.map(({ name, args }) => name + JSON.stringify(args)).join("");
    const usage = {
      plain: Math.round(used.plain),
      read: Math.round(used.read),
      write: Math.round(used.write),
      output: request.isParent ? 0 : Math.round(tokensOf(said)),
    };
    request.usage = usage;
    request.cost = dollars(usage.plain + usage.read * READ + usage.write * write + usage.output * OUTPUT);
    const [start, rest] = WIRES[api].write(reply, usage, ++ids);
    if (!request.isParent) await sleep(billing.firstTokenMs);
    used.begin();
    response.writeHead(200, { "content-type": "text/event-stream" }).write(start);
    if (!request.isParent) await sleep(billing.firstTokenMs / 3);
    response.end(rest);
    request.final = reply.calls.every(({ name }) => name === "submit_answer");
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  world.cleanups.push(() => {
    server.closeAllConnections();
    server.close();
  });
  const cost = { input: PRICE, output: PRICE * OUTPUT, cacheRead: PRICE * READ, cacheWrite: PRICE * write };
  const models = [{ id: "main", cost, compat, contextWindow: 1_000_000, maxTokens: 4000, input: ["text", "image"] }];
  const baseUrl = `http://127.0.0.1:${server.address().port}`;
  world.agentFile("models.json", { providers: { scripted: { baseUrl, api, apiKey: "scripted-key", models } } });
  return billing;
}
