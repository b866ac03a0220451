// How six providers' APIs word a request, an answer and an error.
// A reply is { text, call: { name, args }, stop: "length" | "refusal" | <the provider's own>, preamble }.

/** Of the input tokens, `cached` come from the provider's cache. */
export const TOKENS = { input: 100, cached: 40, output: 10 };

let calls = 0;
const textOf = (content) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");
const blocksOf = (messages) => messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));

const completions = {
  api: "openai-completions",
  read: ({ messages, tools = [] }) => ({
    prompt: textOf(messages.find(({ role }) => role === "user").content),
    results: messages.filter(({ role }) => role === "tool").map(({ content }) => textOf(content)),
    tools: tools.map(({ function: { name, parameters } }) => ({ name, schema: parameters })),
  }),
  events({ text, call, stop, inputTokens = TOKENS.input }) {
    const chunk = (delta, finish_reason = null) => ({ id: "c", choices: [{ index: 0, delta, finish_reason }] });
    const tool_calls = call && [
      {
        index: 0,
        id: `call_${++calls}`,
        type: "function",
        function: { name: call.name, arguments: JSON.stringify(call.args) },
      },
    ];
    const usage = {
      prompt_tokens: inputTokens,
      completion_tokens: TOKENS.output,
      prompt_tokens_details: { cached_tokens: TOKENS.cached },
    };
    const reason = { refusal: "content_filter" }[stop] ?? stop ?? (call ? "tool_calls" : "stop");
    return [chunk({ role: "assistant", content: text, tool_calls }), { ...chunk({}, reason), usage }];
  },
  error: ({ code, message, more }) => ({ error: { message, type: code, code, ...more } }),
  streamError: (error) => completions.error(error),
  errors: {
    busy: { status: 503, code: "server_error", message: "The server had an error." },
    rate: { status: 429, code: "rate_limit_exceeded", message: "Rate limit reached. Please try again in 20ms." },
    key: { status: 401, code: "invalid_api_key", message: "Incorrect API key provided." },
    quota: { status: 429, code: "insufficient_quota", message: "You exceeded your current quota." },
    access: { status: 403, code: "model_not_found", message: "Project `p` does not have access to model `a`" },
    tooLong: { status: 400, code: "context_length_exceeded", message: "Your input exceeds the context window." },
    schema: {
      status: 400,
      code: "invalid_function_parameters",
      message: "Invalid schema for function 'submit_answer'.",
    },
    bad: { status: 400, code: "invalid_request_error", message: "That makes no sense." },
  },
};

const responses = {
  ...completions,
  api: "openai-responses",
  named: true,
  read: ({ input, tools = [] }) => ({
    prompt: textOf(input.find(({ role }) => role === "user").content),
    results: input.filter(({ type }) => type === "function_call_output").map(({ output }) => textOf(output)),
    tools: tools.map(({ name, parameters }) => ({ name, schema: parameters })),
  }),
  events({ text, call, stop, preamble }) {
    const id = ++calls;
    const part = stop === "refusal" ? { type: "refusal", refusal: text } : { type: "output_text", text };
    const item = call
      ? {
          type: "function_call",
          id: `fc_${id}`,
          call_id: `call_${id}`,
          name: call.name,
          arguments: JSON.stringify(call.args),
        }
      : {
          type: "message",
          id: `msg_${id}`,
          role: "assistant",
          content: [part],
          phase: preamble === "phase" ? "commentary" : undefined,
        };
    const usage = {
      input_tokens: TOKENS.input,
      output_tokens: TOKENS.output,
      total_tokens: TOKENS.input + TOKENS.output,
      input_tokens_details: { cached_tokens: TOKENS.cached },
    };
    const ending =
      stop === "length"
        ? { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } }
        : { status: "completed", end_turn: preamble === "end_turn" ? false : undefined };
    const deltas = call
      ? [{ type: "response.function_call_arguments.delta", delta: item.arguments }]
      : [
          { type: "response.content_part.added", part: { type: part.type, text: "", refusal: "" } },
          { type: `response.${part.type}.delta`, delta: text },
        ];
    return [
      { type: "response.created", response: { id: `resp_${id}` } },
      ...[
        { type: "response.output_item.added", item: { ...item, content: [], arguments: "" } },
        ...deltas,
        { type: "response.output_item.done", item },
      ].map((event) => ({ ...event, output_index: 0 })),
      { type: `response.${ending.status}`, response: { id: `resp_${id}`, usage, ...ending } },
    ];
  },
  streamError: ({ code, message }) => ({
    type: "response.failed",
    response: { status: "failed", error: { code, message } },
  }),
};

const codex = {
  ...responses,
  api: "openai-codex-responses",
  errors: {
    ...responses.errors,
    rate: { ...responses.errors.rate, headers: { "retry-after": "0.02" } },
    quota: {
      status: 429,
      code: "usage_limit_reached",
      message: "The usage limit has been reached",
      more: { plan_type: "plus", resets_at: Math.round(Date.now() / 1000) + 7200 },
    },
  },
};

const anthropic = {
  api: "anthropic-messages",
  named: true,
  read: ({ messages, tools = [] }) => ({
    prompt: textOf(messages[0].content),
    results: blocksOf(messages).flatMap(({ type, content }) => (type === "tool_result" ? [textOf(content)] : [])),
    tools: tools.map(({ name, input_schema }) => ({ name, schema: input_schema })),
  }),
  events({ text, call, stop }) {
    const usage = {
      input_tokens: TOKENS.input - TOKENS.cached,
      cache_read_input_tokens: TOKENS.cached,
      output_tokens: 0,
    };
    const [content_block, delta] = call
      ? [
          { type: "tool_use", id: `toolu_${++calls}`, name: call.name, input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(call.args) },
        ]
      : [
          { type: "text", text: "" },
          { type: "text_delta", text },
        ];
    const stop_reason = { length: "max_tokens" }[stop] ?? stop ?? (call ? "tool_use" : "end_turn");
    return [
      { type: "message_start", message: { id: "m", role: "assistant", content: [], usage } },
      { type: "content_block_start", index: 0, content_block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: TOKENS.output } },
      { type: "message_stop" },
    ];
  },
  error: ({ code, message }) => ({ type: "error", error: { type: code, message } }),
  streamError: (error) => anthropic.error(error),
  errors: {
    busy: { status: 529, code: "overloaded_error", message: "Overloaded" },
    rate: { status: 429, code: "rate_limit_error", message: "Slow down.", headers: { "retry-after": "0.02" } },
    key: { status: 401, code: "authentication_error", message: "invalid x-api-key" },
    quota: { status: 400, code: "invalid_request_error", message: "Your credit balance is too low to go on." },
    access: { status: 404, code: "not_found_error", message: "model: a" },
    tooLong: { status: 400, code: "invalid_request_error", message: "prompt is too long: 9 tokens > 8 maximum" },
    schema: {
      status: 400,
      code: "invalid_request_error",
      message: "tools.0.custom.input_schema: JSON schema is invalid.",
    },
    bad: { status: 400, code: "invalid_request_error", message: "That makes no sense." },
  },
};

const googleQuota = (quotaId, retryDelay) => ({
  status: 429,
  code: "RESOURCE_EXHAUSTED",
  message: "You exceeded your current quota, please check your plan and billing details.",
  more: { details: [{ violations: [{ quotaId, quotaValue: "20" }] }, { retryDelay }] },
});

const gemini = {
  api: "google-generative-ai",
  read: ({ contents, tools = [] }) => ({
    prompt: textOf(contents[0].parts),
    results: contents.flatMap(({ parts }) => parts.flatMap((part) => part.functionResponse?.response.output ?? [])),
    tools: (tools[0]?.functionDeclarations ?? []).map(({ name, parametersJsonSchema }) => ({
      name,
      schema: parametersJsonSchema,
    })),
  }),
  events: ({ text, call, stop }) => [
    {
      responseId: "r",
      candidates: [{ content: { role: "model", parts: [call ? { functionCall: call } : { text }] } }],
    },
    {
      candidates: [{ finishReason: { length: "MAX_TOKENS", refusal: "PROHIBITED_CONTENT" }[stop] ?? stop ?? "STOP" }],
      usageMetadata: {
        promptTokenCount: TOKENS.input,
        cachedContentTokenCount: TOKENS.cached,
        candidatesTokenCount: TOKENS.output,
        totalTokenCount: TOKENS.input + TOKENS.output,
      },
    },
  ],
  error: ({ status, code, message, more }) => ({ error: { code: status, message, status: code, ...more } }),
  streamError: (error) => gemini.error(error),
  errors: {
    busy: { status: 503, code: "UNAVAILABLE", message: "This model is currently experiencing high demand." },
    rate: googleQuota("GenerateRequestsPerMinutePerProjectPerModel", "0.02s"),
    key: {
      status: 400,
      code: "INVALID_ARGUMENT",
      message: "No such key.",
      more: { details: [{ reason: "API_KEY_INVALID" }] },
    },
    quota: { ...googleQuota("GenerateRequestsPerDayPerProjectPerModel", "20s"), reach: "model" },
    access: { status: 403, code: "PERMISSION_DENIED", message: "The caller may not do this." },
    tooLong: { status: 400, code: "INVALID_ARGUMENT", message: "The input token count (9) exceeds the maximum (8)." },
    schema: { status: 400, code: "INVALID_ARGUMENT", message: "tools[0].function_declarations[0]: too many states" },
    bad: { status: 400, code: "INVALID_ARGUMENT", message: "That makes no sense." },
  },
};

const bedrock = {
  api: "bedrock-converse-stream",
  binary: true,
  read: ({ messages, toolConfig }) => ({
    prompt: textOf(messages[0].content),
    results: blocksOf(messages).flatMap(({ toolResult }) => (toolResult ? [textOf(toolResult.content)] : [])),
    tools: (toolConfig?.tools ?? []).map(({ toolSpec }) => ({
      name: toolSpec.name,
      schema: toolSpec.inputSchema.json,
    })),
  }),
  events({ text, call, stop }) {
    const stopReason =
      { length: "max_tokens", refusal: "guardrail_intervened" }[stop] ?? (call ? "tool_use" : "end_turn");
    const usage = {
      inputTokens: TOKENS.input - TOKENS.cached,
      cacheReadInputTokens: TOKENS.cached,
      outputTokens: TOKENS.output,
      totalTokens: TOKENS.input + TOKENS.output,
    };
    const toolUse = call && { toolUseId: `tooluse_${++calls}`, name: call.name };
    return [
      { type: "messageStart", role: "assistant" },
      ...(call ? [{ type: "contentBlockStart", contentBlockIndex: 0, start: { toolUse } }] : []),
      {
        type: "contentBlockDelta",
        contentBlockIndex: 0,
        delta: call ? { toolUse: { input: JSON.stringify(call.args) } } : { text },
      },
      { type: "contentBlockStop", contentBlockIndex: 0 },
      { type: "messageStop", stopReason },
      { type: "metadata", usage },
    ];
  },
  error: ({ message }) => ({ message }),
  streamError: ({ code, message }) => ({ type: code[0].toLowerCase() + code.slice(1), message }),
  errors: {
    busy: { status: 503, code: "ServiceUnavailableException", message: "Bedrock cannot take this now." },
    rate: { status: 429, code: "ThrottlingException", message: "Too many tokens, please wait before trying again." },
    key: { status: 403, code: "ExpiredTokenException", message: "The security token has run out." },
    quota: {
      status: 429,
      code: "ThrottlingException",
      message: "Too many tokens per day, please wait.",
      reach: "model",
    },
    access: { status: 403, code: "AccessDeniedException", message: "You may not use this model." },
    tooLong: { status: 400, code: "ValidationException", message: "Input is too long for requested model." },
    schema: {
      status: 400,
      code: "ValidationException",
      message: "toolConfig.tools.0.toolSpec.inputSchema is invalid.",
    },
    bad: { status: 400, code: "ValidationException", message: "That makes no sense." },
  },
};

/** By the name of the provider in the tests. Only "codex" accepts a WebSocket. */
export const FORMATS = { messages: anthropic, completions, responses, codex, "codex-sse": codex, gemini, bedrock };
