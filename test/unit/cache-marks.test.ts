// Each release's pi-ai builds the real request for each format. It is caught before it could be sent.
import * as current from "@earendil-works/pi-ai/compat";
import * as legacy from "@mariozechner/pi-ai";
import { describe, expect, test } from "vitest";
import { partsOf, placeOf } from "../../src/agent/prompt-cache/parts.ts";
import { toolResult, userMessage } from "../../src/agent/transcript.ts";
import { withCachePlan } from "../../src/pi/cache-marks.ts";

const call = (id) => ({ type: "toolCall", id, name: "read", arguments: {} });
const answer = (...content) => ({ role: "assistant", content, stopReason: "stop", usage: { totalTokens: 0 } });
const PROMPT = "key sk-secret\nand a shared line\nown question";
const CONTEXT = {
  systemPrompt: "instructions",
  tools: [{ name: "read", description: "Reads.", parameters: { type: "object", properties: {} } }],
  messages: [
    userMessage([
      { type: "text", text: "a file" },
      { type: "text", text: PROMPT },
    ]),
    answer(call("a"), call("b")),
    toolResult(call("a"), "first result", false),
    toolResult(call("b"), "second result", false),
    answer({ type: "text", text: "notes" }),
    userMessage("follow-up"),
  ],
};
const CUT = { part: 3, offset: PROMPT.indexOf("own") };
const [SYSTEM, RESULT, NOTES, END] = [1, 6, 7, 8].map((part) => ({ part }));

const MODELS = {
  anthropic: { api: "anthropic-messages", provider: "anthropic", id: "claude-sonnet-4-5" },
  bedrock: { api: "bedrock-converse-stream", provider: "amazon-bedrock", id: "anthropic.claude-sonnet-4-5" },
  openrouter: { api: "openai-completions", provider: "openrouter", id: "anthropic/claude-sonnet-4.5" },
  openai: { api: "openai-responses", provider: "openai", id: "gpt-5" },
  explicit: {
    api: "openai-responses",
    provider: "openai",
    id: "gpt-5.6",
    compat: { supportsExplicitPromptCacheMode: true },
  },
  local: { api: "openai-completions", provider: "local", id: "llama" },
};

async function build(ai, name, marks, hook) {
  const cost = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 };
  const more = { name, baseUrl: "http://127.0.0.1:9", input: ["text"], contextWindow: 100_000, maxTokens: 100, cost };
  const model = { ...MODELS[name], ...more };
  const places = (positions) => positions.map((each) => placeOf(partsOf(CONTEXT), each));
  const cache = marks && { decide: async () => ({ cuts: places([CUT]), marks: places(marks), key: "planned" }) };
  const planned = withCachePlan({ onPayload: hook }, model, { cache, signal: new AbortController().signal });
  const seen = {};
  const onPayload = async (built) => {
    seen.built = JSON.parse(JSON.stringify(built));
    seen.sent = JSON.parse(JSON.stringify(await planned.onPayload(built, model)));
    throw new Error("caught");
  };
  const { errorMessage } = await ai.completeSimple(model, CONTEXT, { apiKey: "sk-test", sessionId: "run", onPayload });
  expect(errorMessage).toContain("caught");
  return seen;
}

/** The request's texts in order, with "|" for each mark. */
function outline(payload) {
  const walk = (value) => {
    if (typeof value === "string") return [value];
    if (Array.isArray(value)) return value.flatMap(walk);
    if (!value) return [];
    const mark = value.cache_control || value.cachePoint || value.prompt_cache_breakpoint ? ["|"] : [];
    return [...walk([value.text, value.content, value.output, value.toolResult]), ...mark];
  };
  return walk([payload.tools, payload.system, payload.messages, payload.input]);
}

const [SHARED, OWN] = [PROMPT.slice(0, CUT.offset), "own question"];

describe.each([
  ["1.12", current],
  ["0.73", legacy],
])("on Pi %s", (_release, ai) => {
  test.each(["anthropic", "bedrock", "openrouter"])("%s gets the plan's marks, and no others", async (name) => {
    const { sent } = await build(ai, name, [CUT, RESULT, NOTES, SYSTEM]);
    const expected = `instructions,|,a file,${SHARED},|,${OWN},first result,second result,|,notes,|,follow-up`;
    expect(outline(sent).join()).toBe(expected);
  });

  test("OpenAI's breakpoints avoid the model's own text, and the end is left to OpenAI", async () => {
    const { sent } = await build(ai, "explicit", [CUT, NOTES]);
    expect(outline(sent).join()).toBe(
      `instructions,a file,${SHARED},|,${OWN},first result,second result,|,notes,follow-up`,
    );
    expect(sent.prompt_cache_options).toEqual({ mode: "explicit" });
    const { sent: toEnd } = await build(ai, "explicit", [END]);
    expect([toEnd.prompt_cache_options, outline(toEnd).includes("|")]).toEqual([undefined, false]);
  });

  test("a provider without marks gets its request as it was, and a key only if it takes one", async () => {
    const openai = await build(ai, "openai", [CUT]);
    expect(openai.sent).toEqual({ ...openai.built, prompt_cache_key: "planned" });
    const local = await build(ai, "local", [CUT]);
    expect(local.sent).toEqual(local.built);
  });

  test("a request without a plan marks only its instructions", async () => {
    const { sent } = await build(ai, "anthropic");
    expect(outline(sent).join()).toBe(`instructions,|,a file,${PROMPT},first result,second result,notes,follow-up`);
  });

  test("a hook sees the text whole, and the cut follows what the hook changed", async () => {
    const redact = (payload) => {
      expect(outline(payload)).toContain(PROMPT);
      return JSON.parse(JSON.stringify(payload).replace("sk-secret", "*"));
    };
    const { sent } = await build(ai, "anthropic", [CUT], redact);
    expect(outline(sent).slice(2, 5)).toEqual(["key *\nand a shared line\n", "|", OWN]);
  });
});
