// Anthropic's and OpenAI's formats: a request as blocks, and an answer as a stream.
const listed = (content) => (typeof content === "string" ? [{ text: content }] : (content ?? []));
const flat = (content) =>
  listed(content)
    .map((block) => block.text ?? "")
    .join("");
const events = (list) => list.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");

function toolBlock({ name, description, input_schema, parameters, cache_control }) {
  const text = JSON.stringify({ name, description, parameters: input_schema ?? parameters });
  return { role: "tools", name, text, marked: Boolean(cache_control) };
}

const anthropic = {
  read(body) {
    const block = (role) => (each) => ({
      role: each.type === "tool_result" ? "result" : role,
      text: each.text ?? (each.type === "tool_use" ? each.name + JSON.stringify(each.input) : flat(each.content)),
      marked: Boolean(each.cache_control),
    });
    const blocks = [
      ...(body.tools ?? []).map(toolBlock),
      ...listed(body.system).map(block("system")),
      ...body.messages.flatMap(({ role, content }) => listed(content).map(block(role))),
    ];
    return { blocks, settings: JSON.stringify([body.model, body.thinking]) };
  },
  write({ text, calls }, { plain, read, write, output }, id) {
    const blocks = [
      ...(text
        ? [
            [
              { type: "text", text: "" },
              { type: "text_delta", text },
            ],
          ]
        : []),
      ...calls.map(({ name, args }, index) => [
        { type: "tool_use", id: `call_${id}_${index}`, name, input: {} },
        { type: "input_json_delta", partial_json: JSON.stringify(args) },
      ]),
    ];
    const usage = { input_tokens: plain, cache_read_input_tokens: read, cache_creation_input_tokens: write };
    return [
      events([{ type: "message_start", message: { id: `m${id}`, role: "assistant", content: [], usage } }]),
      events([
        ...blocks.flatMap(([content_block, delta], index) => [
          { type: "content_block_start", index, content_block },
          { type: "content_block_delta", index, delta },
          { type: "content_block_stop", index },
        ]),
        {
          type: "message_delta",
          delta: { stop_reason: calls.length > 0 ? "tool_use" : "end_turn" },
          usage: { output_tokens: output },
        },
        { type: "message_stop" },
      ]),
    ];
  },
};

const openai = {
  read(body) {
    const blocks = body.input.flatMap((item) => {
      if (item.type === "function_call") return [{ role: "assistant", text: item.name + item.arguments }];
      const role = item.type === "function_call_output" ? "result" : item.role?.replace("developer", "system");
      return listed(item.output ?? item.content).map((each) => ({
        role,
        text: each.text ?? "",
        marked: Boolean(each.prompt_cache_breakpoint),
      }));
    });
    const explicit = body.prompt_cache_options?.mode === "explicit";
    return { blocks: [...(body.tools ?? []).map(toolBlock), ...blocks], key: body.prompt_cache_key, explicit };
  },
  write({ text, calls }, { plain, read, write, output }, id) {
    const content = [{ type: "output_text", text, annotations: [] }];
    const items = [
      ...(text ? [{ type: "message", id: `msg_${id}`, role: "assistant", status: "completed", content }] : []),
      ...calls.map(({ name, args }, index) => ({
        type: "function_call",
        id: `fc_${id}_${index}`,
        call_id: `call_${id}_${index}`,
        name,
        arguments: JSON.stringify(args),
      })),
    ];
    const usage = {
      input_tokens: plain + read + write,
      input_tokens_details: { cached_tokens: read, cache_write_tokens: write },
      output_tokens: output,
      total_tokens: plain + read + write + output,
    };
    return [
      events([{ type: "response.created", response: { id: `resp_${id}` } }]),
      events([
        ...items.flatMap((item, output_index) => [
          { type: "response.output_item.added", output_index, item },
          { type: "response.output_item.done", output_index, item },
        ]),
        { type: "response.completed", response: { id: `resp_${id}`, status: "completed", output: items, usage } },
      ]),
    ];
  },
};

export const WIRES = { "anthropic-messages": anthropic, "openai-responses": openai };
